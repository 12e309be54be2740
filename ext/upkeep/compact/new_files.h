// The data files and deletion files that a pass adds. Nothing refers to them until its commit.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "store/store.h"
#include "util/vector.h"

typedef struct {
    Pb__DataFile *file;
    uint64_t rows;
} NewDataFile;

// Zeroed, it is empty. One thread uses it at a time.
typedef struct {
    VECTOR(NewDataFile) data;  // in the order of their places
    VECTOR(const char *) keys; // of all that has been written, or is waiting
    VECTOR(Rope) waiting;      // the content of the last of `keys`
    Arena memory;
} NewFiles;

// The first field at or under `field` that allows no NULL and has one in these slots, or NULL.
const Field *find_forbidden_null(const Field *field, const Column *column, size_t start,
                                 size_t end);

// Refuses a NULL in a column that does not allow one. A batch without rows gives no file.
MUST_USE bool new_files_write_rows(NewFiles *files, Store *store, const Batch *rows,
                                   DataFileVersion version, Error *error);

// Names a data file with that content, which it takes, and writes it.
MUST_USE bool new_files_write_data(NewFiles *files, Store *store, NewDataFile data, Rope *content,
                                   Error *error);

// Gives the fragment a deletion file with `count` offsets, whose Roaring bitmap it takes. The file
// is only written by new_files_flush, so that many share their syncs.
MUST_USE bool new_files_add_deletions(NewFiles *files, Pb__Fragment *fragment,
                                      uint64_t read_version, Buffer *bitmap, uint64_t count,
                                      Error *error);
MUST_USE bool new_files_flush(NewFiles *files, Store *store, Error *error);

// ERROR_ABSENT if one has gone, as when the table was replaced or cleaned up by force.
MUST_USE bool new_files_check(const NewFiles *files, Store *store, Error *error);

void new_files_free(NewFiles *files);
