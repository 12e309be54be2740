// Looks for a NULL in the columns that are to become a table's key.
#include "upkeep/create/parts.h"

#include "table/rows/key_scan.h"
#include "table/rows/table_rows.h"

#include <stdlib.h>

// The first such column of each kind, or NULL.
typedef struct {
    const Field *in_live_row, *in_deleted_row;
} NullsFound;

static void search_batch(const SourceBatch *rows, const bool *wanted, NullsFound *found) {
    const Batch *batch = rows->batch;
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const Column *column = &batch->columns[i];
        for (size_t row = 0; wanted[i] && column->null_count && row < batch->row_count; row++) {
            bool is_deleted = rows->hidden && bitmap_get(rows->hidden, row);
            const Field **first = is_deleted ? &found->in_deleted_row : &found->in_live_row;
            if (!*first && column_is_null(column, row))
                *first = column->field;
        }
    }
}

static bool search(Snapshot *snapshot, const Schema *keyed, NullsFound *found, Error *error) {
    bool *wanted = key_columns_wanted(keyed);
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = (wanted || fail_no_memory(error)) &&
              table_rows_open(&snapshot->manifest, keyed, wanted, &source, error);
    while (ok && !found->in_live_row &&
           (ok = interrupt_check(snapshot->store->interrupt, error) &&
                 row_source_next(source, &rows, error)) &&
           rows.batch)
        search_batch(&rows, wanted, found);
    row_source_close(source);
    free(wanted);
    return ok;
}

bool key_check_no_nulls(Snapshot *snapshot, const Schema *keyed, Error *error) {
    NullsFound found = {0};
    bool may_have_any = false;
    for (size_t i = 0; i < keyed->key_count; i++)
        may_have_any |= keyed->key[i]->nullable;
    if (may_have_any && !search(snapshot, keyed, &found, error))
        return false;
    if (found.in_live_row)
        return fail(error, "%s: key: column '%s' holds a NULL, so it cannot be in the primary key",
                    snapshot->store->uri, found.in_live_row->name);
    return !found.in_deleted_row ||
           fail(error,
                "%s: key: deleted rows still hold a NULL in column '%s', on which Lance's "
                "compaction would fail once it is NOT NULL. Drop them first, with "
                "lance_optimize(uri, 'purge=true')",
                snapshot->store->uri, found.in_deleted_row->name);
}
