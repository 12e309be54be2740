// lance_flush(name [, shard_id or 'all']).
#pragma once

#include "sqlite/rows/registry.h"

// Returns an SQLite code.
int flush_register(Registry *registry);
