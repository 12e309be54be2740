// The list of the MemWAL tables.
#include "sqlite/tables/catalog.h"

#include "sqlite/tables/shards/shard_scan.h"

const ScanTable *const shard_tables[] = {&sstables_table, &shards_table, &wal_table, NULL};
