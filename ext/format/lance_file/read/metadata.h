// The inside of an open file, for the decoders: where its columns and pages lie.
#pragma once

#include "data_file.pb-c.h"
#include "format/lance_file/read/file.h"

// The way out of whatever Lance can read and we cannot.
#define REWRITE_ADVICE "rewrite the table with Lance, with data_storage_version 2.2"

typedef struct {
    uint64_t offset;
    uint64_t size;
} Extent;

typedef struct {
    Pb__ColumnMetadata *message; // each buffer of each page is known to lie inside the file
    uint64_t *first_rows;        // of each page, and last the rows of all
} FileColumn;

struct LanceFile {
    Store *store;
    const char *key;
    uint64_t size;
    unsigned minor_version;
    uint64_t row_count;
    Buffer tail; // the end of the file, and all of a small one
    Extent descriptor;
    uint64_t column_table;
    size_t column_count;
    FileColumn *columns;    // each is decoded when first needed
    Schema *schema;         // likewise
    uint64_t decoded_bytes; // of the columns that have been
    Arena memory;
};

// The errors of these four do not name the file, unless the store wrote them.

MUST_USE bool file_column(LanceFile *file, size_t index, const FileColumn **column, Error *error);
// The page of a row that the column is known to have.
size_t file_column_page(const FileColumn *column, uint64_t row);
// The message inside an encoding, if it is of the type that `url` names.
MUST_USE void *file_decode_encoding(const Pb__Encoding *encoding, const char *url,
                                    const ProtobufCMessageDescriptor *descriptor, Arena *arena,
                                    Error *error);
MUST_USE bool page_buffer(const Pb__Page *page, size_t index, Extent *buffer, Error *error);

// Sets up a read of a range, and checks one that has run.
StoreRequest file_request(const LanceFile *file, Extent range);
MUST_USE bool file_check_request(const LanceFile *file, const StoreRequest *request, Error *error);

// Names the file in an error that does not do so yet, and the column if one is given. It is false.
bool file_blame(const LanceFile *file, const char *column, Error *error);
