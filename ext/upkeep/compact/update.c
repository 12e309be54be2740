// Builds the transaction of a pass. A Lance writer that loses to it learns from the transaction
// which fragments changed, so each one with a new deletion file is named in full.
#include "upkeep/compact/update.h"

#include "format/roaring.h"
#include "table/commit/commit.h"
#include "table/flags.h"

typedef struct {
    const Pass *pass;
    Snapshot *base;
    CompactResult *done;
    Pb__Update update;
    Change change;
    RowLineage *lineages; // by place; NULL without stable row ids
    size_t next_masked;
    NewFiles masks; // the deletion files of new fragments
    Arena memory;
} Builder;

static bool add_base_changes(Builder *builder, Error *error) {
    const BaseScan *scan = &builder->pass->base;
    Pb__Update *update = &builder->update;
    update->removed_fragment_ids = ARENA_ARRAY(&builder->memory, uint64_t, scan->changes.count + 1);
    update->updated_fragments =
        ARENA_ARRAY(&builder->memory, Pb__Fragment *, scan->changes.count + 1);
    if (!update->removed_fragment_ids || !update->updated_fragments)
        return fail_no_memory(error);
    for (size_t i = 0; i < scan->changes.count; i++) {
        const FragmentChange *change = scan->changes.items[i];
        builder->done->rows_removed += change->removed_rows;
        if (change->updated)
            update->updated_fragments[update->n_updated_fragments++] = change->updated;
        else if (change->removed_rows)
            update->removed_fragment_ids[update->n_removed_fragment_ids++] = change->id;
    }
    return true;
}

// A row that replaces another keeps its id and the version that created it. The others are new.
static bool assign_lineages(Builder *builder, Error *error) {
    const Pb__Manifest *manifest = builder->base->manifest.message;
    const BaseScan *scan = &builder->pass->base;
    size_t count = builder->pass->winners.place_count;
    if (!(manifest->reader_flags & FLAG_STABLE_ROW_IDS))
        return true;
    RowLineage *lineages = builder->lineages = ARENA_ARRAY(&builder->memory, RowLineage, count + 1);
    if (!lineages)
        return fail_no_memory(error);
    for (size_t i = 0; i < scan->changes.count; i++) {
        const FragmentChange *change = scan->changes.items[i];
        for (size_t row = 0; row < change->places.count; row++)
            if (change->places.items[row] != NO_PLACE)
                lineages[change->places.items[row]] = change->lineages[row];
    }
    for (size_t place = 0; place < count; place++)
        if (!lineages[place].created)
            lineages[place] = (RowLineage){manifest->next_row_id + builder->change.new_row_ids++,
                                           builder->done->version};
    return true;
}

// The fragment's first row has the place `first`.
static bool mask_rows(Builder *builder, Pb__Fragment *fragment, uint64_t first, size_t *count,
                      Error *error) {
    const Winners *winners = &builder->pass->winners;
    VECTOR(uint32_t) offsets = {0};
    Buffer bitmap = {0};
    for (; builder->next_masked < winners->masked.count; builder->next_masked++) {
        uint64_t offset = winners->masked.items[builder->next_masked] - first;
        if (offset >= fragment->physical_rows)
            break;
        bitmap.failed |= !VECTOR_APPEND(&offsets, (uint32_t)offset);
    }
    *count = offsets.count;
    bool needs_file = offsets.count > 0 && offsets.count < fragment->physical_rows;
    if (needs_file)
        roaring_write(offsets.items, offsets.count, &bitmap);
    bool ok = buffer_check(&bitmap, error) &&
              (!needs_file ||
               new_files_add_deletions(&builder->masks, fragment, snapshot_version(builder->base),
                                       &bitmap, offsets.count, error));
    VECTOR_FREE(&offsets);
    buffer_free(&bitmap);
    return ok;
}

static bool add_fragment(Builder *builder, NewDataFile *data, uint64_t id, uint64_t first,
                         Error *error) {
    Pb__Update *update = &builder->update;
    Pb__Fragment *fragment = ARENA_ARRAY(&builder->memory, Pb__Fragment, 1);
    size_t masked;
    if (!fragment)
        return fail_no_memory(error);
    pb__fragment__init(fragment);
    fragment->has_id = fragment->has_physical_rows = true;
    fragment->id = id;
    fragment->physical_rows = data->rows;
    fragment->files = &data->file;
    fragment->n_files = 1;
    if (!mask_rows(builder, fragment, first, &masked, error))
        return false;
    if (masked == data->rows)
        return true;
    builder->done->rows_written += data->rows - masked;
    update->new_fragments[update->n_new_fragments++] = fragment;
    return !builder->lineages || row_lineage_write(fragment, builder->lineages + first,
                                                   builder->done->version, &builder->memory, error);
}

static bool add_new_fragments(Builder *builder, Error *error) {
    const NewFiles *files = &builder->pass->files;
    Pb__Update *update = &builder->update;
    uint64_t first_id, place = 0;
    update->new_fragments = ARENA_ARRAY(&builder->memory, Pb__Fragment *, files->data.count + 1);
    if (!update->new_fragments)
        return fail_no_memory(error);
    if (!next_fragment_id(&builder->base->manifest, &first_id, error))
        return false;
    for (size_t i = 0; i < files->data.count; place += files->data.items[i++].rows)
        if (!add_fragment(builder, &files->data.items[i], first_id + update->n_new_fragments, place,
                          error))
            return false;
    return new_files_flush(&builder->masks, builder->base->store, error);
}

static bool add_marks(Builder *builder, Error *error) {
    typedef struct {
        Pb__ShardGeneration mark;
        Pb__Uuid uuid;
        ShardId id;
    } Messages;
    const PassPlan *plan = &builder->pass->plan;
    Pb__Update *update = &builder->update;
    Messages *messages = ARENA_ARRAY(&builder->memory, Messages, plan->marks.count);
    update->compacted = ARENA_ARRAY(&builder->memory, Pb__ShardGeneration *, plan->marks.count);
    if (!messages || !update->compacted)
        return fail_no_memory(error);
    for (size_t i = 0; i < plan->marks.count; i++) {
        Messages *each = &messages[i];
        *each = (Messages){PB__SHARD_GENERATION__INIT, PB__UUID__INIT,
                           plan->marks.items[i].shard->shard.id};
        each->uuid.has_uuid = each->mark.has_generation = true;
        each->uuid.uuid = (ProtobufCBinaryData){sizeof each->id.bytes, each->id.bytes};
        each->mark.shard_id = &each->uuid;
        each->mark.generation = plan->marks.items[i].to;
        update->compacted[update->n_compacted++] = &each->mark;
    }
    update->mem_wal_dir_id = builder->base->mem_wal->dir_id;
    return true;
}

// With every field named, Lance never takes an index to cover the new fragments.
static bool add_field_ids(Builder *builder, Error *error) {
    const Schema *schema = &builder->base->schema;
    Pb__Update *update = &builder->update;
    update->rewritten_field_ids =
        ARENA_ARRAY(&builder->memory, uint32_t, schema->message_count + 1);
    if (!update->rewritten_field_ids)
        return fail_no_memory(error);
    for (size_t i = 0; i < schema->message_count; i++)
        update->rewritten_field_ids[update->n_rewritten_field_ids++] =
            (uint32_t)schema->messages[i]->id;
    return true;
}

bool update_commit(const Pass *pass, Snapshot *base, CompactResult *done, bool *is_latest,
                   Error *error) {
    Builder builder = {
        pass, base, done, PB__UPDATE__INIT, {&base->manifest, PB__TRANSACTION__INIT}};
    builder.change.transaction.update = &builder.update;
    *done = (CompactResult){snapshot_version(base) + 1, 1, pass->plan.taken.count};
    bool ok = add_base_changes(&builder, error) && assign_lineages(&builder, error) &&
              add_new_fragments(&builder, error) && add_marks(&builder, error) &&
              add_field_ids(&builder, error) &&
              commit(base->store, &builder.change, is_latest, error);
    new_files_free(&builder.masks);
    arena_free(&builder.memory);
    return ok;
}
