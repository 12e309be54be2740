// Generations that count as compacted only because the table is a clone. While the mark is the one
// that it inherited, none of the shard's rows is in the base table, and all get higher numbers.
#include "upkeep/repair/shard/shard.h"

#include "memwal/shard/backlog.h"
#include "memwal/sstable/contents.h"

static bool has_mark(const ShardRepair *shard, Manifest *version, bool *has, Error *error) {
    MemWalIndex index;
    if (!mem_wal_index_read(version, &index, error))
        return false;
    const uint64_t *mark = mem_wal_compacted_generation(&index, shard->shard.id);
    *has = mark && *mark == shard->mark;
    return true;
}

static bool was_cloned_with_mark(const ShardRepair *shard, bool *was, Error *error) {
    Manifest oldest = {0};
    uint64_t operation = 0;
    bool ok = table_open_oldest(shard->plan->store, &oldest, error) &&
              manifest_operation(&oldest, &operation, error) &&
              (operation != OPERATION_CLONE || has_mark(shard, &oldest, was, error));
    manifest_close(&oldest);
    return ok || !error_ends_query(error);
}

static bool had_mark_before_first_flush(ShardRepair *shard, bool *had, Error *error) {
    Store *store = shard->plan->store;
    const ShardManifest listing = {shard->shard, .message = &shard->state};
    SstableContents contents = {0};
    SstableCommit flush;
    Manifest then = {0};
    __int128 marked;
    bool ok = sstable_commit(&contents, store, &(ShardSstable){&listing, shard->state.sstables[0]},
                             0, 1, &flush, error) &&
              mem_wal_marks_since(&shard->plan->head->manifest, &marked, error);
    *had = ok && flush.has_time && instant_milliseconds(flush.flushed_at) > marked;
    ok = ok && (*had || !flush.has_time ||
                (table_open_as_of(store, flush.flushed_at, &then, error) &&
                 has_mark(shard, &then, had, error)));
    manifest_close(&then);
    sstable_contents_free(&contents);
    return ok || !error_ends_query(error);
}

bool hidden_plan(ShardRepair *shard, Error *error) {
    const Pb__ShardManifest *state = &shard->state;
    bool is_hidden = state->n_sstables && !shard->recovers &&
                     plan_find(shard->plan, CODE_SSTABLE_HIDDEN, shard->files->directory->path);
    if (!is_hidden && shard->mark <= generations_of(state).last)
        return true;
    if (!was_cloned_with_mark(shard, &shard->renumbers, error) ||
        (is_hidden && !shard->renumbers &&
         !had_mark_before_first_flush(shard, &shard->renumbers, error)))
        return false;
    RepairStep step = {is_hidden ? CODE_SSTABLE_HIDDEN : CODE_COMPACTION_MARK_AHEAD};
    step.reason = shard_text(shard,
                             "the generations up to %" PRIu64
                             " count as compacted, and are not. Its %s and its unflushed rows will "
                             "get higher ones",
                             shard->mark, phrase_count(state->n_sstables, "SSTable").text);
    if (!shard->renumbers)
        step.obstacle = !is_hidden
                            ? code_why_not_repaired(step.code)
                            : "later generations have been compacted since, and the hidden "
                              "rows would replace theirs: read the SSTables with lance_rows, "
                              "move the shard away, and insert the rows that you want";
    shard->flushes = shard->changes_list = shard->renumbers;
    return shard_add_step(shard, step, error);
}
