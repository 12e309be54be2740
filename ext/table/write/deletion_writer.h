// New deletion files. A fragment has just one, so each repeats what the one before it held.
#pragma once

#include "table/write/new_files.h"

// Zeroed, it is empty.
typedef struct {
    Buffer bitmap;
    uint64_t count;
    uint64_t added; // of those, the rows that were live
} Deletions;

// The rows that a fragment has lost already, and those of `offsets`, which ascend. It reads through
// the manifest's store, and uses nothing else that threads might share.
MUST_USE bool deletions_join(const Manifest *manifest, const Pb__Fragment *fragment,
                             const uint32_t *offsets, size_t count, Deletions *all, Error *error);

// Set the first two members and zero the rest.
typedef struct {
    NewFiles *files;
    Arena *memory; // for the messages that it gives to fragments
    VECTOR(const char *) keys;
    VECTOR(Rope) contents;
} DeletionWriter;

// Gives the fragment, which has its id, a new deletion file, and takes the bitmap. Only a flush
// writes the files, so that many share their syncs.
MUST_USE bool deletion_writer_add(DeletionWriter *writer, Pb__Fragment *fragment,
                                  uint64_t read_version, Deletions *all, Error *error);
MUST_USE bool deletion_writer_flush(DeletionWriter *writer, Store *store, Error *error);
void deletion_writer_free(DeletionWriter *writer);
