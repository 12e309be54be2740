// Several tables, or two instances of one, may share a writer, so every callback here may be
// doubled and must be harmless the second time.
#include "sqlite/host.h"
#include "sqlite/rows/memtable.h"
#include "sqlite/rows/statements.h"

bool memtable_check_writable(const MemtableTable *table, Error *error) {
    // SQLite itself would let a temp. table write on a read-only connection.
    sqlite3 *db = table->registry->db;
    return (sqlite3_db_readonly(db, "main") != 1 &&
            sqlite3_db_readonly(db, table->database) != 1) ||
           fail(error, "the database is read-only, so nothing is written to %s", table->uri);
}

bool memtable_fail_for_change(const MemtableTable *table, Error *error) {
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

void memtable_name_in_advice(const MemtableTable *table, Error *error) {
    sqlite3_str *builder = sqlite3_str_new(NULL);
    const char *rest = error->message;
    for (const char *at; (at = strstr(rest, TABLE_PLACEHOLDER));
         rest = at + strlen(TABLE_PLACEHOLDER))
        sqlite3_str_appendf(builder, "%.*s%Q", (int)(at - rest), rest, table->name);
    sqlite3_str_appendall(builder, rest);
    char *message = sqlite3_str_finish(builder);
    if (message)
        fail_as(error, error->kind, "%s", message);
    sqlite3_free(message);
}

static int fail_write(MemtableTable *table, Error *error) {
    memtable_name_in_advice(table, error);
    return host_fail_table(&table->base, error);
}

static bool read_value(sqlite3_value *source, Value *value) {
    switch (sqlite3_value_type(source)) {
    case SQLITE_INTEGER:
        *value = (Value){.kind = VALUE_INTEGER, .integer = sqlite3_value_int64(source)};
        return true;
    case SQLITE_FLOAT:
        *value = (Value){.kind = VALUE_REAL, .real = sqlite3_value_double(source)};
        return true;
    case SQLITE_TEXT:
        *value = (Value){.kind = VALUE_TEXT, .bytes.data = sqlite3_value_text(source)};
        break;
    case SQLITE_BLOB:
        // Asked first, since a zeroblob that cannot be expanded turns into NULL.
        *value = (Value){.kind = VALUE_BLOB, .bytes.size = (size_t)sqlite3_value_bytes(source)};
        value->bytes.data = sqlite3_value_blob(source);
        return value->bytes.data || value->bytes.size == 0;
    default:
        *value = (Value){.kind = VALUE_NULL};
        return true;
    }
    value->bytes.size = (size_t)sqlite3_value_bytes(source);
    return value->bytes.data != NULL;
}

// A table that was created in this transaction gets no xBegin, and hears of a rollback to an older
// savepoint only once it has been given a savepoint itself. A statement that may abort gives it
// one.
static bool join_savepoints(MemtableTable *table, Error *error) {
    int code = memtable_exec_on_columns(table, "UPDATE \"%w\".\"%w_" COLUMNS_SUFFIX
                                               "\" SET fields = NULL WHERE length(fields) < 0");
    table->in_transaction = code == SQLITE_OK;
    return table->in_transaction ||
           fail(error, "cannot join the transaction: %s", sqlite3_errstr(code));
}

static bool check_statement(const MemtableTable *table, int count, sqlite3_value **values,
                            Error *error) {
    if (count == 1 || sqlite3_value_type(values[0]) != SQLITE_NULL)
        return memtable_fail_for_change(table, error);
    if (sqlite3_vtab_on_conflict(table->registry->db) == SQLITE_IGNORE)
        return fail(error, "INSERT OR IGNORE cannot be honoured: the key may be in rows that are "
                           "already flushed. A plain INSERT replaces the row of its key");
    return sqlite3_value_type(values[1]) == SQLITE_NULL ||
           fail(error, "a Lance table has no rowid to set");
}

static bool insert(MemtableTable *table, int count, sqlite3_value **values, Error *error) {
    Writer *writer = memtable_writer(table, error);
    if (!writer || !check_statement(table, count, values, error))
        return false;
    if (writer->pending_rows == 0 || table->registry->inserting != table) {
        if (!memtable_check_writable(table, error) ||
            (!table->in_transaction && !join_savepoints(table, error)) ||
            !writer_begin(writer, table->schema, &table->options, error))
            return false;
        table->registry->inserting = table;
    }
    for (int i = 2; i < count; i++)
        if (!read_value(values[i], &table->row[i - 2]))
            return fail_no_memory(error);
    return writer_insert(writer, table->row, error);
}

int memtable_update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    MemtableTable *table = (MemtableTable *)vtab;
    Error error;
    *rowid = sqlite3_last_insert_rowid(table->registry->db); // which it must not disturb
    return insert(table, count, values, &error) ? SQLITE_OK : fail_write(table, &error);
}

int memtable_begin(sqlite3_vtab *vtab) {
    MemtableTable *table = (MemtableTable *)vtab;
    RunningWrites writes = running_writes(table->registry->db);
    Error error;
    // Opened now, so that the savepoints that follow can take their marks.
    if (!memtable_writer(table, &error) ||
        (writes.changing && !writes.inserting && !memtable_fail_for_change(table, &error)))
        return host_fail_table(vtab, &error);
    table->in_transaction = true;
    return SQLITE_OK;
}

// The rows become durable here, because SQLite ignores what xCommit returns.
int memtable_sync(sqlite3_vtab *vtab) {
    MemtableTable *table = (MemtableTable *)vtab;
    Error error;
    if (!table->writer)
        return SQLITE_OK;
    table->synced_rows |= table->writer->pending_rows > 0;
    if (writer_commit(table->writer, &table->registry->wrote, &error))
        return SQLITE_OK;
    fail_within(&error, table->registry->wrote
                            ? "the commit failed, but its rows may have been written"
                            : "the commit failed and wrote no rows");
    return fail_write(table, &error);
}

static void leave_transaction(MemtableTable *table) {
    table->in_transaction = table->just_created = table->synced_rows = false;
    table->registry->wrote = false;
    buffer_truncate(&table->marks, 0);
}

int memtable_commit(sqlite3_vtab *vtab) {
    MemtableTable *table = (MemtableTable *)vtab;
    if (table->synced_rows)
        writer_flush_after_commit(table->writer);
    leave_transaction(table);
    return SQLITE_OK;
}

int memtable_rollback(sqlite3_vtab *vtab) {
    MemtableTable *table = (MemtableTable *)vtab;
    if (table->writer)
        writer_rollback(table->writer, 0);
    leave_transaction(table);
    return SQLITE_OK;
}

// Levels that were skipped began before this table joined the transaction.
int memtable_savepoint(sqlite3_vtab *vtab, int level) {
    MemtableTable *table = (MemtableTable *)vtab;
    if (level < 0 || !table->writer)
        return SQLITE_OK;
    buffer_truncate(&table->marks, (size_t)level * sizeof(uint64_t));
    while (!table->marks.failed && BUFFER_COUNT(&table->marks, uint64_t) <= (size_t)level)
        buffer_append_u64(&table->marks, writer_mark(table->writer));
    return table->marks.failed ? SQLITE_NOMEM : SQLITE_OK;
}

int memtable_release(sqlite3_vtab *vtab, int level) {
    buffer_truncate(&((MemtableTable *)vtab)->marks,
                    level > 0 ? (size_t)level * sizeof(uint64_t) : 0);
    return SQLITE_OK;
}

int memtable_rollback_to(sqlite3_vtab *vtab, int level) {
    MemtableTable *table = (MemtableTable *)vtab;
    if (!table->writer || level >= (int)BUFFER_COUNT(&table->marks, uint64_t))
        return SQLITE_OK;
    writer_rollback(table->writer, level < 0 ? 0 : BUFFER_ITEMS(&table->marks, uint64_t)[level]);
    return memtable_release(vtab, level + 1);
}
