// Reads the shards after the base table, as a reader does: a compaction and a vacuum in between
// then show as a gap.
#include "upkeep/backup/parts.h"

#include "memwal/shard/backlog.h"
#include "memwal/sstable/hidden.h"
#include "upkeep/vacuum/retention.h"

#include <inttypes.h>

// Compacted SSTables stay out, unless a tag or a vector index needs them or a mark may hide them.
static bool trim_list(State *state, ShardManifest *shard, const Retention *retention,
                      Inheritance *inheritance, Error *error) {
    Pb__ShardManifest *message = shard->message;
    uint64_t mark = mem_wal_mark(&state->mem_wal, shard->shard.id);
    GenerationGap gap = generation_gap_above(generations_of(message).gap, mark);
    const Pb__Sstable *unproved;
    if (gap.first)
        return fail_as(error, ERROR_ABSENT,
                       "%s/%s: generation %" PRIu64 " is neither listed nor compacted",
                       state->source->uri, shard_key(shard->shard).text, gap.first);
    if (!sstables_check_none_hidden(
            &(HiddenSearch){inheritance, &state->latest->manifest, shard, mark}, &unproved, error))
        return false;
    while (!unproved && message->n_sstables && message->sstables[0]->generation <= mark &&
           !retention_reason(retention, shard->shard.id, message->sstables[0]->generation)) {
        message->sstables++;
        message->n_sstables--;
    }
    return true;
}

// A vacuum takes an SSTable off the list before it deletes any of its files.
static bool check_still_listed(State *state, const ShardManifest *shard, Error *error) {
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

static bool copy_sstables(State *state, const ShardManifest *shard, Error *error) {
    FileSet files = {state->to};
    bool ok = true;
    for (size_t i = 0; ok && i < shard->message->n_sstables; i++) {
        const char *key = sstable_directory_key(shard->shard, shard->message->sstables[i]->path,
                                                &files.memory, error);
        ok = key != NULL;
        key = ok ? arena_printf(&files.memory, "%s/", key) : NULL;
        ok = ok && files_want_directory(&files, (StoreCopy){{state->source, key}, key}, error);
    }
    ok = ok && (!shard->message->n_sstables ||
                (files_list_directories(&files, error) && check_still_listed(state, shard, error) &&
                 files_copy(&files, error)));
    files_free(&files);
    return ok;
}

bool shards_copy(State *state, Error *error) {
    Retention retention = {0};
    Inheritance inheritance = {0};
    bool ok =
        retention_load(&retention, state->latest, &state->mem_wal, (Grace){instant_now()}, error) &&
        tails_read(state, error);
    for (size_t i = 0; ok && i < state->shards.count; i++) {
        ShardManifest *shard = &state->shards.items[i].source;
        ok = trim_list(state, shard, &retention, &inheritance, error) &&
             copy_sstables(state, shard, error);
    }
    inheritance_free(&inheritance);
    retention_free(&retention);
    return ok && history_copy(state, error);
}
