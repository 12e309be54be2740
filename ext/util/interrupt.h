// How the layers below SQLite learn that the user wants a statement to stop.
#pragma once

#include "util/error.h"

typedef struct {
    bool (*requested)(void *context); // NULL: never. Cheap enough to call for each file.
    void *context;
} Interrupt;

MUST_USE static inline bool interrupt_check(Interrupt interrupt, Error *error) {
    return !(interrupt.requested && interrupt.requested(interrupt.context)) ||
           fail_as(error, ERROR_INTERRUPTED, "interrupted");
}
