// How long things stay once nothing current needs them. Ages go by the times that storage keeps.
#pragma once

#include "store/store.h"

#define VACUUM_DEFAULT_AGE "7d"

enum {
    WRITEBACK_SECONDS = 3600, // a file of this age has reached the disk without being asked to
    UNLISTED_SSTABLE_SECONDS = 3600, // at most; a reader may still hold the list that named it
    LEFTOVER_SECONDS = 3600,         // at least; its writer may still be at work
    CLAIM_SECONDS = SECONDS_PER_DAY, // at least; so long may a writer take to claim a shard
    // At least. A writer of Lance trusts the version that it last saw for an hour.
    SHARD_MANIFEST_SECONDS = SECONDS_PER_DAY,
};

typedef struct {
    Instant now;
    uint64_t seconds;
} Grace;

static inline Grace grace_at_least(Grace grace, uint64_t seconds) {
    return (Grace){grace.now, size_max(grace.seconds, seconds)};
}

static inline Grace grace_at_most(Grace grace, uint64_t seconds) {
    return (Grace){grace.now, size_min(grace.seconds, seconds)};
}

// A grace of zero has passed even where the clock of storage is ahead of ours.
static inline bool grace_has_passed(Grace grace, StoreInfo file) {
    return grace.seconds == 0 ||
           (__int128)grace.now.seconds - file.modified.seconds > grace.seconds;
}
