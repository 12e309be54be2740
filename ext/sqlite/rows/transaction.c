// Readies a table's session for rows, and passes it SQLite's savepoints and commits.
// Several tables, or two instances of one, may share a session, so every callback here may be
// doubled and must be harmless the second time.
#include "sqlite/rows/transaction.h"

#include "memwal/session/changes.h"
#include "memwal/session/ordinary.h"
#include "sqlite/powers.h"
#include "sqlite/rows/bounds.h"
#include "sqlite/rows/locks.h"
#include "sqlite/rows/shadow.h"

// A table that was created in this transaction gets no xBegin, and hears of a rollback to an older
// savepoint only once it has been given a savepoint itself. A statement that may abort gives it
// one.
static bool join_savepoints(RowTable *table, Error *error) {
    int code = shadow_touch(table);
    table->has_savepoints = code == SQLITE_OK;
    return table->has_savepoints ||
           fail(error, "cannot join the transaction: %s", sqlite3_errstr(code));
}

static bool refuse_columns(const RowTable *table, Error *error) {
    *error = table->unwritable;
    return fail_within(error, "%s", table->uri);
}

bool transaction_check_writable(RowTable *table, bool may_commit, Error *error) {
    if (table->schema)
        return true;
    if (!table->takes_writes || !may_commit)
        return refuse_columns(table, error);
    const Reading *reading = session_read(table->session, VIEW_BASE, NULL, error);
    bool ok = reading && (!reading->view.base->snapshot->mem_wal || refuse_columns(table, error));
    session_rest(table->session);
    return ok;
}

static bool check_may_commit(const RowTable *table, Snapshot *snapshot, Error *error) {
    return power_require(POWER_COMMIT, "a change to a table without MemWAL", error) &&
           commit_check_catalog(snapshot->store, table->no_catalog, error);
}

// Columns that were added since the table was declared do not stop it; see module/added.h.
static bool adopt_schema(RowTable *table, Error *error) {
    const Snapshot *latest = writer_snapshot(table->session->writer);
    WalSchema *wider;
    if ((error->kind != ERROR_SCHEMA_CHANGED && error->kind != ERROR_CONFLICT) || !latest ||
        !schema_extends(&latest->schema, &table->columns) ||
        !wal_schema_create(latest->manifest.message, &wider, error))
        return false;
    wal_schema_free(table->schema);
    table->schema = wider;
    return true;
}

static bool begin_wal(RowTable *table, Error *error) {
    Writer *writer = table->session->writer;
    if (!table->schema)
        return refuse_columns(table, error);
    return writer_begin(writer, table->schema, &table->options, error) ||
           (adopt_schema(table, error) &&
            writer_begin(writer, table->schema, &table->options, error));
}

// Whichever kind the table was when it was last read is tried first, which spares a look at it.
static bool begin_writing(RowTable *table, bool may_commit, Error *error) {
    Session *session = table->session;
    if (!may_commit && session->draft)
        return fail(error, "%s: MemWAL was turned on during the transaction", table->uri);
    if (writer_has_pending_rows(session->writer))
        return begin_wal(table, error);
    if (table->schema && !session->draft && !(may_commit && session->seems_ordinary)) {
        if (begin_wal(table, error))
            return true;
        if (error->kind != ERROR_NO_MEM_WAL || !may_commit)
            return false;
    }
    Reading *reading =
        session_lock(session, error) ? session_read(session, VIEW_MERGED, NULL, error) : NULL;
    if (!reading)
        return false;
    Snapshot *snapshot = reading->view.base->snapshot;
    if (snapshot->mem_wal)
        return begin_wal(table, error);
    return check_may_commit(table, snapshot, error) &&
           ordinary_begin(session, reading, &table->columns, &table->options, error);
}

Session *transaction_session(RowTable *table, bool may_commit, Error *error) {
    table->registry->inserting = NULL;
    Session *session = row_table_session(table, error);
    if (!session || !row_table_check_writable(table, error) ||
        (!table->has_savepoints && !join_savepoints(table, error)) ||
        !begin_writing(table, may_commit, error))
        return NULL;
    // A mark that was taken behind a twin's rows may lie beyond where a rollback has left us.
    for (size_t i = 0; i < table->marks.count; i++)
        table->marks.items[i] = size_min(table->marks.items[i], session_mark(session));
    table->registry->inserting = table;
    return session;
}

int transaction_begin(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    Error error;
    // Opened now, so that the savepoints that follow can take their marks.
    if (!row_table_session(table, &error))
        return row_table_fail(table, &error);
    bounds_join(table);
    table->has_savepoints = table->is_written = true;
    return SQLITE_OK;
}

// What would stop another table must stop the transaction before its first row is written.
static bool check_other_tables(const RowTable *table, Error *error) {
    const Registry *registry = table->registry;
    for (size_t i = 0; !registry->wrote && i < registry->tables.count; i++) {
        Session *other = registry->tables.items[i].session;
        if (other != table->session && !session_check_commit(other, error))
            return false;
    }
    return true;
}

static bool lock_tables(const Registry *registry, Error *error) {
    for (size_t i = 0; !registry->wrote && i < registry->tables.count; i++)
        if (!session_lock_for_commit(registry->tables.items[i].session, error))
            return false;
    return true;
}

// The rows become durable here, because SQLite ignores what xCommit returns.
int transaction_sync(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    Error error;
    if (!table->session)
        return SQLITE_OK;
    bool writes = session_has_pending_rows(table->session);
    if (writes && !lock_tables(table->registry, &error))
        return row_table_fail(table, &error);
    int code = writes ? locks_take_for_commit(table->registry->db) : SQLITE_OK;
    if (code != SQLITE_OK) {
        sqlite3_free(vtab->zErrMsg);
        vtab->zErrMsg = sqlite3_mprintf("%s", sqlite3_errstr(code));
        return code;
    }
    table->synced_rows |= writes && !table->session->draft;
    if ((!writes || check_other_tables(table, &error)) &&
        session_commit(table->session, &table->registry->wrote, &error))
        return SQLITE_OK;
    fail_within(&error, table->registry->wrote
                            ? "the commit failed, but its rows may have been written"
                            : "the commit failed and wrote no rows");
    return row_table_fail(table, &error);
}

int transaction_rollback(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    table->has_savepoints = table->is_written = table->synced_rows = false;
    table->marks.count = 0;
    bounds_leave(table);
    return SQLITE_OK;
}

// Nothing is pending by now, so what is left to do is what a rollback does.
int transaction_commit(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    if (table->synced_rows)
        writer_flush_after_commit(table->session->writer);
    return transaction_rollback(vtab);
}

// Levels that were skipped began before this table joined the transaction.
int transaction_savepoint(sqlite3_vtab *vtab, int level) {
    RowTable *table = (RowTable *)vtab;
    if (level < 0 || !table->session)
        return SQLITE_OK;
    changes_end_statement(table->session, (size_t)level);
    table->marks.count = size_min(table->marks.count, (size_t)level);
    while (table->marks.count <= (size_t)level)
        if (!VECTOR_APPEND(&table->marks, session_mark(table->session)))
            return SQLITE_NOMEM;
    return SQLITE_OK;
}

int transaction_release(sqlite3_vtab *vtab, int level) {
    RowTable *table = (RowTable *)vtab;
    size_t depth = level > 0 ? (size_t)level : 0;
    if (table->session)
        changes_release(table->session, depth);
    table->marks.count = size_min(table->marks.count, depth);
    return SQLITE_OK;
}

int transaction_rollback_to(sqlite3_vtab *vtab, int level) {
    RowTable *table = (RowTable *)vtab;
    if (!table->session || level >= (int)table->marks.count)
        return SQLITE_OK;
    session_rollback_to(table->session, level < 0 ? 0 : table->marks.items[level],
                        level < 0 ? 0 : (size_t)level);
    return transaction_release(vtab, level + 1);
}
