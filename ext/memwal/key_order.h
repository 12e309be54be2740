// Rows by primary key. Rows are numbered through all the batches, in arrival order.
#pragma once

#include "format/column.h"

// Refuses a key that Lance could not flush, or that we cannot, with the reason.
MUST_USE bool key_check_flushable(const Schema *schema, Error *error);

// Fills `bitmap` with a bit for each row, set when a later row has the same key. Without a key,
// none is set.
MUST_USE bool key_find_superseded(const Schema *schema, const Batch *batches, size_t batch_count,
                                  Buffer *bitmap, Error *error);
