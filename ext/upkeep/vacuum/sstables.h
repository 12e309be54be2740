// Which SSTables of a shard may leave its list, and which directories may go.
#pragma once

#include "upkeep/vacuum/plan.h"
#include "upkeep/vacuum/retention.h"

// Passes over a shard whose generations are not what a healthy one has: rising, each under its own
// name, and without a gap from the mark to the next to be written.
MUST_USE bool sstables_check_generations(ShardPlan *plan, Error *error);

// Takes back what was judged: no SSTable leaves the list.
void sstables_keep_listed(ShardPlan *plan, const char *reason);

// `settled` is the shard's manifest of the time when the grace period began.
MUST_USE bool sstables_judge(ShardPlan *plan, const Retention *retention,
                             const Pb__ShardManifest *settled, Error *error);
