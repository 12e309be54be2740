#include "memwal/view/unflushed.h"
#include "sqlite/host.h"
#include "sqlite/rows/memtable.h"
#include "sqlite/rows/statements.h"

#include <stdlib.h>

typedef struct {
    sqlite3_vtab_cursor base;
    bool loaded; // once for each cursor, so the inner loop of a join reads storage once
    Unflushed rows;
    UnflushedCursor at;
    sqlite3_int64 rowid;
    Buffer scratch;
} Cursor;

int memtable_best_index(sqlite3_vtab *vtab, sqlite3_index_info *plan) {
    MemtableTable *table = (MemtableTable *)vtab;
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
    unflushed_free(&cursor->rows);
    buffer_free(&cursor->scratch);
    free(cursor);
    return SQLITE_OK;
}

static bool load(Cursor *cursor, MemtableTable *table, Error *error) {
    if ((table->in_transaction || table->just_created) &&
        running_writes(table->registry->db).changing)
        return memtable_fail_for_change(table, error);
    if (!host_check_not_connecting(table->registry->db, error))
        return false;
    const Writer *writer = memtable_writer(table, error);
    unflushed_free(&cursor->rows);
    cursor->loaded = writer && unflushed_load(writer, table->schema, &cursor->rows, error);
    return cursor->loaded;
}

int memtable_filter(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int count,
                    sqlite3_value **arguments) {
    (void)plan;
    (void)plan_text;
    (void)count;
    (void)arguments;
    Cursor *cursor = (Cursor *)base;
    Error error;
    cursor->at = (UnflushedCursor){0};
    cursor->rowid = 0;
    if (!cursor->loaded && !load(cursor, (MemtableTable *)base->pVtab, &error))
        return host_fail_table(base->pVtab, &error);
    return memtable_next(base);
}

int memtable_next(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    unflushed_advance(&cursor->rows, &cursor->at);
    cursor->rowid++;
    return SQLITE_OK;
}

int memtable_eof(sqlite3_vtab_cursor *base) {
    return ((Cursor *)base)->at.shard == NULL;
}

static void give_value(sqlite3_context *context, const Value *value) {
    // SQLite takes a NULL pointer for a NULL value.
    bool has_bytes = value->kind >= VALUE_TEXT && value->bytes.size > 0;
    const char *data = has_bytes ? (const char *)value->bytes.data : "";
    switch (value->kind) {
    case VALUE_NULL:
        return;
    case VALUE_INTEGER:
        sqlite3_result_int64(context, value->integer);
        return;
    case VALUE_REAL:
        sqlite3_result_double(context, value->real);
        return;
    case VALUE_TEXT:
        sqlite3_result_text64(context, data, value->bytes.size, SQLITE_TRANSIENT, SQLITE_UTF8);
        return;
    case VALUE_BLOB:
        sqlite3_result_blob64(context, data, value->bytes.size, SQLITE_TRANSIENT);
    }
}

int memtable_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    Cursor *cursor = (Cursor *)base;
    size_t column = (size_t)index, shard_column = cursor->rows.target.schema->table.field_count;
    Value value;
    Error error;
    if (column == shard_column)
        sqlite3_result_text(context, shard_id_format(cursor->at.shard->id).text, -1,
                            SQLITE_TRANSIENT);
    else if (column > shard_column)
        sqlite3_result_int(context, 0); // tombstones are never shown
    else if (value_read(&cursor->at.batch->columns[column], cursor->at.slot, &cursor->scratch,
                        &value, &error))
        give_value(context, &value);
    else
        return host_fail_table(base->pVtab, &error);
    return SQLITE_OK;
}

int memtable_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    *rowid = ((Cursor *)base)->rowid;
    return SQLITE_OK;
}
