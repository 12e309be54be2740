// What the lance and lance_memtable modules share: a virtual table that can write to a Lance table.
#pragma once

#include "sqlite/rows/registry.h"

// A module that needs more embeds this as its first member.
struct RowTable {
    sqlite3_vtab base;
    Registry *registry;
    Arena memory;
    const char *database;
    const char *name;
    const char *uri;
    WriterOptions options;
    WalSchema *schema; // of the rows that it writes; NULL if it can write none
    Error breakage;    // unless its kind is ERROR_NONE, the table can only be dropped
    Writer *writer;    // NULL until first used

    bool in_transaction;
    bool just_created; // in the open transaction, which SQLite joins it to without a word
    bool synced_rows;
    VECTOR(uint64_t) marks; // the writer's, at each savepoint
};

// The arguments of both modules. A module's own names follow these in its list.
#define ROW_TABLE_ARGUMENTS                                                                        \
    "uri", "shard", "max_memtable_rows", "max_memtable_size", "max_transaction_size", "sync"
enum {
    ROW_TABLE_ARGUMENT_COUNT = 6
};

// Starts a zeroed table from the arguments of xCreate or xConnect. Free it whatever the outcome.
MUST_USE bool row_table_init(RowTable *table, Registry *registry, bool creating,
                             const char *const *arguments, Error *error);
// Fills `given` with the value of each of `names`, or NULL, and takes up the uri and the options.
MUST_USE bool row_table_parse(RowTable *table, int count, const char *const *arguments,
                              const char *const *names, size_t name_count, const char **given,
                              Error *error);
// Frees the members, and not the struct.
void row_table_free(RowTable *table);

// The table's writer, or NULL with the reason why it cannot be used. It uses no network.
MUST_USE Writer *row_table_writer(RowTable *table, Error *error);
// Refuses a read-only connection.
MUST_USE bool row_table_check_writable(const RowTable *table, Error *error);

// SQLITE_OK if the name is that of a table, virtual or not, and no view. A NULL database is any.
int sql_find_table(sqlite3 *db, const char *database, const char *name);
// Says that a call to SQLite gave `code`, as "cannot ACTION: why", and is false.
bool sql_fail_in_call(sqlite3 *db, int code, const char *action, Error *error);

// Adds the advice that the error's kind calls for.
void row_table_advise(const RowTable *table, Error *error);
// The same, and hands the error to SQLite.
int row_table_fail(RowTable *table, Error *error);
