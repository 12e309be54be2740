// Gives a new fragment of a table with stable row ids the ids and versions of its physical rows.
#pragma once

#include "table/rows/row_ids.h"

MUST_USE bool row_lineage_write(Pb__Fragment *fragment, const RowLineage *rows, Arena *arena,
                                Error *error);
// For rows that are all new in `version`.
MUST_USE bool row_lineage_write_new(Pb__Fragment *fragment, uint64_t first_id, uint64_t version,
                                    Arena *arena, Error *error);
