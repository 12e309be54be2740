// Remembers rows by their digests, since the files that held them may be gone by the commit.
#include "memwal/view/read_set.h"

#include <inttypes.h>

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

uint64_t row_digest(const Batch *batch, size_t row) {
    uint64_t digest = 1;
    for (size_t i = 0; i < batch->schema->field_count; i++)
        digest = digest_slot(digest, &batch->columns[i], row);
    return digest == NO_ROW_DIGEST ? 1 : digest;
}

typedef struct {
    uint64_t key_number, digest;
} ReadRow;

static Bytes bytes_of_row(const ReadRow *row) {
    return (Bytes){(const uint8_t *)row, sizeof *row};
}

bool read_set_add(ReadSet *set, Snapshot *snapshot, const Batch *keys, size_t row, uint64_t digest,
                  Error *error) {
    if (!set->first) {
        if (!key_list_init(&set->keys, &snapshot->schema, error)) {
            read_set_free(set);
            return false;
        }
        set->first = snapshot_retain(snapshot);
    }
    set->spans_versions |= snapshot != set->first && !snapshot_is_same(snapshot, set->first);
    size_t key_number, number, known = key_set_count(&set->rows);
    if (!key_list_add(&set->keys, keys, row, &key_number, error) ||
        !key_set_add(&set->rows, bytes_of_row(&(ReadRow){key_number, digest}), &number, error))
        return false;
    set->absent_count += number == known && digest == NO_ROW_DIGEST;
    return true;
}

void read_set_free(ReadSet *set) {
    key_list_free(&set->keys);
    key_set_free(&set->rows);
    snapshot_release(set->first);
    *set = (ReadSet){0};
}

// Every row that the keys have now must have been read, and every row that was read still be there.
static bool compare_rows(ReadSet *set, MergeCursor *cursor, bool *same, Error *error) {
    uint8_t *found = calloc(bitmap_size(key_set_count(&set->rows)) + 1, 1);
    size_t found_count = 0;
    bool ok = (found || fail_no_memory(error)) &&
              merge_cursor_start(cursor, (MergeRequest){&set->keys}, error);
    for (*same = true; ok && *same && !merge_cursor_at_end(cursor);) {
        const Batch *batch = cursor->rows.batch;
        size_t row = cursor->row, key_number = KEY_ABSENT;
        ok = key_list_seek(&set->keys, batch, &row, &key_number, error);
        ReadRow now = {key_number, row_digest(batch, cursor->row)};
        size_t number = key_set_find(&set->rows, bytes_of_row(&now));
        *same = number != KEY_ABSENT;
        if (*same && !bitmap_get(found, number)) {
            bitmap_set(found, number);
            found_count++;
        }
        ok = ok && merge_cursor_next(cursor, error);
    }
    *same = *same && found_count + set->absent_count == key_set_count(&set->rows);
    free(found);
    return ok;
}

static bool read_again(ReadSet *set, View *view, bool *same, Error *error) {
    *same = view_fits_keys(view, &set->keys);
    if (!*same)
        return true;
    MergeCursor cursor = {merge_create_uniform(view, true, error)};
    bool ok = cursor.merge && compare_rows(set, &cursor, same, error);
    merge_free(cursor.merge);
    return ok;
}

bool read_set_check(ReadSet *set, Snapshot *latest, Error *error) {
    if (!set->first || (!set->spans_versions && snapshot_is_same(set->first, latest)))
        return true;
    View view;
    ViewCache *cache = NULL;
    bool same = false;
    bool ok = view_open(&view, latest->store, NULL, VIEW_MERGED, &set->keys, &cache, error) &&
              read_again(set, &view, &same, error);
    view_close(&view);
    view_cache_release(cache);
    return ok && (same || fail_as(error, ERROR_CONFLICT,
                                  "%s: rows that the transaction changes have changed since it "
                                  "read them at version %" PRIu64 " of the base table",
                                  latest->store->uri, snapshot_version(set->first)));
}
