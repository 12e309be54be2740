// Writes the two files of a B-tree. Lance needs the NULLs first, and then the values in the order
// of their sort keys.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "table/index/key_order.h"
#include "util/spill.h"

// The values of up to 8 bytes that are no strings have a number for a sort key, and the rest bytes.
static inline bool btree_ranks(const Type *type) {
    return type->kind == TYPE_BOOL ||
           (type->width && type->width <= sizeof(uint64_t) && type->kind != TYPE_FIXED_BINARY);
}

// The ranks of `count` slots from `start`. That of a NULL means nothing.
void btree_rank_slots(const Column *column, size_t start, size_t count, uint64_t *ranks);
// The caller checks the buffer.
void btree_append_sort_key(const Column *column, size_t slot, Buffer *out);

typedef struct {
    const char *logical_type;
    DataFileVersion version;
    size_t page_rows;
    size_t max_bytes; // of memory, roughly; the rest waits in a temporary file
    Interrupt interrupt;
} BtreeShape;

// It must not move while it is open.
typedef struct {
    BtreeShape shape;
    Rope pages, lookup; // the files, after btree_writer_finish

    Schema page_schema, lookup_schema;
    Batch entries, directory; // the former holds those that are not encoded yet
    uint64_t entry_count, null_count;
    DataFileSteps steps;
    Spill early_pages;
    Arena memory;
} BtreeWriter;

// `writer` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool btree_writer_open(BtreeWriter *writer, BtreeShape shape, Error *error);
MUST_USE bool btree_writer_add_null(BtreeWriter *writer, uint64_t id, Error *error);
// The id of an entry is `ids[row]`, or without `ids` its row.
MUST_USE bool btree_writer_add(BtreeWriter *writer, const KeyOrder *order, const uint64_t *ids,
                               Error *error);
MUST_USE bool btree_writer_finish(BtreeWriter *writer, Error *error);
void btree_writer_free(BtreeWriter *writer);

// An SSTable's _pk_index, by which Lance hides the older rows of each key that the SSTable holds.
MUST_USE bool key_index_write(const Schema *schema, const KeyOrder *order, DataFileVersion version,
                              Rope *pages, Rope *lookup, Error *error);
