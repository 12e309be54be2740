// Lists the parts of a view that a request needs, and gives their rows one part after another.
#include "memwal/view/merge.h"

#include "format/arrow/arrow.h"
#include "memwal/view/base_scan.h"
#include "memwal/view/precedence.h"
#include "memwal/view/sstables_ahead.h"
#include "util/order.h"

enum {
    MOST_KEPT_SOURCES = 128
};

typedef struct {
    Part part;
    Entrance entrance;
    LogPrefix log;   // PART_TRANSACTION, PART_WAL; it is held
    LogPrefix later; // as in LogReading; the next step holds it
    bool is_draft;   // PART_BASE: the rows that a draft adds to it
} Step;

// A source that look-ups come back to.
typedef struct {
    const PendingSstable *owner;
    RowSource *source;
} KeptSource;

struct Merge {
    RowSource base;
    View *view;
    MergeShape shape;
    const Schema *schema;
    bool *wanted_with_key;
    MergeRequest request;

    ShardIndexes shards;
    VECTOR(Step) steps;
    size_t next_step;
    PendingSstables sstables; // of the steps; the view holds them
    SstablesAhead ahead;
    Part part;
    RowSource *current;
    bool owns_current;
    bool is_sifted; // it applies the conditions itself
    VECTOR(KeptSource) kept;
    RowRanges ranges;

    DraftState drafted;    // it holds the draft, which may be NULL
    RowSource *draft_rows; // of that draft, once it is needed

    Precedence precedence;
    Buffer hidden, scratch;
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

void merge_set_part(Merge *merge, const Part *part) {
    merge->part = *part;
}

RowSource *merge_source(Merge *merge) {
    return &merge->base;
}

// ---- Listing the parts

static bool add_step(Merge *merge, Step step, size_t first_of_shard, Error *error) {
    if (step.part.kind != PART_BASE)
        step.entrance = merge->steps.count == first_of_shard ? ENTERS_SHARD : ENTERS_OLDER_PART;
    if (!VECTOR_APPEND(&merge->steps, step))
        return fail_no_memory(error);
    (void)log_prefix_hold(step.log);
    return true;
}

static bool list_logs(Merge *merge, const ShardRows *shard, Error *error) {
    size_t first = merge->steps.count;
    Step wal = {{PART_WAL, shard->id, shard->next_generation}, .log = shard->wal};
    Step own = {{PART_TRANSACTION, shard->id, shard->next_generation, shard->wal.count}};
    if (!merge->request.without_transaction)
        own.log = shard->transaction;
    Step steps[] = {own, wal};
    if (merge->shape.kind == VIEW_UNFLUSHED) { // which gives rows in the order they came
        wal.later = own.log;
        steps[0] = wal;
        steps[1] = own;
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].log.count && !add_step(merge, steps[i], first, error))
            return false;
    return true;
}

static void take_draft(Merge *merge, Draft *draft) {
    if (draft != merge->drafted.draft) {
        row_source_close(merge->draft_rows);
        merge->draft_rows = NULL;
        draft_hold(&merge->drafted.draft, draft);
    }
    merge->drafted = draft ? draft_state(draft) : (DraftState){0};
}

// Its rows are chosen now, since more may have come by their turn.
static bool list_draft(Merge *merge, Error *error) {
    bool shows = view_parts(merge->shape.kind).wal && !merge->request.without_transaction;
    take_draft(merge, shows ? merge->view->draft : NULL);
    return !merge->drafted.rows ||
           ((merge->draft_rows ||
             draft_rows_open(merge->drafted.draft, merge->schema, merge->wanted_with_key,
                             &merge->draft_rows, error)) &&
            draft_rows_start(merge->draft_rows, merge->request.keys, error) &&
            add_step(merge, (Step){{PART_BASE}, ENTERS_BASE, .is_draft = true}, 0, error));
}

static bool list_steps(Merge *merge, Error *error) {
    ViewParts parts = view_parts(merge->shape.kind);
    merge->shards.count = 0;
    if (merge->shape.kind != VIEW_BASE &&
        !view_select(merge->view, merge->request.keys, &merge->shards, error))
        return false;
    for (size_t i = 0; i < merge->shards.count; i++) {
        size_t first = merge->steps.count;
        const ShardRows *shard = &merge->view->shards.items[merge->shards.items[i]];
        if (!shard->loaded)
            return fail(error, "shard %s was not read", shard_id_format(shard->id).text);
        if (parts.wal && !list_logs(merge, shard, error))
            return false;
        for (size_t place = 0; parts.sstables && place < shard->sstables.count; place++) {
            PendingSstable *sstable = shard->sstables.items[place];
            Step step = {
                {PART_SSTABLE, shard->id, sstable->generation, .place = merge->sstables.count}};
            if (!(VECTOR_APPEND(&merge->sstables, sstable) || fail_no_memory(error)) ||
                !add_step(merge, step, first, error))
                return false;
        }
    }
    return !parts.base || merge->request.without_base ||
           (add_step(merge, (Step){{PART_BASE}, ENTERS_BASE}, 0, error) &&
            list_draft(merge, error));
}

// ---- Opening them

static void leave_part(Merge *merge) {
    if (merge->owns_current)
        row_source_close(merge->current);
    merge->current = NULL;
}

static void drop_steps(Merge *merge) {
    leave_part(merge);
    for (size_t i = 0; i < merge->steps.count; i++)
        row_log_release(merge->steps.items[i].log.log);
    merge->steps.count = merge->next_step = merge->sstables.count = 0;
    sstables_ahead_free(&merge->ahead);
}

static KeyList *keys_to_find(const Merge *merge) {
    return merge->request.keys ? merge->request.keys : merge->request.alike;
}

static const bool *wanted_of_part(const Merge *merge) {
    return precedence_needs_keys(&merge->precedence) || merge->request.alike
               ? merge->wanted_with_key
               : merge->shape.wanted;
}

static bool open_log(Merge *merge, const Step *step, Error *error) {
    LogReading reading = {step->log,           step->later,
                          merge->schema,       wanted_of_part(merge),
                          merge->request.keys, merge->shape.kind == VIEW_PHYSICAL};
    merge->owns_current = true;
    return row_log_source(reading, &merge->current, error);
}

// From the current step's SSTable on.
static bool read_ahead(Merge *merge, Error *error) {
    size_t place = merge->part.place;
    return sstables_ahead_reach(&merge->ahead, &merge->sstables, place, keys_to_find(merge), error);
}

// `sstable` is NULL for the base table.
static bool open_files(Merge *merge, PendingSstable *sstable, Error *error) {
    Snapshot *snapshot = merge->view->base->snapshot;
    const bool *wanted = wanted_of_part(merge);
    merge->owns_current = true;
    return sstable ? read_ahead(merge, error) &&
                         sstable_source(&sstable->files, wanted, &merge->current, error)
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

static bool list_chosen(Merge *merge, Error *error) {
    const SstableRowList *chosen = merge->request.chosen_of_sstables;
    size_t place = merge->part.place;
    merge->ranges.count = 0;
    for (size_t i = count_below_u64(chosen->items, chosen->count, sizeof(SstableRow), place);
         i < chosen->count && chosen->items[i].place == place; i++)
        if (!VECTOR_APPEND(&merge->ranges, ((RowRange){chosen->items[i].number, 1})))
            return fail_no_memory(error);
    return true;
}

static bool open_stored(Merge *merge, PendingSstable *sstable, KeyFinder *finder, Error *error) {
    RowRanges *ranges = &merge->ranges;
    const ScanRequest *scan = &merge->request.scan;
    if (!keys_to_find(merge) && !sstable && (scan->conditions || scan->chosen || scan->start)) {
        merge->owns_current = merge->is_sifted = true;
        return base_scan_open(&merge->view->cache->base, merge->schema, wanted_of_part(merge),
                              *scan, &merge->current, error);
    }
    if (!keys_to_find(merge) && !(sstable && merge->request.chosen_of_sstables))
        return open_files(merge, sstable, error);
    if (keys_to_find(merge)
            ? !key_finder_find(finder, keys_to_find(merge),
                               sstable && merge->shape.kind == VIEW_PHYSICAL, ranges, error)
            : !list_chosen(merge, error))
        return false;
    return !ranges->count ||
           (reopen_files(merge, sstable, error) &&
            row_source_choose(merge->current, ranges->items, ranges->count, error));
}

// Leaves `current` NULL where a look-up has nothing to read.
static bool open_step(Merge *merge, const Step *step, Error *error) {
    const BaseTable *base = merge->view->base;
    const ColumnFinder *column = merge->shape.by_column;
    merge->part = step->part;
    merge->is_sifted = false;
    if (!precedence_enter(&merge->precedence, step->entrance))
        return true;
    if (step->is_draft) {
        merge->current = merge->draft_rows;
        merge->owns_current = false;
        return true;
    }
    if (step->part.kind == PART_BASE)
        return open_stored(merge, NULL, column ? column->finder : base->finder, error);
    if (step->part.kind != PART_SSTABLE)
        return open_log(merge, step, error);
    PendingSstable *sstable = merge->sstables.items[step->part.place];
    const KeyList *keys = keys_to_find(merge);
    // An index that is at hand may show that no file is needed.
    return pending_sstables_open(&merge->sstables, step->part.place, base, keys != NULL, error) &&
           (!keys || key_finder_index_memory(sstable->finder) || read_ahead(merge, error)) &&
           open_stored(merge, sstable, sstable->finder, error);
}

// ---- Giving their rows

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

static bool hide_rows(Merge *merge, SourceBatch *rows, Error *error) {
    bool physical = merge->shape.kind == VIEW_PHYSICAL;
    bool compares = precedence_needs_keys(&merge->precedence);
    bool drops_tombstones = rows->tombstones && !physical && !merge->request.with_tombstones;
    if (physical && merge->part.kind != PART_BASE)
        rows->hidden = NULL;
    bool has_deletions = merge->part.kind == PART_BASE && merge->drafted.deletions > 0;
    const Conditions *conditions = merge->is_sifted ? NULL : merge->request.scan.conditions;
    if (!compares && !drops_tombstones && !has_deletions && !conditions)
        return true;
    size_t size = bitmap_size(rows->batch->row_count);
    buffer_truncate(&merge->hidden, 0);
    uint8_t *hidden = buffer_extend_zeroed(&merge->hidden, size);
    if (!hidden)
        return fail_no_memory(error);
    if (rows->hidden)
        memcpy(hidden, rows->hidden, size);
    rows->hidden = hidden;
    if ((has_deletions && !draft_hide(merge->drafted, rows, &merge->scratch, hidden, error)) ||
        (compares && !precedence_hide(&merge->precedence, rows->batch, hidden, error)))
        return false;
    for (size_t i = 0; drops_tombstones && i < size; i++)
        hidden[i] |= rows->tombstones[i];
    return !conditions || conditions_hide(conditions, rows->batch, &merge->scratch, hidden, error);
}

static bool next(RowSource *source, SourceBatch *rows, Error *error) {
    Merge *merge = (Merge *)source;
    *rows = (SourceBatch){0};
    for (;;) {
        if (merge->current && !row_source_next(merge->current, rows, error))
            return false;
        if (rows->batch)
            return check_log_columns(merge, error) && hide_rows(merge, rows, error);
        leave_part(merge);
        if (merge->next_step == merge->steps.count)
            return true;
        if (!open_step(merge, &merge->steps.items[merge->next_step++], error))
            return false;
    }
}

// ---- The merge itself

bool merge_start(Merge *merge, MergeRequest request, Error *error) {
    // The logs of the unflushed view hide their replaced rows themselves.
    bool replaces = merge->schema->key_count > 0 && merge->shape.kind != VIEW_PHYSICAL &&
                    merge->shape.kind != VIEW_UNFLUSHED;
    drop_steps(merge);
    merge->request = request;
    if (precedence_start(&merge->precedence, request.keys, replaces, error) &&
        list_steps(merge, error))
        return true;
    drop_steps(merge);
    return false;
}

void merge_pass_shards(Merge *merge, Merge *earlier) {
    Precedence fresh = merge->precedence;
    merge->precedence = earlier->precedence;
    earlier->precedence = fresh;
    while (merge->steps.items[merge->next_step].part.kind != PART_BASE)
        merge->next_step++;
}

static void close_merge(RowSource *source) {
    merge_free((Merge *)source);
}

Merge *merge_create(View *view, MergeShape shape, Error *error) {
    const Schema *schema =
        shape.by_column ? &shape.by_column->as_key.schema : &view->base->snapshot->schema;
    size_t size = schema->field_count * sizeof(bool);
    Merge *merge = calloc(1, sizeof *merge + 2 * size);
    if (!merge) {
        fail_no_memory(error);
        return NULL;
    }
    bool *wanted = (bool *)(merge + 1);
    if (shape.wanted)
        memcpy(wanted, shape.wanted, size);
    merge->base = (RowSource){next, close_merge};
    merge->view = view;
    merge->shape = (MergeShape){shape.kind, wanted, shape.by_column};
    merge->schema = schema;
    merge->wanted_with_key = memcpy(wanted + schema->field_count, wanted, size);
    for (size_t i = 0; (shape.by_column || view->base->finder) && i < schema->key_count; i++)
        merge->wanted_with_key[key_position(schema, i)] = true;
    return merge;
}

bool merge_has_shape(const Merge *merge, MergeShape shape) {
    size_t size = merge->schema->field_count * sizeof(bool);
    return merge->shape.kind == shape.kind && merge->shape.by_column == shape.by_column &&
           (shape.wanted ? memcmp(merge->shape.wanted, shape.wanted, size) == 0
                         : !memchr(merge->shape.wanted, true, size));
}

void merge_free(Merge *merge) {
    if (!merge)
        return;
    drop_steps(merge);
    for (size_t i = 0; i < merge->kept.count; i++)
        row_source_close(merge->kept.items[i].source);
    take_draft(merge, NULL);
    VECTOR_FREE(&merge->kept);
    VECTOR_FREE(&merge->steps);
    VECTOR_FREE(&merge->sstables);
    VECTOR_FREE(&merge->shards);
    VECTOR_FREE(&merge->ranges);
    precedence_free(&merge->precedence);
    buffer_free(&merge->hidden);
    buffer_free(&merge->scratch);
    free(merge);
}

bool merge_cursor_find_row(MergeCursor *cursor, Error *error) {
    for (;;) {
        const SourceBatch *rows = &cursor->rows;
        if (merge_cursor_settle(cursor, cursor->row))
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
