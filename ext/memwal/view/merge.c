// Opens the parts of a view one after another, and decides which of their rows stand.
#include "memwal/view/merge.h"

#include "columnar/key_block.h"
#include "format/arrow/arrow.h"
#include "table/rows/table_rows.h"

enum {
    LOG_PARTS = 2,
    MOST_KEPT_SOURCES = 128
};

// A source that look-ups come back to.
typedef struct {
    const void *owner;
    RowSource *source;
} KeptSource;

struct Merge {
    RowSource base;
    View *view;
    const Schema *schema;
    KeyFinder *base_finder;
    bool *wanted, *wanted_with_key;
    MergeRequest request;

    ShardIndexes shards;
    size_t next_shard, next_part; // `next_shard` goes one further for the base table
    const ShardRows *shard;
    Part part;
    RowSource *current;
    bool owns_current;
    VECTOR(KeptSource) kept;
    RowRanges ranges;

    // Parts are numbered from 1 as they are opened. Each key that was met has the last part in
    // which a row of it stood. A look-up numbers keys by its own list, and a scan by `met`.
    KeySet met;
    VECTOR(size_t) holders;
    size_t part_number, first_part_of_shard;
    size_t met_count, met_in_shard_count;

    Buffer hidden;
    KeyBlock block;
};

const char *part_name(const Part *part) {
    return part->kind == PART_BASE ? "base" : part->kind == PART_SSTABLE ? "sstable" : "wal";
}

int64_t part_row_id(const Part *part, uint64_t row_number) {
    if (part->kind == PART_BASE)
        return (int64_t)row_number;
    uint64_t hash = key_hash(part->generation * 2 + (part->kind == PART_SSTABLE),
                             (Bytes){part->shard.bytes, sizeof part->shard.bytes});
    return INT64_MIN + (int64_t)((hash >> 2) + part->rows_before + row_number);
}

const Part *merge_part(const Merge *merge) {
    return &merge->part;
}

RowSource *merge_source(Merge *merge) {
    return &merge->base;
}

// ---- Opening the parts

static bool hides_older_rows(const Merge *merge) {
    return merge->schema->key_count > 0 && merge->view->kind != VIEW_PHYSICAL;
}

static const bool *wanted_of_part(const Merge *merge) {
    bool compares = merge->part.kind == PART_BASE ? merge->met_count > 0 : hides_older_rows(merge);
    return compares || merge->request.keys ? merge->wanted_with_key : merge->wanted;
}

static void leave_part(Merge *merge) {
    if (merge->owns_current)
        row_source_close(merge->current);
    merge->current = NULL;
}

static bool open_log(Merge *merge, LogPrefix prefix, Error *error) {
    LogReading reading = {prefix, merge->schema, wanted_of_part(merge), merge->request.keys,
                          merge->view->kind == VIEW_PHYSICAL};
    merge->owns_current = true;
    return !prefix.count || row_log_source(reading, &merge->current, error);
}

// `sstable` is NULL for the base table.
static bool open_files(Merge *merge, PendingSstable *sstable, Error *error) {
    Snapshot *snapshot = merge->view->base->snapshot;
    const bool *wanted = wanted_of_part(merge);
    merge->owns_current = true;
    return sstable ? sstable_source(&sstable->files, wanted, &merge->current, error)
                   : table_rows_open(&snapshot->manifest, merge->schema, wanted, &merge->current,
                                     error);
}

static bool reopen_files(Merge *merge, PendingSstable *sstable, Error *error) {
    for (size_t i = 0; i < merge->kept.count; i++) {
        if (merge->kept.items[i].owner == sstable) {
            merge->current = merge->kept.items[i].source;
            merge->owns_current = false;
            return true;
        }
    }
    if (!open_files(merge, sstable, error))
        return false;
    KeptSource kept = {sstable, merge->current};
    if ((!sstable || merge->kept.count < MOST_KEPT_SOURCES) && VECTOR_APPEND(&merge->kept, kept))
        merge->owns_current = false;
    return true;
}

static bool open_stored(Merge *merge, PendingSstable *sstable, Error *error) {
    RowRanges *ranges = &merge->ranges;
    if (!merge->request.keys)
        return open_files(merge, sstable, error);
    if (!key_finder_find(sstable ? sstable->finder : merge->base_finder, merge->request.keys,
                         sstable && merge->view->kind == VIEW_PHYSICAL, ranges, error))
        return false;
    return !ranges->count ||
           (reopen_files(merge, sstable, error) &&
            row_source_choose(merge->current, ranges->items, ranges->count, error));
}

// The unflushed view gives rows in the order they came.
static bool open_shard_part(Merge *merge, size_t place, Error *error) {
    const ShardRows *shard = merge->shard;
    merge->part = (Part){PART_SSTABLE, shard->id, shard->next_generation};
    if (place >= LOG_PARTS) {
        PendingSstable *sstable = shard->sstables.items[place - LOG_PARTS];
        merge->part.generation = sstable->generation;
        return pending_sstables_open(&shard->sstables, place - LOG_PARTS, merge->view->base,
                                     merge->request.keys != NULL, error) &&
               open_stored(merge, sstable, error);
    }
    bool is_wal = (place == 0) == (merge->view->kind == VIEW_UNFLUSHED);
    merge->part.kind = is_wal ? PART_WAL : PART_TRANSACTION;
    merge->part.rows_before = is_wal ? 0 : shard->wal.count;
    return open_log(merge, is_wal ? shard->wal : shard->transaction, error);
}

static bool has_met_all(const Merge *merge, size_t count) {
    return merge->request.keys && count == key_list_count(merge->request.keys);
}

// Leaves `current` NULL after the last part.
static bool open_next_part(Merge *merge, Error *error) {
    leave_part(merge);
    bool ok = true;
    while (ok && !merge->current && merge->next_shard <= merge->shards.count) {
        merge->part_number++;
        if (merge->shard && merge->next_part < LOG_PARTS + merge->shard->sstables.count &&
            !has_met_all(merge, merge->met_in_shard_count)) {
            ok = open_shard_part(merge, merge->next_part++, error);
        } else if (merge->next_shard < merge->shards.count) {
            merge->shard = &merge->view->shards.items[merge->shards.items[merge->next_shard++]];
            merge->first_part_of_shard = merge->part_number;
            merge->next_part = merge->met_in_shard_count = 0;
        } else {
            merge->next_shard++;
            merge->part = (Part){PART_BASE};
            ok = merge->view->kind == VIEW_UNFLUSHED || merge->request.without_base ||
                 has_met_all(merge, merge->met_count) || open_stored(merge, NULL, error);
        }
    }
    return ok;
}

// ---- Deciding on rows

// Notes that the current part of a shard has the key. False if a newer part of the shard has it.
static bool claim_key(Merge *merge, size_t number) {
    size_t *holder = &merge->holders.items[number];
    if (*holder >= merge->first_part_of_shard)
        return *holder == merge->part_number;
    merge->met_count += *holder == 0;
    merge->met_in_shard_count++;
    *holder = merge->part_number;
    return true;
}

static bool hide_all_but_keys(Merge *merge, const Batch *batch, uint8_t *hidden, Error *error) {
    for (size_t row = 0, number = 0; number != KEY_ABSENT; row++) {
        size_t passed = row;
        if (!key_list_seek(merge->request.keys, batch, &row, &number, error))
            return false;
        for (; passed < row; passed++)
            bitmap_set(hidden, passed);
        if (number == KEY_ABSENT || bitmap_get(hidden, row) || !hides_older_rows(merge))
            continue;
        if (merge->part.kind == PART_BASE ? merge->holders.items[number]
                                          : !claim_key(merge, number))
            bitmap_set(hidden, row);
    }
    return true;
}

static bool stands_in_shard(Merge *merge, Bytes key, bool *stands, Error *error) {
    if (merge->view->kind == VIEW_UNFLUSHED) {
        *stands = !log_prefix_has_key(merge->shard->transaction, key);
        return true;
    }
    size_t number;
    if (!key_set_add(&merge->met, key, &number, error))
        return false;
    if (number == merge->holders.count && !VECTOR_PUSH(&merge->holders))
        return fail_no_memory(error);
    *stands = claim_key(merge, number);
    return true;
}

static bool scan_compares_keys(const Merge *merge) {
    if (merge->view->kind == VIEW_UNFLUSHED)
        return hides_older_rows(merge) && merge->part.kind == PART_WAL &&
               merge->shard->transaction.count > 0;
    return merge->part.kind == PART_BASE ? merge->met_count > 0 : hides_older_rows(merge);
}

static bool hide_in_block(Merge *merge, const Batch *batch, uint8_t *hidden, Error *error) {
    const KeyBlock *block = &merge->block;
    bool in_base = merge->part.kind == PART_BASE;
    size_t numbers[KEY_SET_AT_ONCE];
    if (in_base)
        key_set_find_each(&merge->met, block->keys, block->count, numbers);
    else if (!key_set_expect(&merge->met, block->keys, block->count, error))
        return false;
    for (size_t i = 0, row = block->first; i < block->count; i++, row++) {
        if ((in_base && numbers[i] == KEY_ABSENT) || bitmap_get(hidden, row) ||
            (block->has_null && key_is_null(batch, row)))
            continue;
        bool stands = false;
        if (!in_base && !stands_in_shard(merge, block->keys[i], &stands, error))
            return false;
        if (!stands)
            bitmap_set(hidden, row);
    }
    return true;
}

static bool hide_replaced(Merge *merge, const Batch *batch, uint8_t *hidden, Error *error) {
    KeyBlock *block = &merge->block;
    block->first = block->count = 0;
    bool ok = key_check_flushable(merge->schema, error);
    while (ok && (ok = key_block_next(block, batch, error)) && block->count)
        ok = hide_in_block(merge, batch, hidden, error);
    return ok;
}

static bool check_log_columns(const Merge *merge, Error *error) {
    for (size_t i = 0; merge->part.kind == PART_WAL && i < merge->schema->field_count; i++) {
        const Field *field = &merge->schema->fields[i];
        if (merge->wanted_with_key[i] && arrow_find_undecodable(field))
            return fail(error,
                        "%s: column \"%s\" (%s) cannot be read from the WAL of shard %s until "
                        "Lance has flushed it",
                        merge->view->base->snapshot->store->uri, field->name, field->logical_type,
                        shard_id_format(merge->part.shard).text);
    }
    return true;
}

static bool decide(Merge *merge, SourceBatch *rows, Error *error) {
    bool physical = merge->view->kind == VIEW_PHYSICAL, compares = scan_compares_keys(merge);
    bool drops_tombstones = rows->tombstones && !physical && !merge->request.with_tombstones;
    if (physical && merge->part.kind != PART_BASE)
        rows->hidden = NULL;
    if (!merge->request.keys && !compares && !drops_tombstones)
        return true;
    size_t size = bitmap_size(rows->batch->row_count);
    buffer_truncate(&merge->hidden, 0);
    uint8_t *hidden = buffer_extend_zeroed(&merge->hidden, size);
    if (!hidden)
        return fail_no_memory(error);
    if (rows->hidden)
        memcpy(hidden, rows->hidden, size);
    rows->hidden = hidden;
    if (merge->request.keys ? !hide_all_but_keys(merge, rows->batch, hidden, error)
                            : compares && !hide_replaced(merge, rows->batch, hidden, error))
        return false;
    for (size_t i = 0; drops_tombstones && i < size; i++)
        hidden[i] |= rows->tombstones[i];
    return true;
}

static bool next(RowSource *source, SourceBatch *rows, Error *error) {
    Merge *merge = (Merge *)source;
    *rows = (SourceBatch){0};
    do {
        if (merge->current && !row_source_next(merge->current, rows, error))
            return false;
        if (rows->batch)
            return check_log_columns(merge, error) && decide(merge, rows, error);
        if (!open_next_part(merge, error))
            return false;
    } while (merge->current);
    return true;
}

// ---- The merge itself

bool merge_start(Merge *merge, MergeRequest request, Error *error) {
    leave_part(merge);
    merge->request = request;
    merge->shard = NULL;
    merge->next_shard = merge->part_number = merge->met_count = merge->holders.count = 0;
    key_set_clear(&merge->met);
    for (size_t i = 0; request.keys && i < key_list_count(request.keys); i++)
        if (!VECTOR_PUSH(&merge->holders))
            return fail_no_memory(error);
    return view_select(merge->view, request.keys, &merge->shards, error);
}

static void close_merge(RowSource *source) {
    merge_free((Merge *)source);
}

Merge *merge_create_uniform(View *view, bool wanted, Error *error) {
    const Schema *schema = &view->base->snapshot->schema;
    size_t size = schema->field_count * sizeof wanted;
    Merge *merge = calloc(1, sizeof *merge + 2 * size);
    if (!merge) {
        fail_no_memory(error);
        return NULL;
    }
    merge->base = (RowSource){next, close_merge};
    merge->view = view;
    merge->schema = schema;
    merge->base_finder = view->base->finder;
    merge->wanted = memset(merge + 1, wanted, size);
    merge->wanted_with_key = memset(merge->wanted + schema->field_count, wanted, size);
    for (size_t member = 0; view->base->finder && member < schema->key_count; member++)
        merge->wanted_with_key[key_position(schema, member)] = true;
    return merge;
}

Merge *merge_create(View *view, const bool *wanted, Error *error) {
    Merge *merge = merge_create_uniform(view, false, error);
    for (size_t i = 0; merge && i < merge->schema->field_count; i++)
        if (wanted[i])
            merge->wanted[i] = merge->wanted_with_key[i] = true;
    return merge;
}

void merge_look_up_by(Merge *merge, const ColumnFinder *column) {
    merge->schema = &column->as_key.schema;
    merge->base_finder = column->finder;
    merge->wanted_with_key[key_position(merge->schema, 0)] = true;
}

void merge_free(Merge *merge) {
    if (!merge)
        return;
    leave_part(merge);
    for (size_t i = 0; i < merge->kept.count; i++)
        row_source_close(merge->kept.items[i].source);
    VECTOR_FREE(&merge->kept);
    VECTOR_FREE(&merge->shards);
    VECTOR_FREE(&merge->ranges);
    VECTOR_FREE(&merge->holders);
    key_set_free(&merge->met);
    buffer_free(&merge->hidden);
    key_block_free(&merge->block);
    free(merge);
}

bool merge_cursor_find_row(MergeCursor *cursor, Error *error) {
    for (;;) {
        const SourceBatch *rows = &cursor->rows;
        while (cursor->row < cursor->end && rows->hidden && bitmap_get(rows->hidden, cursor->row))
            cursor->row++;
        if (cursor->row < cursor->end)
            return true;
        cursor->row = cursor->end = 0;
        if (!row_source_next(merge_source(cursor->merge), &cursor->rows, error))
            return false;
        if (!rows->batch)
            return true;
        cursor->end = rows->batch->row_count;
    }
}

bool merge_cursor_start(MergeCursor *cursor, MergeRequest request, Error *error) {
    cursor->row = cursor->end = 0;
    return merge_start(cursor->merge, request, error) && merge_cursor_find_row(cursor, error);
}
