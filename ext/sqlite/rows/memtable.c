// Declares a lance_memtable table, and takes its INSERTs.
#include "sqlite/rows/memtable.h"

#include "memwal/mem_wal_index.h"
#include "sqlite/host.h"
#include "sqlite/powers.h"
#include "sqlite/rows/input.h"
#include "sqlite/rows/memtable_select.h"
#include "sqlite/rows/shadow.h"
#include "sqlite/rows/statements.h"
#include "sqlite/rows/transaction.h"

typedef struct {
    RowTable base;
    Value *row;
} MemtableTable;

static bool read_columns(RowTable *table, Error *error) {
    Snapshot *snapshot = NULL;
    MemWalIndex index;
    Writer *writer = row_table_writer(table, error);
    bool ok = writer && writer_open_snapshot(writer, &snapshot, error) &&
              mem_wal_require(snapshot, &index, error) &&
              (wal_schema_create(snapshot->manifest.message, &table->schema, error) ||
               fail_within(error, "%s", snapshot->store->uri));
    snapshot_release(snapshot);
    return ok;
}

// A table that we cannot write to can still be read, and refuses each INSERT. Where the host allows
// no rows, it has no use.
static bool check_usable(const RowTable *table, Error *error) {
    if (!writer_check(table->writer, table->schema, &(WriterOptions){0}, error))
        return !error_ends_query(error) && power_is_granted(POWER_ROWS);
    return !table->options.has_shard ||
           writer_check(table->writer, table->schema, &table->options, error);
}

// Connecting happens as soon as a file's table is mentioned, so it must not use the network.
static bool find_columns(RowTable *table, bool *passing, Error *error) {
    Bytes signature;
    if (!store_uri_needs_network(table->uri) && read_columns(table, error))
        return true;
    return !error_ends_query(error) && shadow_read(table, &signature, passing, error) &&
           wal_schema_from_signature(signature, &table->schema, error);
}

static bool check_names_differ(const RowTable *table, Error *error) {
    if (!table->schema)
        return true;
    const Field *fields = table->schema->table.fields;
    size_t count = size_min(table->schema->table.field_count,
                            (size_t)sqlite3_limit(table->registry->db, SQLITE_LIMIT_COLUMN, -1));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (sqlite3_stricmp(fields[j].name, fields[i].name) == 0)
                return fail(error,
                            "%s: the columns '%s' and '%s' differ only in case, which SQLite "
                            "ignores; rename one of them",
                            table->uri, fields[j].name, fields[i].name);
    return true;
}

static bool declare(MemtableTable *memtable, Error *error) {
    RowTable *table = &memtable->base;
    sqlite3 *db = table->registry->db;
    size_t count = table->schema ? table->schema->table.field_count : 0;
    sqlite3_str *builder = sqlite3_str_new(db);
    sqlite3_str_appendall(builder, count ? "CREATE TABLE x(" : "CREATE TABLE x(unavailable, ");
    for (size_t i = 0; i < count; i++) {
        const Field *field = &table->schema->table.fields[i];
        sqlite3_str_appendf(builder, "\"%w\" %s%s, ", field->name, value_declared_type(field),
                            field->nullable ? "" : " NOT NULL");
    }
    sqlite3_str_appendall(builder,
                          SHARD_ID_COLUMN " TEXT HIDDEN, " TOMBSTONE_COLUMN " INTEGER HIDDEN)");
    char *sql = sqlite3_str_finish(builder);
    memtable->row = ARENA_ARRAY(&table->memory, Value, count + 2);
    int code = sql && memtable->row ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code == SQLITE_OK || (check_names_differ(table, error) &&
                                 sql_fail_in_call(db, code, "declare the table's columns", error));
}

// A table that cannot connect cannot be dropped either, so it connects and fails when used.
static bool declare_broken(MemtableTable *memtable, Error *error) {
    if (error_ends_query(error))
        return false;
    memtable->base.breakage = *error;
    wal_schema_free(memtable->base.schema);
    memtable->base.schema = NULL;
    return declare(memtable, error);
}

static bool set_up(MemtableTable *memtable, int count, const char *const *arguments, Error *error) {
    static const char *const names[] = {ROW_TABLE_ARGUMENTS};
    const char *given[COUNT_OF(names)];
    RowTable *table = &memtable->base;
    bool passing = false;
    bool parsed = row_table_parse(table, count, arguments, names, COUNT_OF(names), given, error);
    if (table->just_created)
        return parsed && read_columns(table, error) && check_usable(table, error) &&
               declare(memtable, error) &&
               shadow_create(table, buffer_bytes(&table->schema->signature), error);
    return (parsed && find_columns(table, &passing, error) && declare(memtable, error)) ||
           (!passing && declare_broken(memtable, error));
}

static int disconnect(sqlite3_vtab *vtab) {
    row_table_free((RowTable *)vtab);
    free(vtab);
    return SQLITE_OK;
}

static int make_table(Registry *registry, bool creating, int count, const char *const *arguments,
                      sqlite3_vtab **vtab, char **message) {
    MemtableTable *memtable = calloc(1, sizeof *memtable);
    if (!memtable)
        return SQLITE_NOMEM;
    RowTable *table = &memtable->base;
    sqlite3_vtab_config(registry->db, SQLITE_VTAB_DIRECTONLY);
    Error error = {0};
    if (!row_table_init(table, registry, creating, arguments, &error) ||
        !set_up(memtable, count, arguments, &error)) {
        row_table_advise(table, &error);
        disconnect(&table->base);
        return host_fail(message, &error);
    }
    *vtab = &table->base;
    return SQLITE_OK;
}

static int create_table(sqlite3 *db, void *registry, int count, const char *const *arguments,
                        sqlite3_vtab **vtab, char **message) {
    (void)db;
    return make_table(registry, true, count, arguments, vtab, message);
}

static int connect_table(sqlite3 *db, void *registry, int count, const char *const *arguments,
                         sqlite3_vtab **vtab, char **message) {
    (void)db;
    return make_table(registry, false, count, arguments, vtab, message);
}

static int destroy(sqlite3_vtab *vtab) {
    int code = shadow_drop((RowTable *)vtab);
    return code == SQLITE_OK ? disconnect(vtab) : code;
}

static bool check_statement(const RowTable *table, int count, sqlite3_value **values,
                            Error *error) {
    if (count == 1 || sqlite3_value_type(values[0]) != SQLITE_NULL)
        return memtable_fail_for_change(table, error);
    if (sqlite3_vtab_on_conflict(table->registry->db) == SQLITE_IGNORE)
        return fail(error, "INSERT OR IGNORE cannot be honoured: the key may be in rows that are "
                           "already flushed. A plain INSERT replaces the row of its key");
    return sqlite3_value_type(values[1]) == SQLITE_NULL ||
           fail(error, "a Lance table has no rowid to set");
}

static int update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    MemtableTable *memtable = (MemtableTable *)vtab;
    RowTable *table = &memtable->base;
    Error error;
    *rowid = sqlite3_last_insert_rowid(table->registry->db); // which it must not disturb
    bool ok = check_statement(table, count, values, &error) &&
              input_insert(table, values + 2, (size_t)count - 2, memtable->row, &error);
    return ok ? SQLITE_OK : row_table_fail(table, &error);
}

static int begin(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    RunningWrites writes = running_writes(table->registry->db);
    if (!table->schema || !writes.changing || writes.inserting)
        return transaction_begin(vtab);
    Error error;
    memtable_fail_for_change(table, &error);
    return row_table_fail(table, &error);
}

const sqlite3_module memtable_module = {
    .iVersion = 3,
    .xCreate = create_table,
    .xConnect = connect_table,
    .xDisconnect = disconnect,
    .xDestroy = destroy,
    .xRename = shadow_rename,
    .xShadowName = shadow_is_name,
    .xBestIndex = memtable_best_index,
    .xOpen = memtable_open,
    .xClose = memtable_close,
    .xFilter = memtable_filter,
    .xNext = memtable_next,
    .xEof = memtable_eof,
    .xColumn = memtable_column,
    .xRowid = memtable_rowid,
    .xUpdate = update,
    .xBegin = begin,
    .xSync = transaction_sync,
    .xCommit = transaction_commit,
    .xRollback = transaction_rollback,
    .xSavepoint = transaction_savepoint,
    .xRelease = transaction_release,
    .xRollbackTo = transaction_rollback_to,
};
