#include "sqlite/catalog.h"

const ScanTable *const shard_tables[] = {NULL};
