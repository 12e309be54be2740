// Applies a pass to a version.
#include "upkeep/compact/pass.h"

#include "table/write/deletion_writer.h"

typedef struct {
    Pass *pass;
    NextVersion *next;
    RowLineage *lineages; // by place; NULL without stable row ids
    size_t next_masked;
    DeletionWriter masks; // of new fragments
} Builder;

static bool add_base_changes(Pass *pass, NextVersion *next, Error *error) {
    for (size_t i = 0; i < pass->base.changes.count; i++) {
        const FragmentChange *change = pass->base.changes.items[i];
        pass->rows_removed += change->removed_rows;
        if (change->removed_rows &&
            !next_version_change_fragment(next, change->id, change->updated, error))
            return false;
    }
    return true;
}

// A row that replaces another keeps its id and the version that created it. The others are new.
static bool assign_lineages(Builder *builder, Error *error) {
    NextVersion *next = builder->next;
    const BaseScan *scan = &builder->pass->base;
    size_t count = builder->pass->winners.place_count;
    if (!(next->message.reader_flags & FLAG_STABLE_ROW_IDS))
        return true;
    RowLineage *lineages = builder->lineages = ARENA_ARRAY(&next->memory, RowLineage, count + 1);
    if (!lineages)
        return fail_no_memory(error);
    for (size_t i = 0; i < scan->changes.count; i++) {
        const FragmentChange *change = scan->changes.items[i];
        for (size_t row = 0; row < change->places.count; row++)
            if (change->places.items[row] != NO_PLACE)
                lineages[change->places.items[row]] = change->lineages[row];
    }
    for (RowLineage *row = lineages; row < lineages + count; row++) {
        if (!row->created && next->message.next_row_id == UINT64_MAX)
            return fail(error, "no row id is left");
        if (!row->created)
            *row = (RowLineage){next->message.next_row_id++, next->number};
        row->updated = next->number;
    }
    return true;
}

// The fragment's first row has the place `first`.
static bool mask_rows(Builder *builder, Pb__Fragment *fragment, uint64_t first, Error *error) {
    const Winners *winners = &builder->pass->winners;
    Snapshot *base = builder->next->base;
    VECTOR(uint32_t) offsets = {0};
    Deletions deleted = {0};
    bool ok = true;
    for (; ok && builder->next_masked < winners->masked.count; builder->next_masked++) {
        uint64_t offset = winners->masked.items[builder->next_masked] - first;
        if (offset >= fragment->physical_rows)
            break;
        ok = VECTOR_APPEND(&offsets, (uint32_t)offset) || fail_no_memory(error);
    }
    builder->pass->rows_written += fragment->physical_rows - offsets.count;
    ok = ok && (!offsets.count || (deletions_join(&base->manifest, fragment, offsets.items,
                                                  offsets.count, &deleted, error) &&
                                   deletion_writer_add(&builder->masks, fragment,
                                                       snapshot_version(base), &deleted, error)));
    VECTOR_FREE(&offsets);
    buffer_free(&deleted.bitmap);
    return ok;
}

static bool add_new_fragments(Builder *builder, Error *error) {
    const FragmentWriter *writer = &builder->pass->writer;
    NextVersion *next = builder->next;
    for (size_t i = 0, place = 0; i < writer->fragments.count; i++) {
        Pb__Fragment *fragment =
            next_version_add_fragment(next, &writer->fragments.items[i], error);
        if (!fragment || !mask_rows(builder, fragment, place, error) ||
            (builder->lineages &&
             !row_lineage_write(fragment, builder->lineages + place, &next->memory, error)))
            return false;
        place += fragment->physical_rows;
    }
    return deletion_writer_flush(&builder->masks, next->base->store, error);
}

static bool raise_marks(const PassPlan *plan, NextVersion *next, Error *error) {
    typedef struct {
        Pb__ShardGeneration mark;
        Pb__Uuid uuid;
        ShardId id;
    } Messages;
    Messages *messages = ARENA_ARRAY(&next->memory, Messages, plan->marks.count);
    Pb__ShardGeneration **marks =
        ARENA_ARRAY(&next->memory, Pb__ShardGeneration *, plan->marks.count);
    if (!messages || !marks)
        return fail_no_memory(error);
    for (size_t i = 0; i < plan->marks.count; i++) {
        Messages *each = &messages[i];
        *each = (Messages){PB__SHARD_GENERATION__INIT, .id = plan->marks.items[i].shard->shard.id};
        each->uuid = shard_id_to_message(&each->id);
        each->mark.has_generation = true;
        each->mark.shard_id = &each->uuid;
        each->mark.generation = plan->marks.items[i].to;
        marks[i] = &each->mark;
    }
    return next_version_as_update(next, marks, plan->marks.count, error);
}

bool pass_apply(Pass *pass, NextVersion *next, Error *error) {
    Builder builder = {pass, next, .masks = {&pass->files, &next->memory}};
    pass->rows_written = pass->rows_removed = 0;
    bool ok = add_base_changes(pass, next, error) && assign_lineages(&builder, error) &&
              add_new_fragments(&builder, error) && raise_marks(&pass->plan, next, error);
    deletion_writer_free(&builder.masks);
    return ok;
}
