// Deletion files: the offsets of a fragment's deleted rows, as an Arrow file or a Roaring bitmap.
#pragma once

#include "format/roaring.h"
#include "util/limits.h"

// Numbered as in a manifest.
typedef enum {
    DELETION_FILE_ARROW,
    DELETION_FILE_ROARING,
} DeletionFileType;

typedef struct {
    uint64_t count;   // of distinct offsets
    uint32_t highest; // 0 when there are none
} DeletedRows;

MUST_USE bool deletion_file_read(DeletionFileType type, Bytes bytes, DeletedRows *deleted,
                                 Error *error);

// The offsets themselves. A zeroed one is empty.
typedef struct {
    Roaring offsets; // a view of `bytes`
    Buffer bytes;
} DeletionSet;

// Takes the memory of `content`, a whole file, whatever the outcome.
MUST_USE bool deletion_set_adopt(DeletionFileType type, Buffer *content, DeletionSet *deleted,
                                 Error *error);
void deletion_set_free(DeletionSet *deleted);
