// One try at making a version.
#pragma once

#include "table/commit/next_version.h"
#include "table/watch.h"

typedef enum {
    PUBLISH_NOT_MADE, // certainly; an error of the kind ERROR_TAKEN says that a race was lost
    PUBLISH_UNKNOWN,  // the put failed in a way that leaves its outcome open
    PUBLISH_UNPROVEN, // only a later version can show whether it was a win
    PUBLISH_WON,
} PublishOutcome;

// The first two outcomes set the error. The watch may be NULL. What one commit leaves in it spares
// the next two listings of the versions.
MUST_USE PublishOutcome publish(Store *store, NextVersion *next, TableWatch *watch, Error *error);

// The number is 0 where there is no version.
MUST_USE bool publish_find_latest(Store *store, bool refuse_staged, Version *latest, Error *error);
