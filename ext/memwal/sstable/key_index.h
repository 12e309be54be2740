// An SSTable's _pk_index, by which Lance hides the older rows of each key that the SSTable holds.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "memwal/sstable/key_order.h"

typedef struct {
    Rope page_data;   // every key with its row, in key order
    Rope page_lookup; // the first and last key of each run of those

    // What the ropes borrow from.
    Arena arena;
    Schema data_schema;
    Schema lookup_schema;
    Batch data;
    Batch lookup;
} KeyIndex;

// `index` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool key_index_build(const Schema *schema, const KeyOrder *order, DataFileVersion version,
                              KeyIndex *index, Error *error);
void key_index_free(KeyIndex *index);
