// Shows the unflushed rows of a lance_memtable table.
#include "sqlite/rows/memtable_select.h"

#include "sqlite/host.h"
#include "sqlite/powers.h"
#include "sqlite/rows/result.h"
#include "sqlite/rows/statements.h"
#include "sqlite/rows/views.h"

typedef struct {
    sqlite3_vtab_cursor base;
    View view; // opened once for each cursor, so the inner loop of a join reads storage once
    MergeCursor at;
    sqlite3_int64 rowid;
    Buffer scratch;
} Cursor;

bool memtable_fail_for_change(const RowTable *table, Error *error) {
    const Schema *schema = table->schema ? &table->schema->table : NULL;
    Buffer key = {0};
    for (size_t i = 0; schema && i < schema->key_count; i++)
        buffer_printf(&key, "%s%s", i ? ", " : "", schema->key[i]->name);
    const char *names = key.size ? buffer_text(&key) : NULL;
    fail(error,
         "UPDATE and DELETE would miss the rows that are already flushed. To replace a row, INSERT "
         "INTO %s the whole row again; to delete one, INSERT INTO %s(%s, _tombstone) VALUES (..., "
         "1)",
         table->name, table->name, names ? names : "key");
    buffer_free(&key);
    return false;
}

int memtable_best_index(sqlite3_vtab *vtab, sqlite3_index_info *plan) {
    RowTable *table = (RowTable *)vtab;
    table->registry->planned = table;
    plan->estimatedCost = 100000;
    plan->estimatedRows = 100000;
    return SQLITE_OK;
}

int memtable_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **opened) {
    (void)vtab;
    Cursor *cursor = calloc(1, sizeof *cursor);
    *opened = cursor ? &cursor->base : NULL;
    return cursor ? SQLITE_OK : SQLITE_NOMEM;
}

int memtable_close(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    RowTable *table = (RowTable *)base->pVtab;
    merge_free(cursor->at.merge);
    views_close(table->registry, table->writer, &cursor->view);
    buffer_free(&cursor->scratch);
    free(cursor);
    return SQLITE_OK;
}

// Release 0.1 refused a table with other flags or with a maintained vector index, so a host that
// was set up with it does not expect the rows of such a table to show.
static bool check_power(Snapshot *snapshot, Error *error) {
    const uint64_t first_release_flags = 0x405bf;
    const Pb__Manifest *manifest = snapshot->manifest.message;
    const Pb__IndexSection *section;
    if (!snapshot->mem_wal || power_is_granted(POWER_ROWS))
        return true;
    if (!manifest_indices(&snapshot->manifest, &section, error))
        return false;
    bool is_new = (manifest->reader_flags | manifest->writer_flags) & ~first_release_flags;
    for (size_t i = 0; i < section->n_indices; i++)
        is_new |= mem_wal_maintains_vector_index(snapshot->mem_wal, section->indices[i]);
    return !is_new || power_require(POWER_ROWS, "SELECT from this lance_memtable", error);
}

static bool check_table(const BaseTable *base, const RowTable *table, Error *error) {
    Snapshot *snapshot = base->snapshot;
    MemWalIndex missing;
    return (base->wal_schema || mem_wal_require(snapshot, &missing, error)) &&
           check_power(snapshot, error) &&
           wal_schema_check_same(base->wal_schema, table->schema, snapshot->store->uri, error);
}

static bool load(Cursor *cursor, RowTable *table, Error *error) {
    if ((table->in_transaction || table->just_created) &&
        running_writes(table->registry->db).changing)
        return memtable_fail_for_change(table, error);
    if (!host_check_not_connecting(table->registry->db, error))
        return false;
    Writer *writer = row_table_writer(table, error);
    views_close(table->registry, writer, &cursor->view);
    if (writer && views_open(table->registry, writer, VIEW_UNFLUSHED, NULL, &cursor->view, error) &&
        check_table(cursor->view.base, table, error))
        cursor->at.merge = merge_create_uniform(&cursor->view, true, error);
    return cursor->at.merge != NULL;
}

int memtable_filter(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int count,
                    sqlite3_value **arguments) {
    (void)plan;
    (void)plan_text;
    (void)count;
    (void)arguments;
    Cursor *cursor = (Cursor *)base;
    RowTable *table = (RowTable *)base->pVtab;
    Error error;
    cursor->rowid = 1;
    bool ok = (cursor->at.merge || load(cursor, table, &error)) &&
              merge_cursor_start(&cursor->at, (MergeRequest){0}, &error);
    return ok ? SQLITE_OK : row_table_fail(table, &error);
}

int memtable_next(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    Error error;
    cursor->rowid++;
    return merge_cursor_next(&cursor->at, &error) ? SQLITE_OK
                                                  : row_table_fail((RowTable *)base->pVtab, &error);
}

int memtable_eof(sqlite3_vtab_cursor *base) {
    return merge_cursor_at_end(&((Cursor *)base)->at);
}

int memtable_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    Cursor *cursor = (Cursor *)base;
    const Batch *batch = cursor->at.rows.batch;
    size_t column = (size_t)index, shard_column = batch->schema->field_count;
    Value value;
    Error error;
    if (column == shard_column)
        sqlite3_result_text(context, shard_id_format(merge_part(cursor->at.merge)->shard).text, -1,
                            SQLITE_TRANSIENT);
    else if (column > shard_column)
        sqlite3_result_int(context, 0); // tombstones are never shown
    else if (value_read(&batch->columns[column], cursor->at.row, &cursor->scratch, &value, &error))
        result_value(context, &value);
    else
        return row_table_fail((RowTable *)base->pVtab, &error);
    return SQLITE_OK;
}

int memtable_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    *rowid = ((Cursor *)base)->rowid;
    return SQLITE_OK;
}
