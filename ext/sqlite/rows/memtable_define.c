#include "sqlite/host.h"
#include "sqlite/rows/memtable.h"
#include "util/arguments.h"
#include "util/limits.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FIRST_MODULE_ARGUMENT = 3
};

static bool parse_limit(const char *name, const char *text, uint64_t most, uint64_t *limit,
                        Error *error) {
    return !text || (text_to_u64(bytes_of_text(text), limit) && *limit > 0 && *limit <= most) ||
           fail(error, "%s must be a whole number from 1 to %" PRIu64 ", not '%s'", name, most,
                text);
}

static bool parse_arguments(MemtableTable *table, int count, const char *const *arguments,
                            Error *error) {
    enum {
        URI,
        SHARD,
        ROWS,
        SIZE,
        TRANSACTION,
        NAME_COUNT
    };
    static const char *const names[] = {"uri", "shard", "max_memtable_rows", "max_memtable_size",
                                        "max_transaction_size"};
    const char *given[NAME_COUNT];
    WriterOptions *options = &table->options;
    if (!arguments_parse(arguments + FIRST_MODULE_ARGUMENT, (size_t)count - FIRST_MODULE_ARGUMENT,
                         names, NAME_COUNT, 1, &table->memory, given, error))
        return false;
    table->uri = given[URI];
    if (!table->uri)
        return fail(error, "lance_memtable needs a table: USING lance_memtable('events.lance')");
    options->has_shard = given[SHARD] != NULL;
    if (options->has_shard && !shard_id_parse(bytes_of_text(given[SHARD]), &options->shard))
        return fail(error, "shard must be a hyphenated UUID, not '%s'", given[SHARD]);
    return parse_limit(names[ROWS], given[ROWS], INT64_MAX, &options->max_memtable_rows, error) &&
           parse_limit(names[SIZE], given[SIZE], LIMIT_MEMTABLE_BYTES, &options->max_memtable_size,
                       error) &&
           parse_limit(names[TRANSACTION], given[TRANSACTION], LIMIT_TRANSACTION_BYTES,
                       &options->max_transaction_size, error);
}

static bool fail_in_sqlite(sqlite3 *db, int code, const char *action, Error *error) {
    return code == SQLITE_NOMEM ? fail_no_memory(error)
                                : fail(error, "cannot %s: %s", action, sqlite3_errmsg(db));
}

static int prepare_on_columns(const MemtableTable *table, const char *format, unsigned flags,
                              sqlite3_stmt **statement) {
    char *sql = sqlite3_mprintf(format, table->database, table->name);
    int code = sql ? sqlite3_prepare_v3(table->registry->db, sql, -1, flags, statement, NULL)
                   : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

static int run_to_end(sqlite3_stmt *statement) {
    sqlite3_step(statement);
    return sqlite3_finalize(statement);
}

int memtable_exec_on_columns(const MemtableTable *table, const char *format) {
    sqlite3_stmt *statement = NULL;
    int code = prepare_on_columns(table, format, 0, &statement);
    return code == SQLITE_OK ? run_to_end(statement) : code;
}

static bool store_columns(const MemtableTable *table, Error *error) {
    sqlite3 *db = table->registry->db;
    sqlite3_int64 users_rowid = sqlite3_last_insert_rowid(db);
    sqlite3_stmt *insert = NULL;
    int code = memtable_exec_on_columns(table, "CREATE TABLE \"%w\".\"%w_" COLUMNS_SUFFIX
                                               "\"(fields BLOB NOT NULL)");
    if (code == SQLITE_OK)
        code = prepare_on_columns(table, "INSERT INTO \"%w\".\"%w_" COLUMNS_SUFFIX "\" VALUES (?)",
                                  0, &insert);
    if (code == SQLITE_OK) {
        const Buffer *signature = &table->schema->signature;
        sqlite3_bind_blob64(insert, 1, signature->data, signature->size, SQLITE_STATIC);
        code = run_to_end(insert);
    }
    sqlite3_set_last_insert_rowid(db, users_rowid);
    return code == SQLITE_OK || fail_in_sqlite(db, code, "record the table's columns", error);
}

// In a stranger's file, the name may belong to a view or a virtual table, which must not be run.
// No column is named in the look-up: SQLite 3.53 crashes on one of an unconnected virtual table.
static int select_columns(MemtableTable *table, sqlite3_stmt **select) {
    const char *name = arena_printf(&table->memory, "%s_" COLUMNS_SUFFIX, table->name);
    int code = name ? sqlite3_table_column_metadata(table->registry->db, table->database, name,
                                                    NULL, NULL, NULL, NULL, NULL, NULL)
                    : SQLITE_NOMEM;
    if (code == SQLITE_OK)
        code = prepare_on_columns(table, "SELECT fields FROM \"%w\".\"%w_" COLUMNS_SUFFIX "\"",
                                  SQLITE_PREPARE_NO_VTAB, select);
    return code == SQLITE_OK ? sqlite3_step(*select) : code;
}

// Sets `passing` for a failure, such as a lock, that the next attempt may not meet.
static bool recall_columns(MemtableTable *table, bool *passing, Error *error) {
    sqlite3 *db = table->registry->db;
    sqlite3_stmt *select = NULL;
    int code = select_columns(table, &select);
    *passing = code != SQLITE_ROW && code != SQLITE_DONE && code != SQLITE_ERROR;
    bool ok = code == SQLITE_ROW || fail_in_sqlite(db, code, "read the table's columns", error);
    if (ok) {
        Bytes signature = {sqlite3_column_blob(select, 0), 0};
        signature.size = signature.data ? (size_t)sqlite3_column_bytes(select, 0) : 0;
        ok = wal_schema_from_signature(signature, &table->schema, error);
    }
    sqlite3_finalize(select);
    return ok;
}

static bool open_writer(MemtableTable *table, Error *error) {
    if (!table->writer)
        table->writer = registry_writer(table->registry, table->uri, error);
    return table->writer != NULL;
}

static bool check_shard_option(const MemtableTable *table, const Target *target, Error *error) {
    ShardingKind kind = target->sharding.kind;
    return !table->options.has_shard || kind == SHARDING_MANUAL || kind == SHARDING_UNSHARDED ||
           fail(error, "%s: shard= is for manual sharding, and this table routes rows by value",
                table->uri);
}

// While rows are pending the writer must keep its schema, and their commit checks the table anyway.
static bool start_writer(MemtableTable *table, Error *error) {
    if (!open_writer(table, error))
        return false;
    Writer *writer = table->writer;
    return (writer->pending_rows > 0 || writer_refresh(writer, error)) &&
           check_shard_option(table, &writer->target, error) &&
           wal_schema_from_signature(buffer_bytes(&writer->target.schema->signature),
                                     &table->schema, error);
}

static bool read_columns(MemtableTable *table, Error *error) {
    Target target = {0};
    bool ok = open_writer(table, error) && target_load(table->writer->store, &target, error);
    if (ok) {
        table->schema = target.schema;
        target.schema = NULL;
    }
    target_free(&target);
    return ok;
}

// Connecting happens as soon as a file's table is mentioned, so it must not use the network.
static bool find_columns(MemtableTable *table, bool *passing, Error *error) {
    if (!store_uri_is_remote(table->uri) && read_columns(table, error))
        return true;
    return !error_ends_query(error) && recall_columns(table, passing, error);
}

static bool declare(MemtableTable *table, Error *error) {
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
    table->row = ARENA_ARRAY(&table->memory, Value, count + 2);
    int code = sql && table->row ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code == SQLITE_OK || fail_in_sqlite(db, code, "declare the table's columns", error);
}

// A table that cannot connect cannot be dropped either, so it connects and fails when used.
static bool declare_broken(MemtableTable *table, Error *error) {
    if (error_ends_query(error))
        return false;
    table->breakage = *error;
    wal_schema_free(table->schema);
    table->schema = NULL;
    return declare(table, error);
}

static bool set_up(MemtableTable *table, bool creating, int count, const char *const *arguments,
                   Error *error) {
    table->database = arena_copy(&table->memory, bytes_of_text(arguments[1]));
    table->name = arena_copy(&table->memory, bytes_of_text(arguments[2]));
    if (!table->database || !table->name)
        return fail_no_memory(error);
    bool passing = false;
    table->just_created = creating;
    bool ok = parse_arguments(table, count, arguments, error) &&
              (creating ? start_writer(table, error) : find_columns(table, &passing, error)) &&
              declare(table, error);
    return creating ? ok && store_columns(table, error)
                    : ok || (!passing && declare_broken(table, error));
}

static int make_table(Registry *registry, bool creating, int count, const char *const *arguments,
                      sqlite3_vtab **vtab, char **message) {
    MemtableTable *table = calloc(1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    table->registry = registry_retain(registry);
    sqlite3_vtab_config(registry->db, SQLITE_VTAB_DIRECTONLY);
    Error error = {0};
    if (!set_up(table, creating, count, arguments, &error)) {
        memtable_disconnect(&table->base);
        return host_fail(message, &error);
    }
    *vtab = &table->base;
    return SQLITE_OK;
}

int memtable_create(sqlite3 *db, void *registry, int count, const char *const *arguments,
                    sqlite3_vtab **vtab, char **message) {
    (void)db;
    return make_table(registry, true, count, arguments, vtab, message);
}

int memtable_connect(sqlite3 *db, void *registry, int count, const char *const *arguments,
                     sqlite3_vtab **vtab, char **message) {
    (void)db;
    return make_table(registry, false, count, arguments, vtab, message);
}

int memtable_disconnect(sqlite3_vtab *vtab) {
    MemtableTable *table = (MemtableTable *)vtab;
    if (table->registry->planned == table)
        table->registry->planned = NULL;
    if (table->registry->inserting == table)
        table->registry->inserting = NULL;
    registry_release(table->registry);
    wal_schema_free(table->schema);
    buffer_free(&table->marks);
    arena_free(&table->memory);
    sqlite3_free(vtab->zErrMsg);
    free(table);
    return SQLITE_OK;
}

// SQLite tells a dropped table nothing more, not even of a rollback, so no rows may be pending.
int memtable_destroy(sqlite3_vtab *vtab) {
    MemtableTable *table = (MemtableTable *)vtab;
    if (table->writer && table->writer->pending_rows > 0)
        return SQLITE_LOCKED;
    int code =
        memtable_exec_on_columns(table, "DROP TABLE IF EXISTS \"%w\".\"%w_" COLUMNS_SUFFIX "\"");
    if (code != SQLITE_OK)
        return code;
    if (table->writer)
        writer_rest(table->writer);
    return memtable_disconnect(vtab);
}

int memtable_rename(sqlite3_vtab *vtab, const char *name) {
    MemtableTable *table = (MemtableTable *)vtab;
    char *sql = sqlite3_mprintf("ALTER TABLE \"%w\".\"%w_" COLUMNS_SUFFIX
                                "\" RENAME TO \"%w_" COLUMNS_SUFFIX "\"",
                                table->database, table->name, name);
    int code = sql ? sqlite3_exec(table->registry->db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

int memtable_shadow_name(const char *suffix) {
    return sqlite3_stricmp(suffix, COLUMNS_SUFFIX) == 0;
}

Writer *memtable_writer(MemtableTable *table, Error *error) {
    if (table->schema)
        return open_writer(table, error) ? table->writer : NULL;
    *error = table->breakage;
    fail_within(error, "table %s must be dropped and created again", table->name);
    return NULL;
}
