// How the reader of a data file learns where a blob lies that is not inside that file. Only the
// table knows its directories and base paths.
#pragma once

#include "store/store.h"

typedef enum {
    BLOB_BESIDE_FILE, // in the data file's own directory of blobs, by `number`
    BLOB_IN_TABLE,    // at `name` under the root of the data file's table
    BLOB_IN_BASE,     // at `name` under base path `number`
} BlobHome;

typedef struct {
    BlobHome home;
    uint32_t number;
    const char *name; // from a row, so not to be trusted
} BlobName;

// With a NULL function such blobs are refused. The key is made in `arena`.
typedef struct {
    bool (*find)(void *context, BlobName blob, Arena *arena, Store **store, const char **key,
                 Error *error);
    void *context;
} BlobFinder;
