// Finds the virtual table that lance_flush names, flushes its writer and reports the SSTables.
#include "sqlite/functions/maintenance.h"

#include "sqlite/host.h"
#include "sqlite/rows/table.h"
#include "util/json_writer.h"

#define FUNCTION "lance_flush"

// No API leads from a name to its table, so see which one SQLite plans for it. The statement keeps
// that table alive. A view is refused, since it could stand for several.
static RowTable *plan_query(Registry *registry, const char *database, const char *name,
                            sqlite3_stmt **query) {
    sqlite3_finalize(*query);
    *query = NULL;
    registry->planned = NULL;
    char *sql = database ? sqlite3_mprintf("SELECT 1 FROM \"%w\".\"%w\"", database, name)
                         : sqlite3_mprintf("SELECT 1 FROM \"%w\"", name);
    bool planned = sql && sqlite3_prepare_v2(registry->db, sql, -1, query, NULL) == SQLITE_OK &&
                   sql_find_table(registry->db, database, name) == SQLITE_OK;
    sqlite3_free(sql);
    return planned ? registry->planned : NULL;
}

static RowTable *find_table(Registry *registry, sqlite3_value *argument, sqlite3_stmt **query,
                            Error *error) {
    const char *name = (const char *)sqlite3_value_text(argument);
    if (!name) {
        fail(error, FUNCTION " needs the name of a lance or lance_memtable table");
        return NULL;
    }
    RowTable *table = plan_query(registry, NULL, name, query);
    const char *dot = strchr(name, '.');
    char *database = !table && dot ? sqlite3_mprintf("%.*s", (int)(dot - name), name) : NULL;
    if (database)
        table = plan_query(registry, database, dot + 1, query);
    sqlite3_free(database);
    if (!table)
        fail(error,
             FUNCTION ": there is no lance_memtable table named '%s', nor a lance table; make one "
                      "with CREATE VIRTUAL TABLE name USING lance('uri')",
             name);
    return table;
}

static bool parse_takeover(sqlite3_value *argument, Takeover *takeover, ShardId *one,
                           Error *error) {
    const char *text = (const char *)sqlite3_value_text(argument);
    *takeover = text && sqlite3_stricmp(text, "all") == 0 ? TAKE_ALL : TAKE_ONE;
    return *takeover == TAKE_ALL || (text && shard_id_parse(bytes_of_text(text), one)) ||
           fail(error, FUNCTION " takes a shard id or 'all', not '%s'", text ? text : "NULL");
}

static void put_size(JsonWriter *json, const char *name, uint64_t size) {
    if (size)
        json_put_unsigned(json, name, size);
    else
        json_put_null(json, name);
}

static bool format_sstables(const FlushedSstables *flushed, Buffer *text, Error *error) {
    JsonWriter json = {text};
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < flushed->count; i++) {
        const FlushedSstable *sstable = &flushed->items[i];
        json_begin_object(&json, NULL);
        json_put_text(&json, "shard_id", shard_id_format(sstable->shard).text);
        json_put_unsigned(&json, "generation", sstable->generation);
        json_put_text(&json, "path", sstable->path.text);
        put_size(&json, "in_memory_bytes", sstable->sizes.in_memory_bytes);
        put_size(&json, "physical_rows", sstable->sizes.physical_rows);
        put_size(&json, "primary_key_bytes", sstable->sizes.primary_key_bytes);
        json_end_object(&json);
    }
    json_end_array(&json);
    return buffer_check(text, error);
}

static bool flush_table(RowTable *table, Takeover takeover, ShardId one, Buffer *json,
                        Error *error) {
    FlushedSstables flushed = {0};
    Writer *writer = row_table_writer(table, error);
    bool ok =
        writer && row_table_check_writable(table, error) &&
        (writer_flush(writer, takeover, one, &flushed, error) || error->kind == ERROR_NO_MEM_WAL) &&
        format_sstables(&flushed, json, error);
    if (!ok && flushed.count > 0)
        fail_within(error, "%zu of the shards were flushed, but then", flushed.count);
    if (!ok)
        row_table_advise(table, error);
    VECTOR_FREE(&flushed);
    return ok;
}

static void flush_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
    Registry *registry = sqlite3_user_data(context);
    sqlite3_stmt *query = NULL;
    RowTable *table = NULL;
    Takeover takeover = TAKE_NONE;
    ShardId one = {0};
    Buffer json = {0};
    Error error;
    if (function_check_may_write(registry, FUNCTION, &error) &&
        (count < 2 || parse_takeover(arguments[1], &takeover, &one, &error)))
        table = find_table(registry, arguments[0], &query, &error);
    if (table && flush_table(table, takeover, one, &json, &error))
        sqlite3_result_text64(context, (const char *)json.data, json.size, SQLITE_TRANSIENT,
                              SQLITE_UTF8);
    else
        host_fail_function(context, &error);
    buffer_free(&json);
    sqlite3_finalize(query);
}

// SQLite releases each reference that it is given, also when the call fails.
int flush_register(Registry *registry) {
    int code = SQLITE_OK;
    for (int count = 1; count <= 2 && code == SQLITE_OK; count++)
        code = sqlite3_create_function_v2(
            registry->db, FUNCTION, count, SQLITE_UTF8 | SQLITE_DIRECTONLY,
            registry_retain(registry), flush_function, NULL, NULL, registry_release);
    return code;
}
