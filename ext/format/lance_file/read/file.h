// One Lance file of version 2.0, 2.1 or 2.2, open for reading: a table's data file or a file of an
// index. Opening reads the file's end alone. Errors name the file. rows.h gives its rows.
#pragma once

#include "columnar/schema.h"
#include "store/store.h"

enum {
    LANCE_FILE_TAIL_BYTES = 64 * 1024 // that opening reads; mostly enough for all the metadata
};

typedef struct LanceFile LanceFile;

// The store must outlive the file, and `key` is copied. A missing file is ERROR_ABSENT. Other
// versions are refused by name.
MUST_USE bool lance_file_open(Store *store, const char *key, LanceFile **file, Error *error);
// The same for several files with one batch of requests. On failure none is open.
MUST_USE bool lance_file_open_all(Store *store, const char *const *keys, size_t count,
                                  LanceFile **files, Error *error);
// Takes NULL too.
void lance_file_close(LanceFile *file);

uint64_t lance_file_row_count(const LanceFile *file);

// The schema that the file was written with, and its metadata. It lives as long as the file.
MUST_USE bool lance_file_schema(LanceFile *file, const Schema **schema, Error *error);

// Columns are numbered as in the `column_indices` of a manifest's data file.
size_t lance_file_column_count(const LanceFile *file);
// The bytes that the pages of a column take, without padding and metadata.
MUST_USE bool lance_file_column_bytes(LanceFile *file, size_t column, uint64_t *bytes,
                                      Error *error);
