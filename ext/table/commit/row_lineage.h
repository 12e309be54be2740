// What a table with stable row ids records about each row of a fragment.
#pragma once

#include "table.pb-c.h"
#include "util/arena.h"

typedef struct {
    uint64_t id;
    uint64_t created; // the version that first had the row
} RowLineage;

// Fills one of `found` for each of `offsets`, which ascend.
MUST_USE bool row_lineage_find(const Pb__Fragment *fragment, const uint32_t *offsets, size_t count,
                               RowLineage *found, Error *error);

// Gives a new fragment the lineage of its physical rows, all of them last changed in `version`.
MUST_USE bool row_lineage_write(Pb__Fragment *fragment, const RowLineage *rows, uint64_t version,
                                Arena *arena, Error *error);
