// The steps that making a table and turning MemWAL on have in common.
#pragma once

#include "table/commit/commit.h"

// Without their marks, old SSTables would override the base table and bring deleted rows back.
MUST_USE bool mem_wal_check_no_old_shards(Store *store, const Pb__MemWalDetails *details,
                                          Error *error);

// Commits a change that adds `index`. ERROR_TAKEN unless the latest version then has it.
MUST_USE bool mem_wal_commit_index(Store *store, Change *change, const Pb__Index *index,
                                   Error *error);
