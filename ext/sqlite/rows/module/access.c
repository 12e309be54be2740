// Checks who is reading, and that the declared columns are still there.
#include "sqlite/rows/module/access.h"

#include "memwal/mem_wal_index.h"
#include "sqlite/host.h"
#include "sqlite/powers.h"
#include "sqlite/rows/location.h"
#include "sqlite/rows/module/module.h"
#include "sqlite/rows/statements.h"

static const char *module_name(const LanceTable *table) {
    return is_memtable(table) ? MEMTABLE_MODULE : "lance";
}

static bool runs_several_statements(sqlite3 *db) {
    size_t count = 0;
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));)
        count += sqlite3_stmt_busy(statement) != 0;
    return count > 1;
}

// SQLite keeps a stored trigger from the table, unless FTS5 reads it for the trigger, with a
// statement of its own.
static bool check_reader(const LanceTable *table, Error *error) {
    sqlite3 *db = table->table.registry->db;
    bool may_serve_trigger = false;
    if (!runs_several_statements(db))
        return true;
    return (strcmp(table->table.database, "temp") == 0 || stored_sql_may_read_rows() ||
            stored_trigger_may_run(db, &may_serve_trigger, error)) &&
           (!may_serve_trigger || fail_beside_stored_trigger(module_name(table), error));
}

static Session *session_for_reading(LanceTable *table, Error *error) {
    Session *latest = row_table_session(&table->table, error);
    Store *store;
    if (!latest || !table->at)
        return latest;
    if (!table->past && location_open(&table->table, &store, error) &&
        !(table->past = session_create(store, table->at)))
        fail_no_memory(error);
    return table->past;
}

// A table that has joined in order to read hears nothing of the first statement that writes to it.
static bool is_read_for_a_change(const RowTable *table, const Session *session) {
    return table->has_joined && session == table->session &&
           (table->is_written || session_has_pending_rows(session) ||
            running_writes(table->registry->db).changing);
}

bool access_open(LanceTable *table, SessionCursor *cursor, Error *error) {
    if (table->cursor_count == 0 && (!power_require(POWER_ROWS, module_name(table), error) ||
                                     !host_check_not_connecting(table->table.registry->db, error)))
        return false;
    Session *session = check_reader(table, error) ? session_for_reading(table, error) : NULL;
    if (!session ||
        (is_read_for_a_change(&table->table, session) && !session_lock(session, error)) ||
        !session_cursor_open(cursor, session, error))
        return false;
    table->cursor_count++;
    return true;
}

void access_close(LanceTable *table, SessionCursor *cursor) {
    if (--table->cursor_count == 0) {
        snapshot_release(table->matched);
        table->matched = NULL;
    }
    session_cursor_close(cursor);
}

ViewCache *access_cache(LanceTable *table, bool may_read) {
    Session *session = table->at ? table->past : table->table.session;
    Error error;
    if (may_read && !(session && session->cache) && power_is_granted(POWER_ROWS) &&
        host_check_not_connecting(table->table.registry->db, &error) &&
        check_reader(table, &error) && (session = session_for_reading(table, &error))) {
        View view;
        (void)!view_open(&view, writer_store(session->writer), session->at, table->kind, NULL,
                         &session->cache, &error);
        view_close(&view);
    }
    return session ? session->cache : NULL;
}

static bool still_fits(const Field *declared, const Field *now) {
    return now && now->message->parent_id == -1 && strcmp(now->name, declared->name) == 0 &&
           strcmp(now->logical_type, declared->logical_type) == 0 &&
           (declared->nullable || !now->nullable);
}

// Columns that were added since do no harm to a reader.
static bool find_positions(LanceTable *table, const Schema *now) {
    const Schema *declared = &table->table.columns;
    bool same = !table->has_key || declared->key_count == now->key_count;
    for (size_t i = 0; same && table->has_key && i < declared->key_count; i++)
        same = declared->key[i]->id == now->key[i]->id;
    for (size_t i = 0; same && i < declared->field_count; i++) {
        const Field *field = schema_find_by_id(now, declared->fields[i].id);
        same = still_fits(&declared->fields[i], field);
        table->positions[i] = same ? (size_t)(field - now->fields) : 0;
    }
    return same;
}

static bool check_memtable(const LanceTable *table, const BaseTable *base, Error *error) {
    MemWalIndex missing;
    return (base->wal_schema || mem_wal_require(base->snapshot, &missing, error)) &&
           (!table->table.schema ||
            schema_extends(&base->snapshot->schema, &table->table.columns) ||
            wal_schema_check_same(base->wal_schema, table->table.schema, base->snapshot->store->uri,
                                  error));
}

bool access_find_columns(LanceTable *table, const View *view, Error *error) {
    Snapshot *snapshot = view->base->snapshot;
    if (table->matched == snapshot)
        return true;
    snapshot_release(table->matched);
    table->matched = NULL;
    if (is_memtable(table) && !check_memtable(table, view->base, error))
        return false;
    if (!find_positions(table, &snapshot->schema))
        return fail_as(error, ERROR_SCHEMA_CHANGED,
                       "%s: the table's schema changed after the virtual table was opened",
                       table->table.uri);
    table->matched = snapshot_retain(snapshot);
    return true;
}
