// Reads the shards after the base table, as a reader does: a compaction and a vacuum in between
// then show as a gap.
#include "upkeep/backup/parts.h"

#include "memwal/shard/backlog.h"
#include "store/turns.h"

#include <inttypes.h>

typedef struct {
    State *state;
    bool (*task)(State *, ShardCopy *, Error *);
} ShardTasks;

static bool run_task(void *context, size_t index, Error *error) {
    const ShardTasks *tasks = context;
    return tasks->task(tasks->state, &tasks->state->shards.items[index], error);
}

bool for_each_shard(State *state, Store *store, bool (*task)(State *, ShardCopy *, Error *),
                    Error *error) {
    StoreTasks tasks = {run_task, &(ShardTasks){state, task}, state->shards.count,
                        state->mem_wal.directory.name};
    return store_run_tasks(store, &tasks, error);
}

// Compacted SSTables stay out, unless a tag or a vector index needs them or a mark may hide them.
static bool trim_list(State *state, ShardCopy *copy, Error *error) {
    ShardManifest *shard = &copy->source;
    Pb__ShardManifest *message = shard->message;
    uint64_t mark = mem_wal_mark(&state->mem_wal, shard->shard.id);
    GenerationGap gap = generation_gap_above(generations_of(message).gap, mark);
    const Pb__Sstable *unproved;
    if (gap.first)
        return fail_as(error, ERROR_ABSENT,
                       "%s/%s: generation %" PRIu64 " is neither listed nor compacted",
                       state->source->uri, shard_key(shard->shard).text, gap.first);
    if (!sstables_check_none_hidden(
            &(HiddenSearch){&state->inheritance, &state->latest->manifest, shard, mark}, &unproved,
            error))
        return false;
    while (
        !unproved && message->n_sstables && message->sstables[0]->generation <= mark &&
        !retention_reason(&state->retention, shard->shard.id, message->sstables[0]->generation)) {
        message->sstables++;
        message->n_sstables--;
    }
    return true;
}

// A vacuum takes an SSTable off the list before it deletes any of its files.
static bool check_still_listed(State *state, ShardCopy *copy, Error *error) {
    const ShardManifest *shard = &copy->source;
    if (!shard->message->n_sstables)
        return true;
    Arena memory = {0};
    ShardManifest now;
    const char *oldest = shard->message->sstables[0]->path;
    bool ok = shard_manifest_read(state->source, shard->shard, SHARD_MANIFEST_LATEST, &memory, &now,
                                  error),
         is_listed = false;
    for (size_t i = 0; ok && now.message && i < now.message->n_sstables; i++)
        is_listed |= strcmp(now.message->sstables[i]->path, oldest) == 0;
    arena_free(&memory);
    return ok && (is_listed || fail_as(error, ERROR_ABSENT, "%s/%s: a vacuum has taken %s",
                                       state->source->uri, shard_key(shard->shard).text, oldest));
}

static bool want_sstables(State *state, const ShardManifest *shard, FileSet *files, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < shard->message->n_sstables; i++) {
        const char *key = sstable_directory_key(shard->shard, shard->message->sstables[i]->path,
                                                &files->memory, error);
        ok = key != NULL;
        key = ok ? arena_printf(&files->memory, "%s/", key) : NULL;
        ok = ok && files_want_directory(files, (StoreCopy){{state->source, key}, key}, error);
    }
    return ok;
}

bool shards_copy(State *state, Error *error) {
    FileSet files = {state->to};
    bool ok = retention_load(&state->retention, state->latest, &state->mem_wal,
                             (Grace){instant_now()}, error) &&
              tails_read(state, error) && for_each_shard(state, state->source, trim_list, error);
    for (size_t i = 0; ok && i < state->shards.count; i++)
        ok = want_sstables(state, &state->shards.items[i].source, &files, error);
    ok = ok && files_list_directories(&files, error) &&
         for_each_shard(state, state->source, check_still_listed, error) &&
         files_copy(&files, error);
    files_free(&files);
    return ok && history_copy(state, error);
}
