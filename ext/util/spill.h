// Bytes that are too many for memory, in a temporary file without a name. It lies where SQLite puts
// its own, and goes with the process. A zeroed Spill is empty, and has no file yet.
#pragma once

#include "util/bytes.h"
#include "util/error.h"

#include <stdio.h>

typedef struct {
    FILE *file;
    size_t size;
    void *map;
} Spill;

MUST_USE bool spill_append(Spill *spill, Bytes bytes, Error *error);
// All its bytes, which last until it is freed. Call it once, after the last append.
MUST_USE bool spill_map(Spill *spill, Bytes *all, Error *error);
// Hands the memory of what was read back to the system. The bytes stay readable.
void spill_release(Spill *spill);
void spill_free(Spill *spill);
