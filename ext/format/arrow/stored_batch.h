// A record batch as it lies in a stream or file: where the nodes and buffers of each field are.
#pragma once

#include "format/arrow/compression.h"
#include "format/arrow/stored_schema.h"
#include "format/arrow/wire.h"

typedef struct {
    size_t row_count;
    Bytes nodes;           // ArrowNode, unaligned
    Bytes spans;           // ArrowSpan, unaligned
    Bytes variadic_counts; // 64 bits each
    Bytes body;
    Codec codec;
    // By how much its longest array passes one slot for each bit of its buffers.
    size_t unbacked_slots;
} StoredBatch;

// Checks that the buffers lie in `body`, and that together they are no larger than it.
MUST_USE bool stored_batch_read(FlatTable table, Bytes body, StoredBatch *batch, Error *error);

// Sets each field's `first_buffer`. Once it succeeds, the next two work for every field.
MUST_USE bool stored_batch_locate(const StoredBatch *batch, StoredSchema *schema, Error *error);
ArrowNode stored_batch_node(const StoredBatch *batch, size_t index);
MUST_USE bool stored_batch_buffer(const StoredBatch *batch, size_t index, PackedBuffer *packed,
                                  Error *error);
