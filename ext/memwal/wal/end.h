// Finds where a shard's WAL ends. Positions have no gaps above the manifest's cursor.
#pragma once

#include "memwal/layout.h"
#include "store/store.h"
#include "util/vector.h"

// In no particular order.
typedef VECTOR(uint64_t) WalPositions;

// Replaces the content of `positions` with those of one listing.
MUST_USE bool wal_list_positions(Store *store, Shard shard, WalPositions *positions, Error *error);
// Raises `last` to the highest of them, and uses them up. A gap above `last` is ERROR_ABSENT.
MUST_USE bool wal_follow_listing(Store *store, Shard shard, WalPositions *positions, uint64_t *last,
                                 Error *error);
// Both of those together.
MUST_USE bool wal_find_end(Store *store, Shard shard, uint64_t *last, Error *error);

// Raises `last` without a listing. Clears `is_end` unless the positions that it tried beyond were
// all free, and also if the log has grown by so much that a listing is quicker. Even so, the caller
// must make sure that the next entry was not flushed and deleted.
MUST_USE bool wal_probe_end(Store *store, Shard shard, uint64_t *last, bool *is_end, Error *error);

// Says that the entry is missing, as ERROR_ABSENT, and is false.
bool wal_fail_at_gap(Store *store, Shard shard, uint64_t position, Error *error);
