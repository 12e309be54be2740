// Hands the values of xUpdate to the session.
#include "sqlite/rows/module/update.h"

#include "memwal/session/changes.h"
#include "memwal/session/rising.h"
#include "sqlite/powers.h"
#include "sqlite/rows/input.h"
#include "sqlite/rows/module/added.h"
#include "sqlite/rows/module/unset.h"
#include "sqlite/rows/statements.h"
#include "sqlite/rows/transaction.h"

// Says what to do instead of UPDATE and DELETE on a lance_memtable, and is false.
static bool refuse_change(const LanceTable *table, Error *error) {
    const char *name = table->table.name;
    Buffer key = {0};
    for (size_t i = 0; i < table->table.columns.key_count; i++)
        buffer_printf(&key, "%s%s", i ? ", " : "", table->table.columns.key[i]->name);
    const char *names = key.size ? buffer_text(&key) : NULL;
    fail(error,
         "UPDATE and DELETE would miss the rows that are already flushed. To replace a row, INSERT "
         "INTO %s the whole row again; to delete one, INSERT INTO %s(%s, _tombstone) VALUES (..., "
         "1)",
         name, name, names ? names : "key");
    buffer_free(&key);
    return false;
}

bool memtable_check_scan(const LanceTable *table, Error *error) {
    return !table->table.has_joined || !running_writes(table->table.registry->db).changing ||
           refuse_change(table, error);
}

static bool check_writable(LanceTable *table, Error *error) {
    if ((!is_memtable(table) && !power_require(POWER_ROWS, "lance", error)) ||
        !row_table_session(&table->table, error))
        return false;
    return transaction_check_writable(&table->table, !is_memtable(table), error);
}

bool lance_check_statement(LanceTable *table, Error *error) {
    if (!check_writable(table, error))
        return false;
    RunningWrites writes = {0};
    if (is_memtable(table))
        writes = running_writes(table->table.registry->db);
    return !writes.changing || writes.inserting || refuse_change(table, error);
}

static Session *begin_row(LanceTable *table, Error *error) {
    if (transaction_has_taken_up(&table->table))
        return table->table.session;
    return check_writable(table, error)
               ? transaction_session(&table->table, !is_memtable(table), error)
               : NULL;
}

// Whether it gives the hidden column `first`, or a later one.
static bool sets_hidden(const LanceTable *table, sqlite3_value **sources, size_t first) {
    for (size_t i = first; i < hidden_count(table); i++)
        if (sqlite3_value_type(sources[table->table.columns.field_count + i]) != SQLITE_NULL)
            return true;
    return false;
}

// NULL unless the row may go straight into the writer's columns, as far as its key allows.
static Column *open_plain(const LanceTable *table, sqlite3_value **sources) {
    const Session *session = table->table.session;
    return table->table.registry->inserting == &table->table && !session->draft &&
                   !(table->has_key && session->has_unguarded_cursor) &&
                   !added_column_count(&table->table) && !sets_hidden(table, sources, 0)
               ? writer_open_plain(session->writer)
               : NULL;
}

static bool read_integer_key(const Schema *schema, sqlite3_value **sources, int64_t *key) {
    sqlite3_value *source = key_is_one_integer(schema) ? sources[key_position(schema, 0)] : NULL;
    if (!source || sqlite3_value_type(source) != SQLITE_INTEGER)
        return false;
    *key = sqlite3_value_int64(source);
    return true;
}

static bool insert(LanceTable *table, sqlite3_value **sources, int on_conflict, Error *error) {
    size_t count = table->table.columns.field_count;
    bool replaces = on_conflict == SQLITE_REPLACE || is_memtable(table);
    if (is_memtable(table) && on_conflict == SQLITE_IGNORE)
        return fail(error, "INSERT OR IGNORE cannot be honoured: the key may be in rows that are "
                           "already flushed. A plain INSERT replaces the row of its key");
    Column *columns = open_plain(table, sources);
    Session *session = table->table.session;
    if (columns && (replaces || !table->has_key))
        return input_insert_plain(session->writer, columns, sources, count, error);
    int64_t key;
    bool may_rise = columns && read_integer_key(&table->table.columns, sources, &key);
    if (may_rise && rising_takes(session, key))
        return rising_add(session, key, error) &&
               input_insert_plain(session->writer, columns, sources, count, error) &&
               rising_follow(session);
    if (sets_hidden(table, sources, HIDDEN_SOURCE))
        return fail(error, "_source and _generation say where a row lies, and cannot be set");
    session = begin_row(table, error);
    return session && input_read_row(sources, count + ROW_HIDDEN_COUNT, table->values, error) &&
           added_columns_fill(table, error) &&
           changes_insert(session, table->values, replaces, error) &&
           (!may_rise || rising_count_look_up(session, key, error));
}

// `sources` is NULL for a DELETE.
static bool change(LanceTable *table, int64_t rowid, sqlite3_value **sources, int on_conflict,
                   Error *error) {
    if (is_memtable(table))
        return refuse_change(table, error);
    Session *session = begin_row(table, error);
    if (!session)
        return false;
    if (!table->has_key && !session->draft)
        return fail(error, "%s has no primary key, which UPDATE and DELETE need with MemWAL",
                    table->table.uri);
    if (!sources)
        return changes_delete(session, rowid, error);
    KeptValues old;
    return input_read_row(sources, table->table.columns.field_count + ROW_HIDDEN_COUNT,
                          table->values, error) &&
           changes_find_values(session, rowid, &old, error) &&
           unset_find_columns(table, sources, old, error) && added_columns_fill(table, error) &&
           changes_update(session, rowid, table->values, table->kept, on_conflict == SQLITE_REPLACE,
                          error);
}

static bool apply(LanceTable *table, int count, sqlite3_value **values, int on_conflict,
                  Error *error) {
    if (count == 1)
        return change(table, sqlite3_value_int64(values[0]), NULL, on_conflict, error);
    bool inserts = sqlite3_value_type(values[0]) == SQLITE_NULL;
    if (inserts ? sqlite3_value_type(values[1]) != SQLITE_NULL
                : sqlite3_value_int64(values[1]) != sqlite3_value_int64(values[0]))
        return fail(error, "a Lance table has no rowid to set");
    return inserts ? insert(table, values + 2, on_conflict, error)
                   : change(table, sqlite3_value_int64(values[0]), values + 2, on_conflict, error);
}

int lance_update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    LanceTable *table = (LanceTable *)vtab;
    sqlite3 *db = table->table.registry->db;
    int on_conflict = sqlite3_vtab_on_conflict(db);
    Error error;
    *rowid = sqlite3_last_insert_rowid(db); // which it must not disturb
    if (apply(table, count, values, on_conflict, &error))
        return SQLITE_OK;
    // SQLite would show the message of a row that it ignores with the next error.
    bool is_ignored = on_conflict == SQLITE_IGNORE &&
                      (error.kind == ERROR_KEY_TAKEN || error.kind == ERROR_NULL_REFUSED);
    return is_ignored ? SQLITE_CONSTRAINT : row_table_fail(&table->table, &error);
}
