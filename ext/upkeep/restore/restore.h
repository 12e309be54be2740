// Makes an earlier version the newest, on main or on its own branch.
//
// A restore changes no shard's rows. It takes the compaction marks back, so the SSTables that were
// compacted since are pending again, and lie over the old base rows with all that came later.
#pragma once

#include "table/snapshot.h"

typedef struct {
    const char *at;
    bool accept_loss;
    bool no_catalog; // as for commit_check
} RestoreRequest;

// What becomes of the MemWAL's rows. Tombstones and replaced rows count too.
typedef struct {
    bool has_mem_wal;          // before or after
    uint64_t pending_rows;     // afterwards, flushed or not
    uint64_t returned_rows;    // those of them that were not pending before
    uint64_t lost_rows;        // that were pending in a MemWAL which the table no longer uses
    uint64_t lost_generations; // that were compacted since, and have been vacuumed
} RowFates;

typedef struct {
    uint64_t version; // the new one, or the latest if that was the target or a restore of it
    uint64_t restored;
    char branch[LIMIT_REF_NAME_BYTES + 1]; // empty for main
    RowFates rows;
} RestoreResult;

MUST_USE bool table_restore(Store *store, const RestoreRequest *request, RestoreResult *result,
                            Error *error);
