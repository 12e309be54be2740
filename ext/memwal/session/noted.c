// Notes the key, the shard and the values of each row that a statement may change.
#include "memwal/session/noted.h"

// So that a small limit does not hinder a statement that reads rowids in its condition.
#define ALWAYS_NOTED_BYTES (4 * MIB)

enum {
    ROWS_BETWEEN_CHECKS = 16
};

void noted_free(NotedRows *noted) {
    key_set_free(&noted->rowids);
    VECTOR_FREE(&noted->rows);
    key_list_free(&noted->keys);
    VECTOR_FREE(&noted->key_facts);
    batch_free(&noted->values);
    snapshot_release(noted->snapshot);
    reading_hold(&noted->reading, NULL);
    *noted = (NotedRows){0};
}

// A rowid means the same row in every view of one version, so a snapshot may widen meanwhile.
static bool follow_cursor(NotedRows *noted, const SessionCursor *cursor, Error *error) {
    Snapshot *snapshot = cursor->reading->view.base->snapshot;
    if (!noted->snapshot || !snapshot_is_same(noted->snapshot, snapshot) ||
        noted->mark != cursor->mark) {
        noted_free(noted);
        if ((snapshot->mem_wal && !key_list_init(&noted->keys, &snapshot->schema, error)) ||
            !batch_init(&noted->values, &snapshot->schema, error))
            return false;
        noted->snapshot = snapshot_retain(snapshot);
        noted->mark = cursor->mark;
    }
    reading_hold(&noted->reading, cursor->reading);
    return true;
}

static bool routes_by_other_column(const BaseTable *base) {
    return base->sharding.source && !base->sharding.is_by_key;
}

void noted_want_columns(const Reading *reading, bool *wanted) {
    const BaseTable *base = reading->view.base;
    const Schema *schema = &base->snapshot->schema;
    for (size_t member = 0; base->snapshot->mem_wal && base->finder && member < schema->key_count;
         member++)
        wanted[key_position(schema, member)] = true;
    if (routes_by_other_column(base))
        wanted[base->sharding.column] = true;
}

// Where a column outside the key decides the shard, a row of the base table belongs to the shard of
// its old value. Two connections that change that value then meet in one shard.
static bool find_shard(const BaseTable *base, const MergeCursor *at, NotedRow *row, Error *error) {
    const Part *part = merge_part(at->merge);
    row->has_shard = row->was_in_shard = part->kind != PART_BASE;
    row->shard = part->shard;
    if (row->has_shard || !routes_by_other_column(base))
        return true;
    const Column *values = &at->rows.batch->columns[base->sharding.column];
    row->has_shard = base->sharding.kind == SHARDING_BUCKET || !column_is_null(values, at->row);
    return !row->has_shard || sharding_route(&base->sharding, values, at->row, &row->shard, error);
}

static Bytes bytes_of_rowid(const int64_t *rowid) {
    return (Bytes){(const uint8_t *)rowid, sizeof *rowid};
}

static bool add_row(NotedRows *noted, const MergeCursor *at, int64_t rowid, size_t *number,
                    Error *error) {
    PartKind kind = merge_part(at->merge)->kind;
    NotedRow row = {.values = NO_VALUES, .in_files = kind == PART_BASE || kind == PART_SSTABLE};
    size_t key;
    if (!VECTOR_RESERVE(&noted->rows, 1) || !VECTOR_RESERVE(&noted->key_facts, 1))
        return fail_no_memory(error);
    if (!noted->snapshot->mem_wal) {
        bool ok = key_set_add(&noted->rowids, bytes_of_rowid(&rowid), number, error);
        noted->rows.items[noted->rows.count] = (NotedRow){.values = NO_VALUES};
        noted->rows.count += ok;
        return ok;
    }
    if (!find_shard(noted->reading->view.base, at, &row, error) ||
        !key_list_add(&noted->keys, at->rows.batch, at->row, &key, error))
        return false;
    if (key == noted->key_facts.count)
        noted->key_facts.items[noted->key_facts.count++] = (NotedKey){.copies = 1};
    if (!key_set_add(&noted->rowids, bytes_of_rowid(&rowid), number, error))
        return false;
    row.key = (uint32_t)key;
    noted->key_facts.items[key].noted++;
    noted->rows.items[noted->rows.count++] = row;
    return true;
}

// Each change takes at least its key. An UPDATE may well make a row smaller, and so gets more room.
static bool is_over_limit(const NotedRows *noted, uint64_t limit) {
    size_t values = batch_memory(&noted->values);
    return noted->rows.count * sizeof(NotedRow) + values > ALWAYS_NOTED_BYTES &&
           (batch_memory(&noted->keys.rows) > limit || values / 2 > limit);
}

static void give_up(NotedRows *noted, uint64_t limit) {
    NotedRows kept = {.snapshot = noted->snapshot, .mark = noted->mark, .passed_limit = limit};
    noted->snapshot = NULL;
    noted_free(noted);
    *noted = kept;
}

bool noted_add(NotedRows *noted, const SessionCursor *cursor, int64_t rowid, bool with_values,
               uint64_t limit, Error *error) {
    const MergeCursor *at = &cursor->at;
    const BaseTable *base = cursor->reading->view.base;
    // Such a row cannot be written back, and noted_find will say so.
    if (cursor->is_undone ||
        (base->snapshot->mem_wal && (!base->finder || key_is_null(at->rows.batch, at->row))))
        return true;
    if (!follow_cursor(noted, cursor, error))
        return false;
    if (noted->rows.count % ROWS_BETWEEN_CHECKS == 0 && is_over_limit(noted, limit))
        give_up(noted, limit);
    if (noted->passed_limit || (!base->snapshot->mem_wal && !with_values))
        return true;
    size_t number = key_set_find(&noted->rowids, bytes_of_rowid(&rowid));
    if (number == KEY_ABSENT && !add_row(noted, at, rowid, &number, error))
        return false;
    NotedRow *row = &noted->rows.items[number];
    size_t kept = noted->values.row_count;
    if (!with_values || row->values != NO_VALUES)
        return true;
    if (!batch_append_range(&noted->values, at->rows.batch, at->row, 1, error)) {
        batch_truncate(&noted->values, kept);
        return false;
    }
    row->values = (uint32_t)kept;
    return true;
}

NotedRow *noted_find(NotedRows *noted, int64_t rowid, Error *error) {
    size_t number = key_set_find(&noted->rowids, bytes_of_rowid(&rowid));
    if (number != KEY_ABSENT)
        return &noted->rows.items[number];
    if (noted->passed_limit)
        fail_as_too_large(noted->passed_limit, error);
    else
        fail(error, "a row cannot be changed: its key is NULL, or another statement changed the "
                    "table while this one was reading it");
    return NULL;
}

// The rows that one part has of a key.
typedef struct {
    int64_t part;
    uint32_t count;
} Run;

static bool count_copy(NotedRows *noted, const MergeCursor *at, Run *runs, Error *error) {
    size_t row = at->row, key;
    if (!key_list_seek(&noted->keys, at->rows.batch, &row, &key, error))
        return false;
    int64_t part = part_row_id(merge_part(at->merge), 0);
    runs[key] = (Run){part, runs[key].part == part ? runs[key].count + 1 : 1};
    NotedKey *facts = &noted->key_facts.items[key];
    facts->copies = (uint32_t)size_max(facts->copies, runs[key].count);
    return true;
}

bool noted_count_copies(NotedRows *noted, Error *error) {
    bool in_files = false;
    for (size_t i = 0; !in_files && i < noted->rows.count; i++)
        in_files = noted->rows.items[i].in_files;
    if (!in_files)
        return true;
    Run *runs = calloc(noted->key_facts.count, sizeof *runs);
    if (!runs)
        return fail_no_memory(error);
    MergeCursor at = {reading_take_merge(noted->reading, (MergeShape){VIEW_MERGED}, error)};
    bool ok = at.merge && merge_cursor_start(&at, (MergeRequest){&noted->keys}, error);
    while (ok && !merge_cursor_at_end(&at))
        ok = count_copy(noted, &at, runs, error) && merge_cursor_next(&at, error);
    reading_give_back(noted->reading, at.merge);
    free(runs);
    return ok;
}
