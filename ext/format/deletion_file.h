// Deletion files: the offsets of a fragment's deleted rows, as an Arrow file or a Roaring bitmap.
#pragma once

#include "util/bytes.h"
#include "util/error.h"
#include "util/limits.h"

// A bitmap of all 2^32 offsets takes just over 512 MiB.
#define LIMIT_DELETION_FILE_BYTES (513 * MIB)
// Lance changes to a bitmap at a few thousand.
#define LIMIT_ARROW_DELETED_ROWS ((size_t)10 * 1000 * 1000)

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
