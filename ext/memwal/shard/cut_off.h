// Lance 13 and 14 know no directory id. They erase it when they record a compaction, and they write
// to the plain directory of a table that has one. Either leaves rows where no reader looks, and
// neither is a decision to give them up, as turning MemWAL off is.
#pragma once

#include "memwal/shard/manifest.h"

// A MemWAL directory that has rows, and that a version does not use.
typedef struct {
    const char *branch; // NULL for main
    uint64_t version;
    MemWalDirectory in_use, directory;
    Instant last_write; // of any file in it
} UnusedDirectory;

// Fails with ERROR_CUT_OFF unless the history shows that its rows were given up.
MUST_USE bool unused_directory_check(Store *store, const UnusedDirectory *unused, Error *error);

// What is known of the directories that one version of main does not use. Zeroed, it is nothing.
typedef struct {
    bool is_settled;
    uint64_t claims; // stands for the writers that the plain directory had by then
} CutOffCheck;

// As shard_list, but fails with ERROR_CUT_OFF where the table has rows in another directory.
MUST_USE bool shard_list_whole(Store *store, uint64_t version, MemWalDirectory in_use,
                               CutOffCheck *check, ShardList *shards, Error *error);
