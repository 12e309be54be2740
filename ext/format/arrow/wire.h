// The numbers of Arrow's IPC format, and the names that Lance adds to it.
#pragma once

#include <stdint.h>

#define ARROW_CONTINUATION UINT32_MAX
#define ARROW_FILE_MAGIC "ARROW1"
#define ARROW_FIELD_ID_KEY "lance:field_id"

enum {
    ARROW_ALIGNMENT = 8,
    ARROW_VERSION_4 = 3,
    ARROW_VERSION_5 = 4,
};

enum {
    HEADER_SCHEMA = 1,
    HEADER_DICTIONARY_BATCH,
    HEADER_RECORD_BATCH,
};

// The slots of each FlatBuffers table.

enum {
    MESSAGE_VERSION,
    MESSAGE_HEADER_KIND,
    MESSAGE_HEADER,
    MESSAGE_BODY_SIZE,
};

enum {
    SCHEMA_BIG_ENDIAN,
    SCHEMA_FIELDS,
    SCHEMA_METADATA,
};

enum {
    FIELD_NAME,
    FIELD_NULLABLE,
    FIELD_TYPE_TAG,
    FIELD_TYPE,
    FIELD_DICTIONARY,
    FIELD_CHILDREN,
    FIELD_METADATA,
};

enum {
    PAIR_KEY,
    PAIR_VALUE,
};

enum {
    BATCH_ROW_COUNT,
    BATCH_NODES,
    BATCH_BUFFERS,
    BATCH_COMPRESSION,
    BATCH_VARIADIC_COUNTS,
};

enum {
    ENCODING_ID,
    ENCODING_INDEX_TYPE,
};

enum {
    DICTIONARY_ID,
    DICTIONARY_BATCH,
    DICTIONARY_IS_DELTA,
};

enum {
    COMPRESSION_CODEC,
    COMPRESSION_METHOD,
};

enum {
    FOOTER_VERSION,
    FOOTER_SCHEMA,
    FOOTER_DICTIONARIES,
    FOOTER_BATCHES,
};

// FlatBuffers structs. Their numbers are signed, so a negative one reads as too large.

typedef struct {
    uint64_t length;
    uint64_t null_count;
} ArrowNode;

typedef struct {
    uint64_t offset; // in the message's body
    uint64_t size;
} ArrowSpan;

typedef struct {
    uint64_t offset; // in the file
    uint32_t metadata_size;
    uint32_t padding;
    uint64_t body_size;
} ArrowBlock;
