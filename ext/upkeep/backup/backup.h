// Copies one state of a table to a place where it is a table of its own: the latest and the tagged
// versions of main, and what the shards hold beside them. It writes nothing to the source, and
// starts again, with what it has copied so far, where upkeep there takes a file from under it.
//
// All files come first. What makes them count follows in an order in which the destination can be
// read at every step, with no row older than the backup before.
#pragma once

#include "store/store.h"

typedef struct {
    uint64_t version;
    uint64_t files, bytes; // that this call copied
    uint64_t branches;     // which it leaves out
} BackupResult;

// Unless it `may_delete`, the files of earlier backups' shards stay where they are of no more use.
MUST_USE bool table_back_up(Store *source, Store *destination, bool may_delete,
                            BackupResult *result, Error *error);
