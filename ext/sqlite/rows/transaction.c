// Readies a table's writer for rows, and passes it SQLite's savepoints and commits.
// Several tables, or two instances of one, may share a writer, so every callback here may be
// doubled and must be harmless the second time.
#include "sqlite/rows/transaction.h"

#include "sqlite/rows/shadow.h"

// A table that was created in this transaction gets no xBegin, and hears of a rollback to an older
// savepoint only once it has been given a savepoint itself. A statement that may abort gives it
// one.
static bool join_savepoints(RowTable *table, Error *error) {
    int code = shadow_touch(table);
    table->in_transaction = code == SQLITE_OK;
    return table->in_transaction ||
           fail(error, "cannot join the transaction: %s", sqlite3_errstr(code));
}

Writer *transaction_writer(RowTable *table, Error *error) {
    Writer *writer = table->writer;
    if (table->registry->inserting == table && writer_has_pending_rows(writer))
        return writer;
    table->registry->inserting = NULL;
    writer = row_table_writer(table, error);
    if (!writer || !row_table_check_writable(table, error) ||
        (!table->in_transaction && !join_savepoints(table, error)) ||
        !writer_begin(writer, table->schema, &table->options, error))
        return NULL;
    table->registry->inserting = table;
    return writer;
}

int transaction_begin(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    Error error;
    // Opened now, so that the savepoints that follow can take their marks.
    if (!row_table_writer(table, &error))
        return row_table_fail(table, &error);
    table->in_transaction = true;
    return SQLITE_OK;
}

// The rows become durable here, because SQLite ignores what xCommit returns.
int transaction_sync(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    Error error;
    if (!table->writer)
        return SQLITE_OK;
    table->synced_rows |= writer_has_pending_rows(table->writer);
    if (writer_commit(table->writer, &table->registry->wrote, &error))
        return SQLITE_OK;
    fail_within(&error, table->registry->wrote
                            ? "the commit failed, but its rows may have been written"
                            : "the commit failed and wrote no rows");
    return row_table_fail(table, &error);
}

static void leave_transaction(RowTable *table) {
    table->in_transaction = table->just_created = table->synced_rows = false;
    table->registry->wrote = false;
    table->marks.count = 0;
    if (table->writer)
        view_cache_end_transaction(*registry_view_cache(table->registry, table->writer));
}

int transaction_commit(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    if (table->synced_rows)
        writer_flush_after_commit(table->writer);
    leave_transaction(table);
    return SQLITE_OK;
}

int transaction_rollback(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    if (table->writer)
        writer_rollback(table->writer);
    leave_transaction(table);
    return SQLITE_OK;
}

// Levels that were skipped began before this table joined the transaction.
int transaction_savepoint(sqlite3_vtab *vtab, int level) {
    RowTable *table = (RowTable *)vtab;
    if (level < 0 || !table->writer)
        return SQLITE_OK;
    table->marks.count = size_min(table->marks.count, (size_t)level);
    while (table->marks.count <= (size_t)level)
        if (!VECTOR_APPEND(&table->marks, writer_mark(table->writer)))
            return SQLITE_NOMEM;
    return SQLITE_OK;
}

int transaction_release(sqlite3_vtab *vtab, int level) {
    RowTable *table = (RowTable *)vtab;
    table->marks.count = size_min(table->marks.count, level > 0 ? (size_t)level : 0);
    return SQLITE_OK;
}

int transaction_rollback_to(sqlite3_vtab *vtab, int level) {
    RowTable *table = (RowTable *)vtab;
    if (!table->writer || level >= (int)table->marks.count)
        return SQLITE_OK;
    writer_rollback_to(table->writer, level < 0 ? 0 : table->marks.items[level]);
    return transaction_release(vtab, level + 1);
}
