// The rows that a transaction's changes rest on. Before its commit they are read again if the base
// table has a newer version: a compaction leaves them as they were, and any other commit may not.
#pragma once

#include "memwal/view/merge.h"

// What stands for a key that had no row.
#define NO_ROW_DIGEST ((uint64_t)0)

typedef struct {
    Snapshot *first; // that a row was read at; its schema is that of `keys`
    bool spans_versions;
    KeyList keys;
    KeySet rows;         // the number of a key and the digest of a row that it had
    size_t absent_count; // of the members of `rows`
} ReadSet;

// A hash of all the values of a row, the same wherever it is stored.
uint64_t row_digest(const Batch *batch, size_t row);

// Notes that the key of a row had a row of this digest in a view of the snapshot, without the
// transaction's own rows. The set starts zeroed.
MUST_USE bool read_set_add(ReadSet *set, Snapshot *snapshot, const Batch *keys, size_t row,
                           uint64_t digest, Error *error);
void read_set_free(ReadSet *set);

// ERROR_CONFLICT if the rows differ at the latest version.
MUST_USE bool read_set_check(ReadSet *set, Snapshot *latest, Error *error);
