// Passes items through stages that work side by side, each on the items in their order. The threads
// are those of parallel.h, and one thread alone can do it all.
#pragma once

#include "util/interrupt.h"

#include <stddef.h>

enum {
    PIPELINE_MOST_STAGES = 3,
    PIPELINE_SLOTS = 2 // between two stages, so that one is filled while the other is emptied
};

typedef struct {
    // Makes an item in the slot, or else sets `is_over`.
    bool (*make)(void *context, size_t slot, bool *is_over, Error *error);
    // Each takes an item from this slot of the stage before, and fills the same slot of its own.
    // Those that are not needed are NULL.
    bool (*take[PIPELINE_MOST_STAGES - 1])(void *context, size_t slot, Error *error);
    void *context;
    Interrupt interrupt;  // checked by the calling thread alone
    size_t callers_stage; // 0 for `make`; the others run on any thread
} Pipeline;

// No thread starts before there is a first item. After a failure no further stage starts.
MUST_USE bool pipeline_run(const Pipeline *pipeline, Error *error);
