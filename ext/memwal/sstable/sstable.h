// Builds the files of an SSTable: a Lance table of one fragment, with its key index, its filter and
// the indexes that MemWAL maintains. Nothing here writes to storage.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "table/snapshot.h"

typedef struct {
    const char *name; // relative to the SSTable's directory
    Rope content;
    HeadStart head_start; // of its upload
} SstableFile;

// Zeroed, it is empty.
typedef struct {
    VECTOR(SstableFile) list; // the largest files come first
    Arena names;
} SstableFiles;

void sstable_files_free(SstableFiles *files);

// Refuses a table for which we could not build an SSTable that Lance reads and searches rightly.
// `stored` is the table's schema as an SSTable has it, ending with _tombstone.
MUST_USE bool sstable_check_buildable(Snapshot *base, const Schema *stored, Error *error);

// Is given the largest files as soon as each is complete, on any thread and several at once.
typedef struct {
    bool (*start)(void *context, SstableFile *file, Error *error);
    void *context;
} EarlyUpload;

// It may read the settings of the base table's indexes, and it uses several threads. The files
// borrow from the batches, and the caller frees them whatever the outcome.
MUST_USE bool sstable_build(Snapshot *base, const Schema *stored, const Batch *batches,
                            size_t batch_count, EarlyUpload early, SstableFiles *files,
                            Error *error);
