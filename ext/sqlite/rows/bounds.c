// A table that reads inside BEGIN joins the transaction by a statement that changes nothing, where
// the write lock which that takes can hinder nobody.
//
// Elsewhere it leaves a mark: a write transaction on the temp database, which nobody else shares
// and which ends with the user's. A COMMIT shows in that database's count of commits, and a
// ROLLBACK in its state. The one thing that hides a ROLLBACK is a next transaction that writes to
// temp, as BEGIN IMMEDIATE does, before it comes to us. The old reads then stay guarded, which is
// safe.
#include "sqlite/rows/bounds.h"

static TransactionMark read_mark(sqlite3 *db) {
    TransactionMark mark = {true, sqlite3_txn_state(db, "temp")};
    sqlite3_file_control(db, "temp", SQLITE_FCNTL_DATA_VERSION, &mark.version);
    return mark;
}

// Under query_only, reading is all that can be done, and that too lasts to the transaction's end.
static int set_mark(Registry *registry) {
    int code = sqlite3_exec(registry->db, "PRAGMA temp.incremental_vacuum(1)", NULL, NULL, NULL);
    if (code == SQLITE_READONLY)
        code = sqlite3_exec(registry->db, "PRAGMA temp.schema_version", NULL, NULL, NULL);
    registry->mark = read_mark(registry->db);
    return code;
}

void bounds_forget_ended(Registry *registry) {
    if (!registry->mark.is_set || registry->joined_count > 0)
        return;
    TransactionMark now = read_mark(registry->db);
    if (!sqlite3_get_autocommit(registry->db) && now.state >= registry->mark.state &&
        now.version == registry->mark.version)
        return;
    registry->mark.is_set = false;
    for (size_t i = 0; i < registry->tables.count; i++)
        session_end_transaction(registry->tables.items[i].session);
    registry_tidy(registry);
}

static int join_by_statement(RowTable *table) {
    sqlite3 *db = table->registry->db;
    const char *file = sqlite3_db_filename(db, table->database);
    if (file && file[0] && sqlite3_txn_state(db, table->database) != SQLITE_TXN_WRITE)
        return SQLITE_OK;
    char *sql = sqlite3_mprintf("DELETE FROM \"%w\".\"%w\" WHERE 0", table->database, table->name);
    int code = sql ? sqlite3_exec(db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    table->is_written = false;
    return code;
}

// Any other failure, such as an authorizer's refusal, leaves reads guarded for longer.
static bool check_code(int code, Error *error) {
    if (code == SQLITE_INTERRUPT)
        return fail_as(error, ERROR_INTERRUPTED, "interrupted");
    return code != SQLITE_NOMEM || fail_no_memory(error);
}

bool bounds_before_read(Registry *registry, RowTable *writable, bool *guards, Error *error) {
    bounds_forget_ended(registry);
    *guards = registry->joined_count > 0 || registry->mark.is_set;
    if (*guards || sqlite3_get_autocommit(registry->db) ||
        sqlite3_db_readonly(registry->db, "main") == 1)
        return true;
    *guards = true;
    return (!writable || check_code(join_by_statement(writable), error)) &&
           (registry->joined_count > 0 || check_code(set_mark(registry), error));
}

void bounds_join(RowTable *table) {
    bounds_forget_ended(table->registry);
    table->registry->joined_count += !table->has_joined;
    table->has_joined = true;
}

void bounds_leave(RowTable *table) {
    Registry *registry = table->registry;
    registry->joined_count -= table->has_joined;
    table->has_joined = registry->mark.is_set = registry->wrote = false;
    for (size_t i = 0; i < registry->tables.count; i++)
        session_end_transaction(registry->tables.items[i].session);
    registry_tidy(registry);
}

void bounds_abandon(RowTable *table) {
    Registry *registry = table->registry;
    if (table->has_joined && registry->joined_count == 1)
        (void)set_mark(registry);
}
