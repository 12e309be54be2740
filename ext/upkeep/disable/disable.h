// Makes a table with MemWAL an ordinary one: seals its shards, flushes and compacts them, and
// commits a version without the MemWAL's entry. The shards stay, since their fences are all that
// stops a writer that is still open.
#pragma once

#include "upkeep/compact/compact.h"

// It uses `max_bytes`, `no_catalog` and `show_values` of the request. After a failure the shards
// are open again, unless MemWAL may be off. A run that was killed leaves them sealed, for the next.
MUST_USE bool mem_wal_disable(Store *store, const CompactRequest *request, CompactResult *result,
                              Error *error);

// Lowers `*first_kept` to the version that mem_wal_revive_for_strays needs for this directory.
MUST_USE bool mem_wal_keep_for_strays(Store *store, MemWalDirectory directory, uint64_t *first_kept,
                                      Error *error);

// For a table whose MemWAL we have turned off. If a writer has since put rows into a new shard,
// turns it on again as it was, so that they can be moved too.
MUST_USE bool mem_wal_revive_for_strays(Snapshot *latest, bool no_catalog, bool *revived,
                                        Error *error);
