// Finds, counts and forgets a writer's shards.
#include "memwal/writer/shard_set.h"

// Where the shard is, or would go.
static size_t place_of(const ShardSet *set, ShardId id, bool *found) {
    size_t low = 0, high = set->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (shard_id_compare(set->all.items[middle]->writer.shard.id, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *found = low < set->all.count && shard_id_equal(set->all.items[low]->writer.shard.id, id);
    return low;
}

static bool add(ShardSet *set, ShardId id, size_t place) {
    OpenShard *shard = VECTOR_RESERVE(&set->all, 1) ? malloc(sizeof *shard) : NULL;
    if (!shard)
        return false;
    *shard = (OpenShard){.writer = {set->store, set->rules, {set->rules->index.directory, id}}};
    OpenShard **at = set->all.items + place;
    memmove(at + 1, at, (set->all.count++ - place) * sizeof(OpenShard *));
    *at = shard;
    return true;
}

OpenShard *shard_set_touch(ShardSet *set, ShardId id, Error *error) {
    bool found;
    size_t place = place_of(set, id, &found);
    if (!VECTOR_RESERVE(&set->touched, 1) || (!found && !add(set, id, place))) {
        fail_no_memory(error);
        return NULL;
    }
    OpenShard *shard = set->all.items[place];
    if (!shard->is_touched)
        set->touched.items[set->touched.count++] = shard;
    shard->is_touched = true;
    return shard;
}

bool shard_set_holds(const ShardSet *set, ShardId id) {
    bool found;
    size_t place = place_of(set, id, &found);
    return found && set->all.items[place]->writer.claim == CLAIM_HELD;
}

void shard_set_drop_unheld_rows(ShardSet *set, ShardId id) {
    bool found;
    size_t place = place_of(set, id, &found);
    if (found && set->all.items[place]->writer.claim != CLAIM_HELD)
        memtable_reset(&set->all.items[place]->writer.memtable, 0);
}

// The writer that cuts, or that opens a later generation, goes on to flush. The others leave the
// work to it, until the load is twice the limit and it seems to have died.
static bool is_being_flushed(const ShardWriter *writer) {
    const MemTable *rows = &writer->memtable;
    return writer->is_joined &&
           (rows->cut_generation ||
            (rows->highest_generation > rows->lowest_generation && rows->highest_batches > 1));
}

void shard_set_recount(ShardSet *set, OpenShard *shard) {
    const ShardWriter *writer = &shard->writer;
    const MemTable *rows = &writer->memtable;
    size_t share = is_being_flushed(writer) ? 2 : 1;
    const uint64_t load[LOAD_KINDS] = {[LOAD_BYTES] = rows->byte_count / share,
                                       [LOAD_ROWS] = rows->row_count / share,
                                       [LOAD_BATCHES] = rows->batches.count / share};
    for (size_t kind = 0; kind < LOAD_KINDS; kind++) {
        set->load[kind] += load[kind] - shard->load[kind];
        shard->load[kind] = load[kind];
    }
    set->needs_review |= writer->claim == CLAIM_HELD &&
                         (writer->end_in_doubt || rows->through < writer->last_position ||
                          load[LOAD_BATCHES] >= set->rules->max_batches);
}

static void remove_unclaimed(ShardSet *set) {
    size_t kept = 0;
    for (size_t i = 0; i < set->all.count; i++) {
        OpenShard *shard = set->all.items[i];
        if (shard->writer.claim == CLAIM_NONE)
            free(shard);
        else
            set->all.items[kept++] = shard;
    }
    set->all.count = kept;
}

void shard_set_tidy(ShardSet *set) {
    bool has_unclaimed = false;
    for (size_t i = 0; i < set->touched.count; i++) {
        OpenShard *shard = set->touched.items[i];
        batch_free(&shard->pending);
        shard->pending_bytes = 0;
        shard->is_touched = false;
        shard->writer.staged_token = 0;
        // The commit of an entry that is still unconfirmed has failed, and must not fail the next.
        shard->writer.end_in_doubt |= shard->writer.unconfirmed.position != 0;
        shard->writer.unconfirmed = (EntryNote){0};
        if (shard->writer.claim != CLAIM_HELD)
            memtable_reset(&shard->writer.memtable, 0);
        has_unclaimed |= shard->writer.claim == CLAIM_NONE;
        shard_set_recount(set, shard);
    }
    set->touched.count = 0;
    set->revision++;
    if (has_unclaimed)
        remove_unclaimed(set);
}

void shard_set_drop_memtables(ShardSet *set) {
    shard_set_tidy(set);
    for (size_t i = 0; i < set->all.count; i++) {
        MemTable *rows = &set->all.items[i]->writer.memtable;
        memtable_reset(rows, rows->after);
        shard_set_recount(set, set->all.items[i]);
    }
}

void shard_set_drop_claims(ShardSet *set) {
    shard_set_drop_memtables(set);
    for (size_t i = 0; i < set->all.count; i++)
        free(set->all.items[i]);
    set->all.count = 0;
}

void shard_set_free(ShardSet *set) {
    shard_set_drop_claims(set);
    VECTOR_FREE(&set->all);
    VECTOR_FREE(&set->touched);
}

static void rebind_columns(Column *columns, const Field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        columns[i].field = &fields[i];
        rebind_columns(columns[i].children, fields[i].children, fields[i].child_count);
    }
}

static void rebind_batch(Batch *batch, const Schema *schema) {
    if (!batch->columns)
        return;
    batch->schema = schema;
    rebind_columns(batch->columns, schema->fields, schema->field_count);
}

void shard_set_rebind(ShardSet *set, const Schema *schema) {
    for (size_t i = 0; i < set->all.count; i++) {
        OpenShard *shard = set->all.items[i];
        rebind_batch(&shard->pending, schema);
        for (size_t j = 0; j < shard->writer.memtable.batches.count; j++)
            rebind_batch(&shard->writer.memtable.batches.items[j], schema);
    }
}

// The tombstones stay the last column.
static bool widen_batch(Batch *batch, const Schema *schema) {
    size_t kept = batch->schema->field_count - 1, last = schema->field_count - 1;
    Batch wider;
    Error no_memory;
    bool ok = batch_init(&wider, schema, &no_memory);
    for (size_t i = kept; ok && i < last; i++)
        ok = column_append_nulls(&wider.columns[i], batch->row_count, &no_memory);
    for (size_t i = 0; ok && i <= kept; i++) {
        Column *place = &wider.columns[i < kept ? i : last], empty = *place;
        *place = batch->columns[i];
        batch->columns[i] = empty;
    }
    wider.row_count = batch->row_count;
    batch_free(ok ? batch : &wider);
    if (ok)
        *batch = wider;
    return ok;
}

bool shard_set_widen(ShardSet *set, const Schema *schema) {
    set->revision++;
    for (size_t i = 0; i < set->all.count; i++) {
        OpenShard *shard = set->all.items[i];
        memtable_reset(&shard->writer.memtable, shard->writer.memtable.after);
        shard_set_recount(set, shard);
        if (shard->pending.columns && !widen_batch(&shard->pending, schema))
            return false;
    }
    return true;
}
