// The name, the arguments and the writer of a RowTable.
#include "sqlite/rows/table.h"

#include "sqlite/advice.h"
#include "sqlite/host.h"
#include "util/arguments.h"
#include "util/limits.h"
#include "util/text.h"

#include <inttypes.h>

// What SQLite gives to xCreate and xConnect.
enum {
    DATABASE_ARGUMENT = 1,
    NAME_ARGUMENT,
    FIRST_MODULE_ARGUMENT
};

// In the order of ROW_TABLE_ARGUMENTS.
enum {
    URI,
    SHARD,
    MEMTABLE_ROWS,
    MEMTABLE_SIZE,
    TRANSACTION_SIZE,
    SYNC
};

bool row_table_init(RowTable *table, Registry *registry, bool creating,
                    const char *const *arguments, Error *error) {
    table->registry = registry_retain(registry);
    table->just_created = creating;
    table->database = arena_copy(&table->memory, bytes_of_text(arguments[DATABASE_ARGUMENT]));
    table->name = arena_copy(&table->memory, bytes_of_text(arguments[NAME_ARGUMENT]));
    return (table->database && table->name) || fail_no_memory(error);
}

static bool parse_limit(const char *name, const char *text, uint64_t most, uint64_t *limit,
                        Error *error) {
    return !text || (text_to_u64(bytes_of_text(text), limit) && *limit > 0 && *limit <= most) ||
           fail(error, "%s must be a whole number from 1 to %" PRIu64 ", not '%s'", name, most,
                text);
}

static bool parse_sync(const char *text, WriterOptions *options, Error *error) {
    options->skip_sync = text && sqlite3_stricmp(text, "off") == 0;
    return !text || options->skip_sync || sqlite3_stricmp(text, "on") == 0 ||
           fail(error, "sync must be 'on' or 'off', not '%s'", text);
}

bool row_table_parse(RowTable *table, int count, const char *const *arguments,
                     const char *const *names, size_t name_count, const char **given,
                     Error *error) {
    WriterOptions *options = &table->options;
    if (!arguments_parse(arguments + FIRST_MODULE_ARGUMENT, (size_t)count - FIRST_MODULE_ARGUMENT,
                         names, name_count, 1, &table->memory, given, error))
        return false;
    table->uri = given[URI];
    if (!table->uri)
        return fail(error, "%s needs a table: USING %s('events.lance')", arguments[0],
                    arguments[0]);
    options->has_shard = given[SHARD] != NULL;
    if (options->has_shard && !shard_id_parse(bytes_of_text(given[SHARD]), &options->shard))
        return fail(error, "shard must be a hyphenated UUID, not '%s'", given[SHARD]);
    return parse_limit(names[MEMTABLE_ROWS], given[MEMTABLE_ROWS], INT64_MAX,
                       &options->max_memtable_rows, error) &&
           parse_limit(names[MEMTABLE_SIZE], given[MEMTABLE_SIZE], LIMIT_MEMTABLE_BYTES,
                       &options->max_memtable_size, error) &&
           parse_limit(names[TRANSACTION_SIZE], given[TRANSACTION_SIZE], LIMIT_TRANSACTION_BYTES,
                       &options->max_transaction_size, error) &&
           parse_sync(given[SYNC], options, error);
}

void row_table_free(RowTable *table) {
    if (table->registry->planned == table)
        table->registry->planned = NULL;
    if (table->registry->inserting == table)
        table->registry->inserting = NULL;
    registry_release(table->registry);
    wal_schema_free(table->schema);
    VECTOR_FREE(&table->marks);
    arena_free(&table->memory);
    sqlite3_free(table->base.zErrMsg);
}

Writer *row_table_writer(RowTable *table, Error *error) {
    if (table->breakage.kind != ERROR_NONE) {
        *error = table->breakage;
        fail_within(error, "table %s must be dropped and created again", table->name);
        return NULL;
    }
    if (!table->writer)
        table->writer = registry_writer(table->registry, table->uri, error);
    return table->writer;
}

bool row_table_check_writable(const RowTable *table, Error *error) {
    // SQLite itself would let a temp. table write on a read-only connection.
    sqlite3 *db = table->registry->db;
    return (sqlite3_db_readonly(db, "main") != 1 &&
            sqlite3_db_readonly(db, table->database) != 1) ||
           fail(error, "the database is read-only, so nothing is written to %s", table->uri);
}

// No column is named in the look-up: SQLite 3.53 crashes on one of an unconnected virtual table.
int sql_find_table(sqlite3 *db, const char *database, const char *name) {
    return sqlite3_table_column_metadata(db, database, name, NULL, NULL, NULL, NULL, NULL, NULL);
}

bool sql_fail_in_call(sqlite3 *db, int code, const char *action, Error *error) {
    return code == SQLITE_NOMEM ? fail_no_memory(error)
                                : fail(error, "cannot %s: %s", action, sqlite3_errmsg(db));
}

void row_table_advise(const RowTable *table, Error *error) {
    advice_add(error, table->name);
}

int row_table_fail(RowTable *table, Error *error) {
    row_table_advise(table, error);
    return host_fail_table(&table->base, error);
}
