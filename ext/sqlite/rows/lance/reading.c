// Opens a statement's view, and checks that the declared columns are still in it.
#include "sqlite/rows/lance/reading.h"

#include "sqlite/host.h"
#include "sqlite/powers.h"

enum {
    LAST_MASK_BIT = 63 // stands for that column and all after it
};

Reading *reading_create(LanceTable *table) {
    Reading *reading = calloc(1, sizeof *reading + table->columns.field_count * sizeof(size_t));
    if (reading)
        *reading = (Reading){table, .references = 1, .positions = (size_t *)(reading + 1)};
    return reading;
}

static void close_view(Reading *reading) {
    LanceTable *table = reading->table;
    if (table->at) {
        view_close(&reading->view);
        view_cache_trim(&table->own_cache);
    } else {
        views_close(table->table.registry, table->table.writer, &reading->view);
    }
}

void reading_release(Reading *reading) {
    if (!reading || --reading->references)
        return;
    for (size_t i = 0; i < reading->idle.count; i++)
        merge_free(reading->idle.items[i].merge);
    VECTOR_FREE(&reading->idle);
    close_view(reading);
    free(reading);
}

// No interface tells which statement opens a cursor. But a new one, or a new run of an old one,
// changes the set of those that are running.
static uint64_t running_statements(sqlite3 *db) {
    uint64_t hash = 0;
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));) {
        if (!sqlite3_stmt_busy(statement))
            continue;
        uint64_t run[] = {(uintptr_t)statement,
                          (uint64_t)sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_RUN, 0)};
        hash = key_hash(hash, (Bytes){(const uint8_t *)run, sizeof run});
    }
    return hash;
}

Reading *reading_of_statement(const LanceTable *table) {
    uint64_t statements = table->readings.count ? running_statements(table->table.registry->db) : 0;
    for (size_t i = 0; i < table->readings.count; i++)
        if (table->readings.items[i]->statements == statements)
            return table->readings.items[i];
    return NULL;
}

Reading *reading_join(LanceTable *table) {
    Reading *reading = reading_of_statement(table);
    if (reading) {
        reading->references++;
        reading->cursor_count++;
        return reading;
    }
    reading = reading_create(table);
    if (!reading || !VECTOR_APPEND(&table->readings, reading)) {
        free(reading);
        return NULL;
    }
    reading->statements = running_statements(table->table.registry->db);
    reading->cursor_count = 1;
    return reading;
}

void reading_leave(Reading *reading) {
    LanceTable *table = reading->table;
    reading->cursor_count--;
    for (size_t i = 0; !reading->cursor_count && i < table->readings.count; i++)
        if (table->readings.items[i] == reading)
            table->readings.items[i] = table->readings.items[--table->readings.count];
    reading_release(reading);
}

static bool still_fits(const Field *declared, const Field *now) {
    return now && now->message->parent_id == -1 && strcmp(now->name, declared->name) == 0 &&
           strcmp(now->logical_type, declared->logical_type) == 0 &&
           (declared->nullable || !now->nullable);
}

// Columns that were added since do no harm to a reader.
static bool find_columns(Reading *reading, Error *error) {
    const Schema *declared = &reading->table->columns, *now = &reading->view.base->snapshot->schema;
    bool same = !reading->table->has_key || declared->key_count == now->key_count;
    for (size_t i = 0; same && reading->table->has_key && i < declared->key_count; i++)
        same = declared->key[i]->id == now->key[i]->id;
    for (size_t i = 0; same && i < declared->field_count; i++) {
        const Field *field = schema_find_by_id(now, declared->fields[i].id);
        same = still_fits(&declared->fields[i], field);
        reading->positions[i] = same ? (size_t)(field - now->fields) : 0;
    }
    return same || fail_as(error, ERROR_SCHEMA_CHANGED,
                           "%s: the table's schema changed after the virtual table was opened",
                           reading->table->table.uri);
}

bool reading_open(Reading *reading, const KeyList *keys, Error *error) {
    if (reading->is_open)
        return true;
    LanceTable *table = reading->table;
    Registry *registry = table->table.registry;
    if (!power_require(POWER_ROWS, "lance", error) ||
        !host_check_not_connecting(registry->db, error))
        return false;
    Writer *writer = row_table_writer(&table->table, error);
    close_view(reading);
    reading->is_open =
        writer &&
        (table->at ? view_open(&reading->view, writer_store(writer), table->at, VIEW_BASE, NULL,
                               &table->own_cache, error)
                   : views_open(registry, writer, table->kind, keys, &reading->view, error)) &&
        find_columns(reading, error);
    return reading->is_open;
}

// A scan streams, so without an index only a second look-up, as in a join, is worth a finder.
bool reading_choose_finder(Reading *reading, size_t column, const ColumnFinder **finder,
                           Error *error) {
    *finder = NULL;
    if (reading->view.shards.count > 0)
        return true;
    const ColumnFinder *found =
        base_table_column_finder(&reading->view.cache->base, reading->positions[column], error);
    bool has_index;
    if (!found || !key_finder_has_index(found->finder, &has_index, error))
        return false;
    if (has_index || reading->has_sought_by_column)
        *finder = found;
    reading->has_sought_by_column = true;
    return true;
}

Merge *reading_take_merge(Reading *reading, MergeShape shape, Error *error) {
    for (size_t i = 0; i < reading->idle.count; i++) {
        IdleMerge idle = reading->idle.items[i];
        if (merge_shape_equal(idle.shape, shape)) {
            reading->idle.items[i] = reading->idle.items[--reading->idle.count];
            return idle.merge;
        }
    }
    bool *wanted = calloc(reading->view.base->snapshot->schema.field_count + 1, sizeof *wanted);
    if (!wanted) {
        fail_no_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < reading->table->columns.field_count; i++)
        wanted[reading->positions[i]] = (shape.used_columns >> size_min(i, LAST_MASK_BIT)) & 1;
    Merge *merge = merge_create(&reading->view, wanted, error);
    free(wanted);
    if (merge && shape.by_column)
        merge_look_up_by(merge, shape.by_column);
    return merge;
}

void reading_give_back(Reading *reading, MergeShape shape, Merge *merge) {
    IdleMerge idle = {shape, merge};
    if (merge && !VECTOR_APPEND(&reading->idle, idle))
        merge_free(merge);
}
