// An SSTable as a source of rows, in the schema that its table has now.
#pragma once

#include "columnar/row_source.h"
#include "table/manifest.h"

// `directory` is the key that sstable_directory_key gives. `schema` is the table's, without
// _tombstone: columns are matched by field id, and one that the SSTable lacks is NULL, as are all
// but the key in a tombstone, whatever the schema allows. `wanted` has an entry for each top-level
// column, or is NULL for all. The store, the schema and `wanted` must outlive the source.
// It does not notice a reused field id, for which see OpenSstable.
//
// Each batch has `tombstones`, and `hidden` marks the rows that a later one of the same SSTable
// replaced. `first_row` counts from the start of the SSTable. A missing file is ERROR_ABSENT.
MUST_USE bool sstable_rows_open(Store *store, const char *directory, const Schema *schema,
                                const bool *wanted, RowSource **source, Error *error);

// The same in two steps, for a caller that reads an SSTable more than once.
typedef struct {
    // The table's version. Whoever uses more of the rows than their keys sets it before opening, so
    // that a column which has a dropped one's id is NULL. Threads share it as in reused_ids_find.
    Manifest *base;
    int64_t first_reused_id;
    Manifest manifest;
    const Schema *table;
    Schema stored; // as it was flushed
    Schema schema; // the table's, then _tombstone
    bool is_open;
} OpenSstable;

// `sstable` starts zeroed and stays in place, and the caller closes it whatever the outcome.
MUST_USE bool sstable_open(Store *store, const char *directory, const Schema *schema,
                           OpenSstable *sstable, Error *error);
// The same for one of a batch, whose request has run in between. Where this finds no manifest,
// sstable_open may yet find one under an older name.
MUST_USE bool sstable_request(const Store *store, const char *directory, Arena *arena,
                              StoreRequest *request, Error *error);
MUST_USE bool sstable_open_from(Store *store, StoreRequest *request, const Schema *schema,
                                OpenSstable *sstable, Error *error);
void sstable_close(OpenSstable *sstable);
// The SSTable must outlive the source.
MUST_USE bool sstable_source(OpenSstable *sstable, const bool *wanted, RowSource **source,
                             Error *error);
