// Notes the key, the shard and a digest of each row that a statement may change.
#include "sqlite/rows/lance/changes.h"

#include "memwal/view/read_set.h"

Changes *changes_of(LanceTable *table, Error *error) {
    if (table->changes)
        return table->changes;
    size_t width = table->columns.field_count + HIDDEN_COUNT;
    Changes *changes = table->changes = calloc(1, sizeof *changes + 2 * width * sizeof(Value));
    if (!changes) {
        fail_no_memory(error);
        return NULL;
    }
    changes->row = (Value *)(changes + 1);
    changes->tombstone = changes->row + width;
    return changes;
}

static void forget_statement(Changes *changes) {
    reading_release(changes->reading);
    changes->reading = NULL;
    key_set_clear(&changes->rowids);
    key_set_clear(&changes->overwritten);
    VECTOR_FREE(&changes->rows);
    key_list_free(&changes->keys);
}

void changes_forget_insert_reading(LanceTable *table) {
    if (!table->changes)
        return;
    reading_release(table->changes->insert_reading);
    table->changes->insert_reading = NULL;
}

void changes_forget(LanceTable *table) {
    Changes *changes = table->changes;
    if (!changes)
        return;
    forget_statement(changes);
    key_set_free(&changes->rowids);
    key_set_free(&changes->overwritten);
    reading_release(changes->insert_reading);
    probe_free(&changes->probe);
    arena_free(&changes->row_memory);
    free(changes);
    table->changes = NULL;
}

static bool begin_statement(Changes *changes, Reading *reading, Error *error) {
    forget_statement(changes);
    if (!key_list_init(&changes->keys, &reading->table->columns, error))
        return false;
    changes->reading = reading;
    reading->references++;
    return true;
}

// Where a column outside the key decides the shard, a row of the base table belongs to the shard of
// its old value. Two connections that change that value then meet in one shard.
static bool find_shard(const BaseTable *base, const MergeCursor *at, NotedRow *noted,
                       Error *error) {
    const Part *part = merge_part(at->merge);
    noted->has_shard = noted->was_in_shard = part->kind != PART_BASE;
    noted->shard = part->shard;
    if (noted->has_shard || base->sharding.kind == SHARDING_MANUAL ||
        base_table_routes_by_key(base))
        return true;
    const Column *values = &at->rows.batch->columns[base->sharding_column];
    noted->has_shard = base->sharding.kind == SHARDING_BUCKET || !column_is_null(values, at->row);
    return !noted->has_shard || base_table_route(base, values, at->row, &noted->shard, error);
}

static Bytes bytes_of_rowid(const int64_t *rowid) {
    return (Bytes){(const uint8_t *)rowid, sizeof *rowid};
}

bool changes_note_row(Reading *reading, const MergeCursor *at, int64_t rowid, Error *error) {
    LanceTable *table = reading->table;
    const Batch *batch = at->rows.batch;
    Changes *changes = changes_of(table, error);
    if (!changes || (changes->reading != reading && !begin_statement(changes, reading, error)))
        return false;
    // Such a row cannot be written back, and xUpdate will say so.
    if (key_is_null(batch, at->row) || batch->schema->field_count != table->columns.field_count ||
        key_set_contains(&changes->rowids, bytes_of_rowid(&rowid)))
        return true;
    NotedRow noted = {.is_committed = merge_part(at->merge)->kind != PART_TRANSACTION,
                      .digest = row_digest(batch, at->row)};
    size_t key, number;
    if (!VECTOR_RESERVE(&changes->rows, 1))
        return fail_no_memory(error);
    if (!find_shard(reading->view.base, at, &noted, error) ||
        !key_list_add(&changes->keys, batch, at->row, &key, error) ||
        !key_set_add(&changes->rowids, bytes_of_rowid(&rowid), &number, error))
        return false;
    noted.key = (uint32_t)key;
    changes->rows.items[changes->rows.count++] = noted;
    return true;
}

NotedRow *changes_find_row(Changes *changes, int64_t rowid, Error *error) {
    size_t number = key_set_find(&changes->rowids, bytes_of_rowid(&rowid));
    if (number != KEY_ABSENT)
        return &changes->rows.items[number];
    fail(error, "a row cannot be changed: its key is NULL, or another statement changed the table "
                "while this one was reading it");
    return NULL;
}
