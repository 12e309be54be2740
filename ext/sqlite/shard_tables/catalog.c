#include "sqlite/catalog.h"

#include "sqlite/shard_tables/shard_scan.h"

const ScanTable *const shard_tables[] = {&sstables_table, &shards_table, &wal_table, NULL};
