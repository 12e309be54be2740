// The files that a commit is to name. Nothing refers to them until then, so a commit that certainly
// failed removes them.
#pragma once

#include "table/manifest.h"

typedef struct NewFile NewFile;

// Zeroed, it is empty. Several threads may note and write at once, each through its own store.
typedef struct {
    NewFile *newest; // swapped atomically
} NewFiles;

// For a file that the caller is about to write. A key that ends in a slash is a directory, which is
// removed after the files.
MUST_USE bool new_files_note(NewFiles *files, const char *key, Error *error);
// Notes the keys and writes their contents durably, as one batch.
MUST_USE bool new_files_write(NewFiles *files, Store *store, const char *const *keys,
                              const Rope *contents, size_t count, Error *error);

// Takes over the files of `other`, while no thread uses either.
void new_files_move(NewFiles *files, NewFiles *other);

// ERROR_ABSENT if one has gone.
MUST_USE bool new_files_check(NewFiles *files, Store *store, Error *error);
// Whether the manifest names any of them.
MUST_USE bool new_files_find(NewFiles *files, Manifest *manifest, bool *found, Error *error);

// Both leave it empty. The second deletes what it can, even after an interrupt.
void new_files_keep(NewFiles *files);
void new_files_remove(NewFiles *files, Store *store);
