// Goes through the primary keys of rows, reading no other column.
#pragma once

#include "columnar/key_set.h"
#include "columnar/row_source.h"
#include "table/fragments.h"

typedef struct {
    Bytes key; // encoded; like the rest, valid only during the visit
    const Batch *batch;
    size_t row;      // in the batch
    uint64_t number; // in the source; for a fragment, the address
    size_t member;   // its number in the visitor's set
} KeyedRow;

typedef struct {
    bool (*visit)(void *context, const KeyedRow *row, Error *error);
    void *context;
    const KeySet *among; // if given, only its members are visited
} KeyVisitor;

// A flag for each top-level field, set for those of the key. The caller frees it. NULL without
// memory.
bool *key_columns_wanted(const Schema *schema);

// Visits each row that is not hidden and has a key, tombstones included.
MUST_USE bool batch_scan_keys(const SourceBatch *rows, KeyVisitor visitor, Error *error);

// The same for the live rows of a fragment. `physical_rows` may be NULL.
MUST_USE bool fragment_scan_keys(const Manifest *manifest, const Pb__Fragment *fragment,
                                 const Schema *schema, KeyVisitor visitor, uint64_t *physical_rows,
                                 Error *error);
// And for those of a whole version.
MUST_USE bool table_scan_keys(Manifest *manifest, const Schema *schema, KeyVisitor visitor,
                              Error *error);
