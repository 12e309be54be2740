#include "sqlite/host.h"
#include "sqlite/rows/memtable.h"

#include <inttypes.h>

// On SQLite 3.40 a stored CHECK can call even a DIRECTONLY function, but never outside a
// transaction.
static bool check_bare_select(const Registry *registry, Error *error) {
    sqlite3 *db = registry->db;
    return (sqlite3_get_autocommit(db) && sqlite3_txn_state(db, NULL) == SQLITE_TXN_NONE &&
            !registry_has_pending_rows(registry)) ||
           fail(error,
                "lance_flush runs only in a bare SELECT outside a transaction: commit first, "
                "finish other queries, and give it no FROM clause");
}

static bool check_not_query_only(sqlite3 *db, Error *error) {
    sqlite3_stmt *pragma = NULL;
    bool known = sqlite3_prepare_v2(db, "PRAGMA query_only", -1, &pragma, NULL) == SQLITE_OK &&
                 sqlite3_step(pragma) == SQLITE_ROW;
    bool query_only = known && sqlite3_column_int(pragma, 0);
    sqlite3_finalize(pragma);
    if (!known)
        return fail(error, "lance_flush cannot tell whether query_only is on");
    return !query_only || fail(error, "lance_flush writes, and query_only is on");
}

// No API leads from a name to its table, so see which one SQLite plans for it. The statement keeps
// that table alive.
static MemtableTable *plan_query(Registry *registry, char *sql, sqlite3_stmt **query) {
    sqlite3_finalize(*query);
    *query = NULL;
    registry->planned = NULL;
    bool planned = sql && sqlite3_prepare_v2(registry->db, sql, -1, query, NULL) == SQLITE_OK;
    sqlite3_free(sql);
    return planned ? registry->planned : NULL;
}

static MemtableTable *find_table(Registry *registry, sqlite3_value *argument, sqlite3_stmt **query,
                                 Error *error) {
    const char *name = (const char *)sqlite3_value_text(argument);
    if (!name) {
        fail(error, "lance_flush needs the name of a lance_memtable table");
        return NULL;
    }
    MemtableTable *table =
        plan_query(registry, sqlite3_mprintf("SELECT 1 FROM \"%w\"", name), query);
    const char *dot = strchr(name, '.');
    if (!table && dot)
        table = plan_query(
            registry,
            sqlite3_mprintf("SELECT 1 FROM \"%.*w\".\"%w\"", (int)(dot - name), name, dot + 1),
            query);
    if (!table)
        fail(error,
             "lance_flush: there is no lance_memtable table named '%s'; make one with CREATE "
             "VIRTUAL TABLE name USING lance_memtable('uri')",
             name);
    return table;
}

static bool parse_takeover(sqlite3_value *argument, Takeover *takeover, ShardId *one,
                           Error *error) {
    const char *text = (const char *)sqlite3_value_text(argument);
    *takeover = text && sqlite3_stricmp(text, "all") == 0 ? TAKE_ALL : TAKE_ONE;
    return *takeover == TAKE_ALL || (text && shard_id_parse(bytes_of_text(text), one)) ||
           fail(error, "lance_flush takes a shard id or 'all', not '%s'", text ? text : "NULL");
}

static void append_size(Buffer *json, const char *name, uint64_t size) {
    if (size)
        buffer_printf(json, ",\"%s\":%" PRIu64, name, size);
    else
        buffer_printf(json, ",\"%s\":null", name);
}

// The ids and paths are of our own making, and need no escapes.
static bool format_entries(const Buffer *entries, Buffer *json, Error *error) {
    buffer_append_text(json, "[");
    for (size_t i = 0; i < BUFFER_COUNT(entries, Flushed); i++) {
        const Flushed *entry = &BUFFER_ITEMS(entries, Flushed)[i];
        buffer_printf(json, "%s{\"shard_id\":\"%s\",\"generation\":%" PRIu64 ",\"path\":\"%s\"",
                      i ? "," : "", shard_id_format(entry->shard).text, entry->generation,
                      entry->path.text);
        append_size(json, "in_memory_bytes", entry->sizes.in_memory_bytes);
        append_size(json, "physical_rows", entry->sizes.physical_rows);
        append_size(json, "primary_key_bytes", entry->sizes.primary_key_bytes);
        buffer_append_text(json, "}");
    }
    buffer_append_text(json, "]");
    return buffer_check(json, error);
}

static bool flush_table(MemtableTable *table, Takeover takeover, ShardId one, Buffer *json,
                        Error *error) {
    Buffer entries = {0};
    Writer *writer = memtable_writer(table, error);
    bool ok = writer && memtable_check_writable(table, error) &&
              writer_flush(writer, takeover, one, &entries, error) &&
              format_entries(&entries, json, error);
    if (!ok && entries.size > 0)
        fail_within(error, "%zu of the shards were flushed, but then",
                    BUFFER_COUNT(&entries, Flushed));
    if (!ok)
        memtable_name_in_advice(table, error);
    buffer_free(&entries);
    return ok;
}

void flush_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
    Registry *registry = sqlite3_user_data(context);
    sqlite3_stmt *query = NULL;
    MemtableTable *table = NULL;
    Takeover takeover = TAKE_NONE;
    ShardId one = {0};
    Buffer json = {0};
    Error error;
    bool ok = check_bare_select(registry, &error) && check_not_query_only(registry->db, &error) &&
              (count < 2 || parse_takeover(arguments[1], &takeover, &one, &error));
    if (ok)
        table = find_table(registry, arguments[0], &query, &error);
    if (table && flush_table(table, takeover, one, &json, &error))
        sqlite3_result_text64(context, (const char *)json.data, json.size, SQLITE_TRANSIENT,
                              SQLITE_UTF8);
    else
        host_fail_function(context, &error);
    buffer_free(&json);
    sqlite3_finalize(query);
}
