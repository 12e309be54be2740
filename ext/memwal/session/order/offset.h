// Starts a scan some rows in, and reads no column of the base table on the way but its key.
#pragma once

#include "memwal/session/reading.h"

// As merge_cursor_start for all rows of the cursor's merge, which has this kind. It lowers `*count`
// to the rows that there are.
MUST_USE bool offset_start(Reading *reading, ViewKind kind, MergeCursor *at, uint64_t *count,
                           Error *error);
