// Finds a table's columns in storage, or in its shadow table where that would need the network.
#include "sqlite/rows/module/define.h"

#include "memwal/backup/earlier.h"
#include "memwal/mem_wal_index.h"
#include "sqlite/options.h"
#include "sqlite/powers.h"
#include "sqlite/rows/location.h"
#include "sqlite/rows/module/declare.h"
#include "sqlite/rows/shadow.h"
#include "util/message.h"

enum {
    URI,
    SHARD,
    MEMTABLE_ROWS,
    MEMTABLE_SIZE,
    TRANSACTION_SIZE,
    SYNC,
    MEMTABLE_OPTION_COUNT,
    AT = MEMTABLE_OPTION_COUNT,
    VIEW,
    VECTORS,
    CATALOG,
    OPTION_TOTAL
};

static const Option options[OPTION_TOTAL] = {
    [URI] = {"uri"},
    [SHARD] = {"shard"},
    [MEMTABLE_ROWS] = {"max_memtable_rows", OPTION_COUNT, .most = INT64_MAX},
    [MEMTABLE_SIZE] = {"max_memtable_size", OPTION_SIZE, .most = LIMIT_MEMTABLE_BYTES},
    [TRANSACTION_SIZE] = {"max_transaction_size", OPTION_SIZE, .most = LIMIT_TRANSACTION_BYTES},
    [SYNC] = {"sync", OPTION_BOOLEAN, "on"},
    [AT] = {"at"},
    [VIEW] = {"view", OPTION_CHOICE,
              .choices = (const char *const[]){[VIEW_MERGED] = "merged",
                                               [VIEW_FLUSHED] = "flushed",
                                               [VIEW_BASE] = "base",
                                               [VIEW_PHYSICAL] = "physical",
                                               NULL}},
    [VECTORS] = {"vectors", OPTION_CHOICE, "json",
                 .choices = (const char *const[]){"json", "blob", NULL}},
    [CATALOG] = {"catalog", OPTION_CHOICE, .choices = (const char *const[]){"none", NULL}},
};

static bool take_view(LanceTable *table, const OptionValue *given, Error *error) {
    table->at = given[AT].text;
    table->packs_vectors = given[VECTORS].number;
    table->kind = given[VIEW].text || !table->at ? (ViewKind)given[VIEW].number : VIEW_BASE;
    table->table.no_catalog = given[CATALOG].text != NULL;
    return table_check_at(table->at, error) &&
           (!table->at || table->kind == VIEW_BASE ||
            fail(error, "at shows the base table alone, so it cannot go with view = '%s'",
                 given[VIEW].text));
}

static bool parse_arguments(LanceTable *table, int count, const char *const *arguments,
                            Error *error) {
    enum {
        NAMES_BEFORE_ARGUMENTS = 3 // of the module, the database and the table
    };
    OptionValue given[OPTION_TOTAL];
    if (!options_parse_declared(arguments + NAMES_BEFORE_ARGUMENTS,
                                (size_t)count - NAMES_BEFORE_ARGUMENTS, options,
                                is_memtable(table) ? MEMTABLE_OPTION_COUNT : OPTION_TOTAL, 1,
                                &table->table.memory, given, error))
        return false;
    WriterOptions *chosen = &table->table.options;
    *chosen = (WriterOptions){.has_shard = given[SHARD].text != NULL,
                              .skip_sync = !given[SYNC].number,
                              .max_memtable_rows = given[MEMTABLE_ROWS].number,
                              .max_memtable_size = given[MEMTABLE_SIZE].number,
                              .max_transaction_size = given[TRANSACTION_SIZE].number};
    table->table.uri = given[URI].text;
    if (!table->table.uri)
        return fail(error, "%s needs a table: USING %s('events.lance')", arguments[0],
                    arguments[0]);
    if (chosen->has_shard && !shard_id_parse(bytes_of_text(given[SHARD].text), &chosen->shard))
        return fail(error, "shard must be a hyphenated UUID, not '%s'", given[SHARD].text);
    return is_memtable(table) || take_view(table, given, error);
}

// `columns` is a Manifest message with nothing but fields.
static bool take_columns(LanceTable *table, Bytes columns, Error *error) {
    Arena *memory = &table->table.memory;
    const Pb__Manifest *list = message_decode(&pb__manifest__descriptor, columns, memory, error);
    if (!list ||
        !schema_build(list->fields, list->n_fields, NULL, 0, memory, &table->table.columns, error))
        return false;
    table->has_key = schema_has_usable_key(&table->table.columns);
    table->table.takes_writes = table->kind == VIEW_MERGED || is_memtable(table);
    if (!table->table.takes_writes)
        fail(&table->table.unwritable, "only the merged view of a Lance table takes writes");
    else if (!wal_schema_from_signature(columns, &table->table.schema, &table->table.unwritable) &&
             error_ends_query(&table->table.unwritable))
        return fail_no_memory(error);
    return true;
}

typedef struct {
    Store *store;
    const LanceTable *table;
    Snapshot **snapshot;
} Opening;

// The columns are those of the version that a query will read.
static bool open_for_reading(void *context, Error *error) {
    const Opening *opening = context;
    Snapshot **snapshot = opening->snapshot;
    snapshot_release(*snapshot);
    *snapshot = NULL;
    return snapshot_open(opening->store, opening->table->at, TABLE_READ, snapshot, error) &&
           (!(*snapshot)->mem_wal || opening->table->kind == VIEW_BASE ||
            backup_check_finished(opening->store, error));
}

// A lance_memtable is there to be written, so its writer may as well read the version.
static bool open_snapshot(LanceTable *table, Snapshot **snapshot, Error *error) {
    Writer *writer = row_table_writer(&table->table, error);
    MemWalIndex index;
    if (!writer)
        return false;
    Opening opening = {writer_store(writer), table, snapshot};
    return is_memtable(table)
               ? writer_open_snapshot(writer, snapshot, error) &&
                     mem_wal_require(*snapshot, &index, error)
               : read_between_backups(opening.store, open_for_reading, &opening, error);
}

static bool read_columns(LanceTable *table, Buffer *columns, Error *error) {
    Snapshot *snapshot = NULL;
    if (!open_snapshot(table, &snapshot, error)) {
        snapshot_release(snapshot);
        return false;
    }
    Pb__Manifest list = PB__MANIFEST__INIT;
    list.n_fields = snapshot->schema.message_count;
    list.fields = snapshot->schema.messages;
    message_encode(&list.base, columns);
    snapshot_release(snapshot);
    return buffer_check(columns, error) && take_columns(table, buffer_bytes(columns), error);
}

// Connecting happens as soon as a file's table is mentioned, so it must not use the network.
static bool recall_columns(LanceTable *table, Buffer *columns, bool *passing, Error *error) {
    if (location_is_relative(table->table.uri) && !shadow_read_place(&table->table, passing, error))
        return false;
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

// A table that cannot connect cannot be dropped either, so it connects and fails when used.
static bool declare_broken(LanceTable *table, Error *error) {
    if (error_ends_query(error))
        return false;
    table->table.breakage = *error;
    table->table.columns = (Schema){0};
    table->has_key = false;
    return lance_table_declare(table, error);
}

static bool check_names_differ(const LanceTable *table, Error *error) {
    const Field *fields = table->table.columns.fields;
    size_t count =
        size_min(table->table.columns.field_count,
                 (size_t)sqlite3_limit(table->table.registry->db, SQLITE_LIMIT_COLUMN, -1));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (sqlite3_stricmp(fields[j].name, fields[i].name) == 0)
                return fail(error,
                            "%s: the columns '%s' and '%s' differ only in case, which SQLite "
                            "ignores; rename one of them",
                            table->table.uri, fields[j].name, fields[i].name);
    return true;
}

// One that we cannot write to can still be read, and refuses each INSERT. Where the host allows no
// rows, it has no use.
static bool check_memtable(LanceTable *table, Error *error) {
    const RowTable *own = &table->table;
    if (!own->schema) {
        *error = table->table.unwritable;
        return fail_within(error, "%s", own->uri);
    }
    Writer *writer = own->session->writer;
    if (!check_names_differ(table, error))
        return false;
    if (!writer_check(writer, own->schema, &(WriterOptions){0}, error))
        return !error_ends_query(error) && power_is_granted(POWER_ROWS);
    return !own->options.has_shard || writer_check(writer, own->schema, &own->options, error);
}

static bool create(LanceTable *table, Buffer *columns, Error *error) {
    return (is_memtable(table) || power_require(POWER_ROWS, "lance", error)) &&
           location_fix(&table->table, error) && read_columns(table, columns, error) &&
           (!is_memtable(table) || check_memtable(table, error)) &&
           lance_table_declare(table, error) &&
           shadow_create(&table->table, buffer_bytes(columns), error);
}

bool lance_table_define(LanceTable *table, bool creating, int count, const char *const *arguments,
                        Error *error) {
    sqlite3 *db = table->table.registry->db;
    Buffer columns = {0};
    bool passing = false, parsed = parse_arguments(table, count, arguments, error);
    if (table->kind == VIEW_MERGED || is_memtable(table) || !stored_sql_may_read_rows())
        sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
    sqlite3_vtab_config(db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
    bool ok = creating ? parsed && create(table, &columns, error)
                       : (parsed && recall_columns(table, &columns, &passing, error) &&
                          lance_table_declare(table, error)) ||
                             (!passing && declare_broken(table, error));
    buffer_free(&columns);
    return ok;
}
