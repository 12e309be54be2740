// An empty file that a compaction leaves in an SSTable that it has merged. The table's versions say
// the same, and when it happened, but only until Lance's cleanup removes them.
#pragma once

#include "store/store.h"
#include "util/vector.h"

typedef VECTOR(const char *) ReceiptList; // the keys of SSTables' directories

// Those of the SSTables whose directories have these keys. Nothing rests on a receipt that is
// absent, so one that cannot be written is no error.
void receipts_write(Store *store, const char *const *directories, size_t count);
MUST_USE bool receipt_write(Store *store, const char *directory, Error *error);
// For good, since a restore is about to take their rows out of the base table.
MUST_USE bool receipts_remove(Store *store, const char *const *directories, size_t count,
                              Error *error);

// NULL without memory.
const char *receipt_key(const char *directory, Arena *arena);
