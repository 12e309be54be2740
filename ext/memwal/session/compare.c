// Sums up what a view has, and compares two such summaries.
#include "memwal/session/compare.h"

static uint64_t digest_number(uint64_t digest, uint64_t number) {
    return key_hash(digest, (Bytes){(const uint8_t *)&number, sizeof number});
}

static uint64_t digest_slot(uint64_t digest, const Column *column, size_t slot);

static uint64_t digest_items(uint64_t digest, const Column *items, size_t start, size_t end) {
    digest = digest_number(digest, end - start);
    for (size_t i = start; i < end && items->field->type.kind != TYPE_NULL; i++)
        digest = digest_slot(digest, items, i);
    return digest;
}

static uint64_t digest_slot(uint64_t digest, const Column *column, size_t slot) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_NULL || column_is_null(column, slot))
        return digest_number(~digest, 0);
    switch (type->kind) {
    case TYPE_BOOL:
        return digest_number(digest, column_integer(column, slot));
    case TYPE_LIST:
        return digest_items(digest, column->children, column_offset(column, slot),
                            column_offset(column, slot + 1));
    case TYPE_FIXED_LIST:
        return digest_items(digest, column->children, slot * type->dimension,
                            (slot + 1) * type->dimension);
    case TYPE_STRUCT:
        for (size_t i = 0; i < column->field->child_count; i++)
            digest = digest_slot(digest, &column->children[i], slot);
        return digest;
    default:
        return key_hash(digest_number(digest, column_bytes(column, slot).size),
                        column_bytes(column, slot));
    }
}

typedef struct {
    uint64_t key_number;
    ShardId shard;
} Placement;

typedef struct {
    uint64_t row_count;
    uint64_t digest;   // a sum over the rows, so their order plays no part
    KeySet placements; // of rows and tombstones, where keys were asked for
} Summary;

static bool add_row(Summary *summary, Comparison what, const MergeCursor *at, Error *error) {
    const Batch *batch = at->rows.batch;
    const Part *part = merge_part(at->merge);
    size_t row = at->row, key_number = 0, number;
    if (what.keys && !key_list_seek(what.keys, batch, &row, &key_number, error))
        return false;
    if (row != at->row) // a loose list leaves other rows in
        return true;
    if (!source_row_is_tombstone(&at->rows, row)) {
        uint64_t digest = digest_number(1, key_number);
        for (size_t i = 0; what.shape.wanted && i < batch->schema->field_count; i++)
            if (what.shape.wanted[i])
                digest = digest_slot(digest, &batch->columns[i], row);
        summary->digest += digest;
        summary->row_count++;
    }
    Placement placement = {key_number, part->shard};
    return !what.keys || part->kind == PART_BASE ||
           key_set_add(&summary->placements, (Bytes){(const uint8_t *)&placement, sizeof placement},
                       &number, error);
}

static bool summarize(Reading *reading, Comparison what, Summary *summary, Error *error) {
    MergeRequest request = {what.keys, .with_tombstones = what.keys != NULL,
                            .without_base = what.learnt == LEARNT_SHARDS,
                            .without_transaction = true};
    if (what.keys && what.keys->is_loose) {
        request.alike = what.keys;
        request.keys = NULL;
    }
    if (what.keys_column && !(what.shape.by_column = base_table_column_finder(
                                  &reading->view.cache->base, what.keys_column - 1, error)))
        return false;
    MergeCursor at = {reading_take_merge(reading, what.shape, error)};
    bool ok = at.merge && merge_cursor_start(&at, request, error);
    while (ok && !merge_cursor_at_end(&at))
        ok = add_row(summary, what, &at, error) && merge_cursor_next(&at, error);
    reading_give_back(reading, at.merge);
    return ok;
}

static bool has_same_columns(const View *then, const View *now) {
    const Schema *before = &then->base->snapshot->schema, *after = &now->base->snapshot->schema;
    bool same = before->field_count == after->field_count && before->key_count == after->key_count;
    for (size_t i = 0; same && i < before->field_count; i++)
        same = before->fields[i].id == after->fields[i].id &&
               strcmp(before->fields[i].logical_type, after->fields[i].logical_type) == 0;
    for (size_t i = 0; same && i < before->key_count; i++)
        same = before->key[i]->id == after->key[i]->id;
    return same;
}

// This spares two scans in the usual case of a conflict.
static bool has_more_unflushed_rows(const View *then, const View *now) {
    for (size_t i = 0; i < now->shards.count; i++) {
        const ShardRows *after = &now->shards.items[i];
        const ShardRows *before = view_find_shard(then, after->id);
        if (before ? before->next_generation == after->next_generation &&
                         before->wal.count < after->wal.count
                   : after->wal.count > 0)
            return true;
    }
    return false;
}

static bool is_subset(const KeySet *part, const KeySet *whole) {
    for (size_t i = 0; i < key_set_count(part); i++)
        if (!key_set_contains(whole, key_set_member(part, i)))
            return false;
    return true;
}

// A key that has come into another shard would be doubled by what rests on the earlier reading.
bool readings_compare(Reading *then, Reading *now, Comparison what, bool *same, Error *error) {
    *same = has_same_columns(&then->view, &now->view) &&
            !(what.keys_column && now->view.base->snapshot->mem_wal) &&
            (what.keys || !view_parts(what.shape.kind).wal ||
             !has_more_unflushed_rows(&then->view, &now->view));
    if (!*same)
        return true;
    Summary before = {0}, after = {0};
    bool ok = summarize(now, what, &after, error);
    if (ok && what.learnt != LEARNT_ABSENCE &&
        (what.learnt != LEARNT_SHARDS || key_set_count(&after.placements) > 0))
        ok = summarize(then, what, &before, error);
    *same = ok && is_subset(&after.placements, &before.placements) &&
            (what.learnt == LEARNT_SHARDS ||
             (before.row_count == after.row_count && before.digest == after.digest));
    key_set_free(&before.placements);
    key_set_free(&after.placements);
    return ok || error->kind == ERROR_ABSENT;
}
