// Rows by primary key. Rows are numbered through all the batches, in arrival order.
#pragma once

#include "columnar/key.h"
#include "memwal/sstable/key_sort.h"

// For a schema with a key. The order borrows from the batches, and the caller frees it whatever the
// outcome.
MUST_USE bool key_order_build(const Schema *schema, const Batch *batches, size_t batch_count,
                              KeyOrder *order, Error *error);
// Sets the bit of each row that a later row with the same key replaces.
void key_order_mark_superseded(const KeyOrder *order, uint8_t *bitmap);
void key_order_free(KeyOrder *order);
