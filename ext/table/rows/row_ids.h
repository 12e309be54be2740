// What a table with stable row ids records about each row of a fragment.
#pragma once

#include "table/manifest.h"

typedef struct {
    uint64_t id;
    uint64_t created; // the version that first had the row
    uint64_t updated; // the one that last changed it
} RowLineage;

// Fills one of `found` for each of `offsets`, which ascend. With NULL they are 0, 1, 2 and so on.
MUST_USE bool row_lineage_find(const Pb__Fragment *fragment, const uint32_t *offsets, size_t count,
                               RowLineage *found, Error *error);

// Gets `count` neighbouring rows, which is not 0. Their ids count up from `number`, or else that is
// the version of them all.
typedef void RowRunVisitor(void *context, uint64_t number, uint64_t count);

// These go through a fragment's encoded row ids, or one of its two kinds of versions, in the order
// of the rows. They fail if those are malformed.
MUST_USE bool row_ids_visit(ProtobufCBinaryData ids, RowRunVisitor *visit, void *context,
                            Error *error);
MUST_USE bool row_versions_visit(ProtobufCBinaryData versions, RowRunVisitor *visit, void *context,
                                 Error *error);
