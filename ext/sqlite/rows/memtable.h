// The lance_memtable module. memtable_define.c makes and drops its tables, memtable_select.c reads
// them and memtable_insert.c writes to them.
#pragma once

#include "sqlite/rows/registry.h"

// Beside a table T stands the ordinary table T_columns, with one row: the WalSchema's signature.
#define COLUMNS_SUFFIX "columns"

struct MemtableTable {
    sqlite3_vtab base;
    Registry *registry;
    Arena memory;
    const char *database;
    const char *name;
    const char *uri;
    WriterOptions options;
    WalSchema *schema; // as declared; NULL when the table is broken and can only be dropped
    Error breakage;
    Writer *writer; // NULL until first used

    bool in_transaction;
    bool just_created; // in the open transaction, which SQLite joins it to without a word
    bool synced_rows;
    Buffer marks; // uint64_t: the writer's mark at each savepoint
    Value *row;
};

// The table's writer, or NULL with the reason why it cannot be used.
MUST_USE Writer *memtable_writer(MemtableTable *table, Error *error);
MUST_USE bool memtable_check_writable(const MemtableTable *table, Error *error);
// Says what to do instead of UPDATE and DELETE, and is false.
bool memtable_fail_for_change(const MemtableTable *table, Error *error);
// The writer's advice has TABLE_PLACEHOLDER where this table's name belongs.
void memtable_name_in_advice(const MemtableTable *table, Error *error);

// Runs a statement that has "%w"."%w_columns" for its first two arguments.
int memtable_exec_on_columns(const MemtableTable *table, const char *format);

int memtable_create(sqlite3 *db, void *registry, int count, const char *const *arguments,
                    sqlite3_vtab **vtab, char **message);
int memtable_connect(sqlite3 *db, void *registry, int count, const char *const *arguments,
                     sqlite3_vtab **vtab, char **message);
int memtable_disconnect(sqlite3_vtab *vtab);
int memtable_destroy(sqlite3_vtab *vtab);
int memtable_rename(sqlite3_vtab *vtab, const char *name);
int memtable_shadow_name(const char *suffix);

int memtable_best_index(sqlite3_vtab *vtab, sqlite3_index_info *plan);
int memtable_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **cursor);
int memtable_close(sqlite3_vtab_cursor *cursor);
int memtable_filter(sqlite3_vtab_cursor *cursor, int plan, const char *plan_text, int count,
                    sqlite3_value **arguments);
int memtable_next(sqlite3_vtab_cursor *cursor);
int memtable_eof(sqlite3_vtab_cursor *cursor);
int memtable_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column);
int memtable_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);

int memtable_update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid);
int memtable_begin(sqlite3_vtab *vtab);
int memtable_sync(sqlite3_vtab *vtab);
int memtable_commit(sqlite3_vtab *vtab);
int memtable_rollback(sqlite3_vtab *vtab);
int memtable_savepoint(sqlite3_vtab *vtab, int level);
int memtable_release(sqlite3_vtab *vtab, int level);
int memtable_rollback_to(sqlite3_vtab *vtab, int level);

// lance_flush(name [, shard_id or 'all']), with the registry as its user data.
void flush_function(sqlite3_context *context, int count, sqlite3_value **arguments);
