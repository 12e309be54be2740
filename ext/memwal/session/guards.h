// What has been read of a table, so that it can be checked against a later state: the keys that
// were looked up, and whether there was a scan. Each guard holds the state in which it read.
#pragma once

#include "memwal/session/compare.h"
#include "memwal/writer/writer.h"

typedef struct Guard Guard;

// A zeroed one is empty.
typedef struct {
    VECTOR(Guard *) all;
    size_t key_count;
    Snapshot *addressed; // NULL, or the version whose row addresses were read; it is retained
    bool is_broken;      // something is already known to have changed
} Guards;

static inline bool guards_exist(const Guards *guards) {
    return guards->all.count > 0 || guards->is_broken;
}

void guards_clear(Guards *guards);

// Keys must fit the reading, which must cover them.
MUST_USE bool guards_add(Guards *guards, Reading *reading, Comparison read, Error *error);

// The same for the absence of a key that is one signed integer, at the cost of storing it.
MUST_USE bool guards_add_absent_integer(Guards *guards, Reading *reading, int64_t key,
                                        Error *error);

// Addresses of two versions must not meet in one change, since a compaction moves rows that no
// comparison finds changed. False, with the guards broken, if those of another were read before.
bool guards_add_address(Guards *guards, Snapshot *snapshot);

// Whether so many states are held that it is time for guards_check.
bool guards_are_many(const Guards *guards);

// Compares the guards that a whole reading has the parts for with it. If any differs they are
// broken, and otherwise those hold that reading from then on.
MUST_USE bool guards_check(Guards *guards, Reading *now, Error *error);
// Whether a guard needs a view of this kind.
bool guards_need(const Guards *guards, ViewKind kind);

// True if there is nothing to check but that the targets have no rows beyond the positions that it
// fills in.
bool guards_lie_in_targets(const Guards *guards, const Snapshot *latest, CommitTarget *targets,
                           size_t count);

// False only if the guards rest on look-ups alone, and the rows have none of their keys.
bool guards_are_touched_by(Guards *guards, const Batch *rows);
