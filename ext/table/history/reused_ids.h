// Lance gives a dropped column's field id to the next new column, once no data file has it or a
// higher one. Rows that lie outside the data files, as a MemWAL's do, may still hold values under
// it. The table's history tells such a column from one that was renamed or never changed.
#pragma once

#include "table/history/schema_log.h"

#define NO_REUSED_ID ((int64_t)INT32_MAX + 1)

// What stored rows say about the schema that they were written in.
typedef struct {
    const FieldName *fields; // at any depth; a top-level one without an id has -1
    size_t field_count;
    uint64_t version; // of the table, or 0 if they do not name it
    Instant written;
    bool is_file_time; // so they may have been written a little later
    // For rows that were gathered for a while before `written`: a directory that got a file when
    // that began. Otherwise NULL.
    const char *begun_in;
} RowOrigin;

// From `*first_id` up, no field of `base` is the one that the rows have under its id. Fails where
// the history cannot show whether a column is theirs, unless it has their name for it.
//
// `store` is any store of the table. Once schema_log_of has been called for the base, several
// threads may call this at once, each with a store of its own.
MUST_USE bool reused_ids_find(Manifest *base, Store *store, const RowOrigin *origin,
                              int64_t *first_id, Error *error);

// Whether any column of an earlier version has given its id to another.
MUST_USE bool reused_ids_since(Manifest *base, const Manifest *earlier, bool *reused, Error *error);
