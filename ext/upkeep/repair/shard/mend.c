// Carries out a shard's plan. A claim comes first wherever the WAL is concerned, and one more
// manifest then puts all the new SSTables in place. A kill between the two leaves the same damage.
#include "upkeep/repair/shard/shard.h"

#include "memwal/shard/publish.h"
#include "memwal/sstable/hidden.h"
#include "memwal/sstable/measure.h"
#include "memwal/wal/replay.h"
#include "memwal/writer/shard/tag.h"
#include "memwal/writer/shard/upload.h"
#include "upkeep/compact/compact.h"
#include "util/message.h"
#include "util/random.h"

enum {
    FENCE_ATTEMPTS = 1024
};

#define COMPACTION_BYTES (256 * MIB)

typedef struct {
    Repair *repair;
    Store *store;
    ShardRepair *shard;
    Pb__ShardManifest next;
    uint64_t fence;
    VECTOR(Pb__Sstable *) listed;
    VECTOR(const char *) replaced; // directories that are to go, now that they have copies
} Mending;

static bool publish(Mending *mending, Error *error) {
    ShardRepair *shard = mending->shard;
    ShardManifest previous = {shard->shard, shard->last_version};
    return shard_manifest_create(mending->store, &previous, &mending->next, &(Publication){0},
                                 error) &&
           shard_hint_write(mending->store, shard->shard, ++shard->last_version, false, error);
}

// A writer takes its manifest for the latest while the next name is free, so none may stay free.
static bool fill_missing_versions(Mending *mending, Error *error) {
    const ShardRepair *shard = mending->shard;
    uint64_t listed = highest_numbered(&shard->files->manifests).number;
    Buffer encoded = {0};
    bool ok = true;
    mending->next.has_version = true;
    for (uint64_t version = listed + 1; ok && listed && version <= shard->last_version; version++) {
        mending->next.version = version;
        buffer_truncate(&encoded, 0);
        message_encode(&mending->next.base, &encoded);
        ok = buffer_check(&encoded, error) &&
             store_put(mending->store, STORE_CREATE, shard_manifest_key(shard->shard, version).text,
                       buffer_bytes(&encoded), error);
    }
    buffer_free(&encoded);
    return ok;
}

// What a writer appends before the fence lands is acknowledged, and counts.
static bool put_fence(Mending *mending, Error *error) {
    Rope fence = {0};
    bool ok = wal_fence_encode(mending->next.writer_epoch, 0, &fence, error), is_put = false;
    mending->fence = mending->shard->log.end;
    for (int attempt = 1; ok && !is_put; attempt++) {
        ShardKey key = wal_entry_key(mending->shard->shard, ++mending->fence);
        is_put = store_run_all(
            mending->store, &(StoreRequest){STORE_CREATE, key.text, .content = &fence}, 1, error);
        ok = is_put || (error->kind == ERROR_TAKEN && attempt < FENCE_ATTEMPTS);
    }
    rope_free(&fence);
    return ok;
}

static bool claim(Mending *mending, Error *error) {
    Pb__ShardManifest *next = &mending->next;
    next->has_writer_epoch = true;
    next->writer_epoch++;
    next->has_shared_epoch = next->has_is_joined = next->has_flushed_tokens = false;
    return fill_missing_versions(mending, error) && publish(mending, error) &&
           put_fence(mending, error);
}

// Passes over the entries that the plan gave up, and only those.
static bool replay(Mending *mending, uint64_t first, uint64_t last, uint64_t generation,
                   MemTable *rows, Error *error) {
    const ShardRepair *shard = mending->shard;
    const Log *log = &shard->log;
    Replay replay = {mending->store, shard->shard, NULL, UINT64_MAX, generation};
    if (shard->no_sstables) {
        replay.schema = &shard->plan->verify.base.wal_schema->stored;
        replay.only_read = true;
    } else {
        replay.schema = &shard->rules.schema->stored;
    }
    replay.base = &shard->plan->target->manifest;
    memtable_reset(rows, first - 1);
    for (size_t i = log_above(log, first - 1);
         i < log->entries.count && log->entries.items[i].position <= last; i++) {
        const LogEntry *entry = &log->entries.items[i];
        if (entry->state == LOG_SOUND)
            continue;
        if (entry->position > first && !wal_replay(&replay, entry->position - 1, rows, error))
            return false;
        rows->through = size_min(entry->last, last);
        if (entry->state == LOG_CUT &&
            !aside_copy(mending->repair, wal_entry_key(shard->shard, entry->position).text, error))
            return false;
    }
    return wal_replay(&replay, last, rows, error);
}

// Gives the entry a fresh path, and returns the key of that directory or NULL.
static const char *name_anew(Mending *mending, Pb__Sstable *entry, Error *error) {
    ShardRepair *shard = mending->shard;
    uint32_t prefix;
    if (!random_fill(&prefix, sizeof prefix, error))
        return NULL;
    entry->path = shard_text(shard, "%s", sstable_directory_name(prefix, entry->generation).text);
    return entry->path || fail_no_memory(error)
               ? sstable_directory_key(shard->shard, entry->path, &shard->plan->memory, error)
               : NULL;
}

static bool write_sstable(Mending *mending, const MemTable *rows, Pb__Sstable *entry,
                          Error *error) {
    const WriteRules *rules = &mending->shard->rules;
    if (mending->shard->no_sstables)
        return fail(error, "%s", mending->shard->no_sstables);
    // Another writer may have filled a column that the planned version does not have.
    if (rows->highest_base_version > mending->repair->version)
        return fail_as(error, ERROR_CONFLICT, "the table has changed");
    Measurement sizes = measure_batches(memtable_batches(rows), memtable_batch_count(rows),
                                        size_rule_of(rules->index.details));
    entry->has_in_memory_bytes = (entry->in_memory_bytes = sizes.in_memory_bytes) != 0;
    entry->has_physical_rows = (entry->physical_rows = sizes.physical_rows) != 0;
    entry->has_primary_key_bytes = (entry->primary_key_bytes = sizes.primary_key_bytes) != 0;
    Upload upload = {mending->store, name_anew(mending, entry, error)};
    bool ok = upload.directory &&
              sstable_build(rules->snapshot, &rules->schema->stored, memtable_batches(rows),
                            memtable_batch_count(rows), upload_early_files(&upload), &upload.files,
                            error) &&
              upload_finish(&upload, error);
    if (!ok && upload.directory)
        upload_discard(&upload);
    upload_free(&upload);
    return ok;
}

static bool list(Mending *mending, Pb__Sstable *entry, Error *error) {
    return VECTOR_APPEND(&mending->listed, entry) || fail_no_memory(error);
}

static bool place(Mending *mending, Pending *pending, Error *error) {
    ShardRepair *shard = mending->shard;
    Pb__Sstable *entry = &pending->entry;
    const char *old = NULL;
    if (pending->fate == FATE_KEPT && !shard->renumbers)
        return list(mending, entry, error);
    if (entry->path[0] &&
        !((old = sstable_directory_key(shard->shard, entry->path, &shard->plan->memory, error)) &&
          (VECTOR_APPEND(&mending->replaced, old) || fail_no_memory(error))))
        return false;
    if (pending->fate == FATE_KEPT) {
        entry->generation = mending->next.current_generation++;
        const char *directory = name_anew(mending, entry, error);
        return directory && directory_copy(mending->repair, old, directory, error) &&
               list(mending, entry, error);
    }
    MemTable rows = {0};
    bool ok = (!old || directory_copy(mending->repair, old, NULL, error)) &&
              (pending->fate == FATE_GIVEN_UP ||
               (replay(mending, pending->first, pending->last, 0, &rows, error) &&
                write_sstable(mending, &rows, entry, error) && list(mending, entry, error)));
    memtable_reset(&rows, 0);
    return ok;
}

// Everything up to the fence goes into one SSTable, so that no entry names a generation that is
// used up.
static bool flush(Mending *mending, Error *error) {
    ShardRepair *shard = mending->shard;
    Pb__ShardManifest *next = &mending->next;
    Pb__Sstable *entry = ARENA_ARRAY(&shard->plan->memory, Pb__Sstable, 1);
    if (!entry)
        return fail_no_memory(error);
    *entry = (Pb__Sstable)PB__SSTABLE__INIT;
    entry->has_generation = true;
    entry->generation = next->current_generation;
    const ShardManifest before = {shard->shard, .message = &shard->state};
    MemTable rows = {0};
    bool is_beside_old_lance = false;
    bool ok = replay(mending, next->replay_after + 1, mending->fence,
                     shard->state.current_generation, &rows, error) &&
              old_lance_writes(mending->store, &before, &rows, &is_beside_old_lance, error) &&
              (!rows.row_count ||
               (write_sstable(mending, &rows, entry, error) && list(mending, entry, error)));
    if (!mem_wal_directory_has_id(&shard->shard.directory))
        old_lance_note(next, is_beside_old_lance);
    next->current_generation += rows.row_count > 0;
    next->has_current_generation = next->has_replay_after = next->has_last_seen = true;
    next->replay_after = next->last_seen = mending->fence;
    memtable_reset(&rows, 0);
    return ok;
}

static bool change_sstables(Mending *mending, Error *error) {
    ShardRepair *shard = mending->shard;
    Pb__ShardManifest *next = &mending->next;
    bool ok = true;
    if (shard->renumbers)
        next->current_generation = shard->mark + 1;
    for (size_t i = 0; ok && !shard->renumbers && i < next->n_sstables; i++)
        ok = next->sstables[i]->generation > shard->mark || list(mending, next->sstables[i], error);
    for (size_t i = 0; ok && i < shard->pending.count; i++)
        ok = place(mending, &shard->pending.items[i], error);
    if (!ok || (shard->flushes && !flush(mending, error)))
        return false;
    next->sstables = mending->listed.items;
    next->n_sstables = mending->listed.count;
    ok = (!shard->renumbers ||
          aside_move(mending->repair, shard_hidden_note_key(shard->shard).text, error)) &&
         publish(mending, error);
    for (size_t i = 0; ok && i < mending->replaced.count; i++)
        ok = directory_remove(mending->repair, mending->replaced.items[i], error);
    return ok;
}

static bool compact_shard(Mending *mending, Error *error) {
    const ShardRepair *shard = mending->shard;
    CompactRequest request = {COMPACTION_BYTES, &shard->shard.id,
                              .accept_gap = shard->lowest_lost != 0,
                              .no_catalog = mending->repair->options.no_catalog};
    CompactResult done;
    if (!compact(mending->store, &request, &done, error))
        return false;
    mending->repair->version = done.version;
    return true;
}

bool shard_mend(Repair *repair, ShardRepair *shard, Error *error) {
    Mending mending = {repair, repair->store, shard, shard->state};
    bool ok = (!(shard->recovers || shard->flushes) || claim(&mending, error)) &&
              (!(shard->changes_list || shard->flushes) || change_sstables(&mending, error)) &&
              (!shard->writes_hint ||
               shard_hint_write(repair->store, shard->shard, shard->last_version, false, error)) &&
              (!shard->compacts || compact_shard(&mending, error));
    VECTOR_FREE(&mending.listed);
    VECTOR_FREE(&mending.replaced);
    return ok;
}
