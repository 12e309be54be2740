// Which flushed WAL entries of a shard may go.
#pragma once

#include "memwal/shard/value.h"
#include "upkeep/vacuum/plan.h"

// `settled` is the shard's manifest of the time when the grace period began.
MUST_USE bool wal_entries_judge(ShardPlan *plan, ShardValues *values,
                                const Pb__ShardManifest *settled, Error *error);

// Reads through the pending SSTables that hold the rows of the collectable entries, and keeps the
// entries that may be the last good copy. `schema` is the table's.
MUST_USE bool wal_entries_confirm(ShardPlan *plan, const Schema *schema,
                                  const Pb__ShardManifest *settled, Error *error);
