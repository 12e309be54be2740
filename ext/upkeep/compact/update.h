// Commits a pass as one Update: its rows, its deletions and its marks.
#pragma once

#include "upkeep/compact/pass.h"

// `base` is the version that the pass last ran for. `done` gets the figures of this pass alone.
// The outcomes are those of commit().
MUST_USE bool update_commit(const Pass *pass, Snapshot *base, CompactResult *done, bool *is_latest,
                            Error *error);
