// Writes the CREATE TABLE statement by which SQLite learns the columns.
#include "sqlite/rows/module/declare.h"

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

// Lance does not enforce a key, and SQLite would drop a DISTINCT on the strength of one. It does
// not where the key's collation is another than the query's.
static void write_key(const LanceTable *table, const Names *taken, sqlite3_str *sql) {
    const Schema *columns = &table->table.columns;
    if (!table->has_key || table->kind == VIEW_PHYSICAL)
        return;
    for (size_t member = 0; member < columns->key_count; member++)
        sqlite3_str_appendf(sql, ", %s\"%w\" COLLATE RTRIM", member ? "" : "PRIMARY KEY (",
                            taken->names[key_position(columns, member)]);
    sqlite3_str_appendall(sql, ")");
}

static bool write_declaration(const LanceTable *table, Names *taken, sqlite3_str *sql) {
    static const char *const hidden[HIDDEN_COUNT][2] = {{SHARD_ID_COLUMN, "TEXT"},
                                                        {TOMBSTONE_COLUMN, "INTEGER"},
                                                        {"_source", "TEXT"},
                                                        {"_generation", "INTEGER"}};
    const Schema *columns = &table->table.columns;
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
    for (size_t i = 0; i < hidden_count(table); i++) {
        const char *name = take_name(taken, hidden[i][0]);
        if (!name)
            return false;
        sqlite3_str_appendf(sql, "%s%s %s HIDDEN", i ? ", " : "", name, hidden[i][1]);
    }
    write_key(table, taken, sql);
    sqlite3_str_appendall(sql, ")");
    return true;
}

static bool make_room(LanceTable *table, Error *error) {
    Arena *memory = &table->table.memory;
    size_t width = table->table.columns.field_count + HIDDEN_COUNT;
    table->values = ARENA_ARRAY(memory, Value, width);
    table->kept = ARENA_ARRAY(memory, bool, width);
    table->positions = ARENA_ARRAY(memory, size_t, width);
    return (table->values && table->kept && table->positions) || fail_no_memory(error);
}

bool lance_table_declare(LanceTable *table, Error *error) {
    sqlite3 *db = table->table.registry->db;
    size_t most = (size_t)sqlite3_limit(db, SQLITE_LIMIT_COLUMN, -1);
    if (table->table.columns.field_count + hidden_count(table) > most)
        return fail(error,
                    "%s has %zu columns, and SQLite allows %zu with our %zu hidden ones; "
                    "lance_rows() reads such a table",
                    table->table.uri, table->table.columns.field_count, most, hidden_count(table));
    if (!make_room(table, error))
        return false;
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
