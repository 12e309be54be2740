// Update, which adds, deletes and moves rows. A Lance writer that loses to it learns from the
// transaction which fragments changed, so each one with a new deletion file is named in full.
#include "table/commit/next_version.h"

#include "util/message.h"

static int compare_marks(const void *left, const void *right) {
    return bytes_compare(message_bytes((*(Pb__ShardGeneration *const *)left)->shard_id->uuid),
                         message_bytes((*(Pb__ShardGeneration *const *)right)->shard_id->uuid));
}

static bool raise_marks(NextVersion *next, const Pb__Update *update, Error *error) {
    const Pb__MemWalDetails *before = next->base->mem_wal;
    Pb__MemWalDetails details = *before;
    size_t raised = details.n_compacted = update->n_compacted;
    details.compacted =
        ARENA_ARRAY(&next->memory, Pb__ShardGeneration *, raised + before->n_compacted);
    if (!details.compacted)
        return fail_no_memory(error);
    memcpy(details.compacted, update->compacted, raised * sizeof(void *));
    qsort(details.compacted, raised, sizeof(void *), compare_marks);
    for (size_t i = 0; i < before->n_compacted; i++)
        if (!before->compacted[i]->shard_id || !bsearch(&before->compacted[i], details.compacted,
                                                        raised, sizeof(void *), compare_marks))
            details.compacted[details.n_compacted++] = before->compacted[i];
    return next_version_set_mem_wal(next, &details, error);
}

bool next_version_as_update(NextVersion *next, Pb__ShardGeneration **marks, size_t count,
                            Error *error) {
    const Schema *schema = &next->base->schema;
    Pb__Update *update = NEXT_VERSION_OPERATION(next, update, error);
    if (!update)
        return false;
    update->removed_fragment_ids = next->removed.items;
    update->n_removed_fragment_ids = next->removed.count;
    update->updated_fragments = next->changed.items;
    update->n_updated_fragments = next->changed.count;
    update->new_fragments = next->added.items;
    update->n_new_fragments = next->added.count;
    // With every field named, Lance never takes an index to cover the new fragments.
    update->rewritten_field_ids = ARENA_ARRAY(&next->memory, uint32_t, schema->message_count + 1);
    if (!update->rewritten_field_ids)
        return fail_no_memory(error);
    for (size_t i = 0; i < schema->message_count; i++)
        update->rewritten_field_ids[update->n_rewritten_field_ids++] =
            (uint32_t)schema->messages[i]->id;
    if (!count)
        return true;
    update->compacted = marks;
    update->n_compacted = count;
    update->mem_wal_dir_id = next->base->mem_wal->dir_id;
    return raise_marks(next, update, error);
}
