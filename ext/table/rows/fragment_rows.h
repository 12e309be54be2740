// The rows of one fragment, of a base table or of an SSTable.
#pragma once

#include "columnar/condition/condition.h"
#include "columnar/row_source.h"
#include "table/fragments.h"

// A source of every physical row, or of the offsets given to row_source_choose. Deleted rows are
// `hidden`, and rows are numbered by address. Columns are matched with `schema` by field id, and
// one that the fragment lacks is null. `wanted` has a flag for each top-level field, or is NULL for
// all; with none set, no data file is opened unless the manifest lacks the count of rows.
//
// The manifest's store and the schema must outlive the source. The manifest, the fragment and
// `wanted` need not.
MUST_USE bool fragment_rows_open(const Manifest *manifest, const Pb__Fragment *fragment,
                                 const Schema *schema, const bool *wanted, RowSource **source,
                                 Error *error);

// The same, but rows that fail the conditions, unless those are NULL, are left out or `hidden`.
// They must outlive the source, and their columns must be wanted.
MUST_USE bool fragment_rows_open_sifted(const Manifest *manifest, const Pb__Fragment *fragment,
                                        const Schema *schema, const bool *wanted,
                                        const Conditions *conditions, RowSource **source,
                                        Error *error);

// The physical rows of such a source's fragment.
uint64_t fragment_rows_count(const RowSource *source);

static inline uint64_t row_address(uint64_t fragment_id, uint64_t offset) {
    return fragment_id << 32 | offset;
}
