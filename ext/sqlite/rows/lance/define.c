// Finds a table's columns in storage, or in its shadow table where that would need the network.
#include "sqlite/rows/lance/define.h"

#include "sqlite/powers.h"
#include "sqlite/rows/shadow.h"
#include "util/message.h"
#include "util/text.h"

static bool parse_view(LanceTable *table, const char *view, Error *error) {
    static const char *const names[] = {[VIEW_MERGED] = "merged",
                                        [VIEW_FLUSHED] = "flushed",
                                        [VIEW_BASE] = "base",
                                        [VIEW_PHYSICAL] = "physical"};
    size_t kind = view || !table->at ? VIEW_MERGED : VIEW_BASE;
    while (view && kind < COUNT_OF(names) && strcmp(view, names[kind]) != 0)
        kind++;
    if (kind == COUNT_OF(names))
        return fail(error, "view is 'merged', 'flushed', 'base' or 'physical', not '%s'", view);
    table->kind = (ViewKind)kind;
    return !table->at || kind == VIEW_BASE ||
           fail(error, "at shows the base table alone, so it cannot go with view = '%s'", view);
}

static bool parse_arguments(LanceTable *table, int count, const char *const *arguments,
                            Error *error) {
    enum {
        AT = ROW_TABLE_ARGUMENT_COUNT,
        VIEW,
        VECTORS,
        NAME_COUNT
    };
    static const char *const names[] = {ROW_TABLE_ARGUMENTS, "at", "view", "vectors"};
    const char *given[NAME_COUNT];
    if (!row_table_parse(&table->table, count, arguments, names, NAME_COUNT, given, error))
        return false;
    table->at = given[AT];
    table->packs_vectors = same_text(given[VECTORS], "blob");
    if (given[VECTORS] && !table->packs_vectors && strcmp(given[VECTORS], "json") != 0)
        return fail(error, "vectors is 'json' or 'blob', not '%s'", given[VECTORS]);
    return table_check_at(table->at, error) && parse_view(table, given[VIEW], error);
}

// `columns` is a Manifest message with nothing but fields.
static bool take_columns(LanceTable *table, Bytes columns, Error *error) {
    Arena *memory = &table->table.memory;
    const Pb__Manifest *list = message_decode(&pb__manifest__descriptor, columns, memory, error);
    if (!list ||
        !schema_build(list->fields, list->n_fields, NULL, 0, memory, &table->columns, error))
        return false;
    table->has_key = schema_has_usable_key(&table->columns);
    if (table->kind != VIEW_MERGED)
        fail(&table->unwritable, "only the merged view of a Lance table takes writes");
    else if (!wal_schema_from_signature(columns, &table->table.schema, &table->unwritable) &&
             error_ends_query(&table->unwritable))
        return fail_no_memory(error);
    return true;
}

static bool read_columns(LanceTable *table, Buffer *columns, Error *error) {
    Writer *writer = row_table_writer(&table->table, error);
    Snapshot *snapshot;
    if (!writer || !snapshot_open(writer_store(writer), table->at, TABLE_READ, &snapshot, error))
        return false;
    Pb__Manifest list = PB__MANIFEST__INIT;
    list.n_fields = snapshot->schema.message_count;
    list.fields = snapshot->schema.messages;
    message_encode(&list.base, columns);
    snapshot_release(snapshot);
    return buffer_check(columns, error) && take_columns(table, buffer_bytes(columns), error);
}

// Connecting happens as soon as a file's table is mentioned, so it must not use the network.
static bool recall_columns(LanceTable *table, Buffer *columns, bool *passing, Error *error) {
    if (!store_uri_needs_network(table->table.uri)) {
        if (read_columns(table, columns, error))
            return true;
        if (error_ends_query(error))
            return false;
    }
    Bytes stored;
    return shadow_read(&table->table, &stored, passing, error) &&
           take_columns(table, stored, error);
}

typedef struct {
    const char **names;
    size_t count;
    Arena memory;
} Names;

static bool is_taken(const Names *taken, const char *name) {
    for (size_t i = 0; i < taken->count; i++)
        if (sqlite3_stricmp(taken->names[i], name) == 0)
            return true;
    return false;
}

// SQLite ignores case, and Lance does not. A name that is taken gets underscores before it.
static const char *take_name(Names *taken, const char *name) {
    while (name && is_taken(taken, name))
        name = arena_printf(&taken->memory, "_%s", name);
    if (name)
        taken->names[taken->count++] = name;
    return name;
}

static const char *declared_type(const LanceTable *table, const Field *field) {
    return table->packs_vectors && value_is_packed_vector(field) ? "BLOB"
                                                                 : value_declared_type(field);
}

static bool write_declaration(const LanceTable *table, Names *taken, sqlite3_str *sql) {
    static const char *const hidden[HIDDEN_COUNT][2] = {{SHARD_ID_COLUMN, "TEXT"},
                                                        {TOMBSTONE_COLUMN, "INTEGER"},
                                                        {"_source", "TEXT"},
                                                        {"_generation", "INTEGER"}};
    const Schema *columns = &table->columns;
    taken->names = ARENA_ARRAY(&taken->memory, const char *, columns->field_count + HIDDEN_COUNT);
    if (!taken->names)
        return false;
    sqlite3_str_appendall(sql, columns->field_count ? "CREATE TABLE x("
                                                    : "CREATE TABLE x(unavailable, ");
    for (size_t i = 0; i < columns->field_count; i++) {
        const Field *field = &columns->fields[i];
        const char *name = take_name(taken, field->name);
        // A tombstone has NULL in any column, and SQLite would optimize a test for that away.
        bool nullable = field->nullable || table->kind == VIEW_PHYSICAL;
        if (!name)
            return false;
        sqlite3_str_appendf(sql, "\"%w\" %s%s, ", name, declared_type(table, field),
                            nullable ? "" : " NOT NULL");
    }
    for (size_t i = 0; i < HIDDEN_COUNT; i++) {
        const char *name = take_name(taken, hidden[i][0]);
        if (!name)
            return false;
        sqlite3_str_appendf(sql, "%s %s HIDDEN%s", name, hidden[i][1],
                            i + 1 < HIDDEN_COUNT ? ", " : ")");
    }
    return true;
}

static bool declare(const LanceTable *table, Error *error) {
    sqlite3 *db = table->table.registry->db;
    size_t most = (size_t)sqlite3_limit(db, SQLITE_LIMIT_COLUMN, -1);
    if (table->columns.field_count + HIDDEN_COUNT > most)
        return fail(error,
                    "%s has %zu columns, and SQLite allows %zu with our %d hidden ones; "
                    "lance_rows() reads such a table",
                    table->table.uri, table->columns.field_count, most, HIDDEN_COUNT);
    Names taken = {0};
    sqlite3_str *builder = sqlite3_str_new(db);
    bool written = write_declaration(table, &taken, builder);
    char *sql = sqlite3_str_finish(builder);
    int code = written && sql ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    arena_free(&taken.memory);
    if (code == SQLITE_NOMEM)
        return fail_no_memory(error);
    return code == SQLITE_OK ||
           fail(error, "cannot declare the table's columns: %s", sqlite3_errmsg(db));
}

// A table that cannot connect cannot be dropped either, so it connects and fails when used.
static bool declare_broken(LanceTable *table, Error *error) {
    if (error_ends_query(error))
        return false;
    table->table.breakage = *error;
    table->columns = (Schema){0};
    table->has_key = false;
    return declare(table, error);
}

static bool create(LanceTable *table, Buffer *columns, Error *error) {
    return power_require(POWER_ROWS, "lance", error) && read_columns(table, columns, error) &&
           declare(table, error) && shadow_create(&table->table, buffer_bytes(columns), error);
}

bool lance_table_define(LanceTable *table, Registry *registry, bool creating, int count,
                        const char *const *arguments, Error *error) {
    if (!row_table_init(&table->table, registry, creating, arguments, error))
        return false;
    Buffer columns = {0};
    bool passing = false, parsed = parse_arguments(table, count, arguments, error);
    if (table->kind == VIEW_MERGED)
        sqlite3_vtab_config(registry->db, SQLITE_VTAB_DIRECTONLY);
    sqlite3_vtab_config(registry->db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
    bool ok = creating ? parsed && create(table, &columns, error)
                       : (parsed && recall_columns(table, &columns, &passing, error) &&
                          declare(table, error)) ||
                             (!passing && declare_broken(table, error));
    buffer_free(&columns);
    return ok;
}
