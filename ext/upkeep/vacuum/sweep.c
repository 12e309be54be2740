// The order of a vacuum. What stands in for the garbage is made durable. What needs no write goes
// first, since the disk may be full. A listed SSTable goes only after the list is trimmed.
#include "upkeep/vacuum/steps.h"

#include "memwal/mem_wal_index.h"
#include "memwal/shard/publish.h"
#include "memwal/wal/entry.h"
#include "memwal/writer/shard/tag.h"
#include "store/store.h"
#include "table/refs.h"
#include "upkeep/vacuum/key_batch.h"
#include "util/text.h"

#include <inttypes.h>

enum {
    TRIM_ATTEMPTS = 64,
    HINT_ATTEMPTS = 8
};

// The plan may be minutes old, and a restore takes the marks back.
static bool check_mark_stands(const Sweep *sweep, const ShardPlan *plan, Error *error) {
    Manifest manifest = {0};
    MemWalIndex index;
    bool ok = table_open(plan->store, NULL, TABLE_WRITE, &manifest, error);
    if (ok && !(manifest.message->version == snapshot_version(sweep->snapshot) &&
                store_info_equal(manifest.file.info, sweep->snapshot->manifest.file.info))) {
        ok = mem_wal_index_read(&manifest, &index, error);
        bool same = ok && index.details &&
                    strcmp(index.directory.name, plan->latest.shard.directory.name) == 0;
        const uint64_t *mark =
            same ? mem_wal_compacted_generation(&index, plan->latest.shard.id) : NULL;
        if (ok && (!same || (mark ? *mark : 0) < plan->mark))
            ok = fail(error,
                      "%s: the table was restored or replaced during the vacuum; run it again",
                      plan->store->uri);
    }
    manifest_close(&manifest);
    return ok;
}

// A restore tags its target before it counts on the list, and takes the tag away after its commit.
// An older tag of that kind is part of the plan.
static bool check_no_restore_began(const ShardPlan *plan, Error *error) {
    uint64_t last = plan->latest.message->sstables[plan->entries_to_trim - 1]->generation;
    RefList tags = {0};
    Manifest target = {0};
    bool ok = refs_list(plan->store, REF_TAG, &tags, error);
    for (size_t i = 0; ok && i < tags.count; i++) {
        const Ref *tag = &tags.items[i];
        MemWalIndex index;
        if (tag->error || tag->branch || !text_starts_with(tag->name, RESTORE_TAG_PREFIX))
            continue;
        const char *at = arena_printf(&tags.memory, "%" PRIu64, tag->version);
        ok = (at || fail_no_memory(error)) &&
             table_open(plan->store, at, TABLE_EXPLAIN, &target, error) &&
             mem_wal_index_read(&target, &index, error);
        if (!ok || !index.details ||
            strcmp(index.directory.name, plan->latest.shard.directory.name) != 0) {
            ok = ok || error->kind == ERROR_ABSENT;
            continue;
        }
        const uint64_t *mark = mem_wal_compacted_generation(&index, plan->latest.shard.id);
        if (!mark || *mark < last)
            ok = fail(error, "%s: the table is being restored; run the vacuum again",
                      plan->store->uri);
    }
    manifest_close(&target);
    refs_free(&tags);
    return ok;
}

// How many of the first entries of a newer manifest are among those that the plan trims.
static bool count_planned(const ShardPlan *plan, const ShardManifest *newer, size_t *count,
                          Error *error) {
    const Pb__ShardManifest *planned = plan->latest.message, *message = newer->message;
    uint64_t last = planned->sstables[plan->entries_to_trim - 1]->generation;
    bool descends =
        message && newer->version >= plan->latest.version && message->status == SHARD_ACTIVE;
    *count = 0;
    for (size_t i = 0; descends && i < plan->entries_to_trim && *count < message->n_sstables; i++)
        *count += strcmp(planned->sstables[i]->path, message->sstables[*count]->path) == 0;
    if (descends && (*count == message->n_sstables || message->sstables[*count]->generation > last))
        return true;
    fail(error, "the shard was sealed or replaced during the vacuum; run it again");
    return fail_in_object(error, plan->store, shard_key(newer->shard).text);
}

// Everything but the list stays as it is, the epoch above all, so that the shard's writer goes on.
// `latest` follows the shard's manifests.
static bool trim(Sweep *sweep, const ShardPlan *plan, ShardManifest *latest, Arena *arena,
                 Error *error) {
    for (int attempt = 1;; attempt++) {
        size_t count;
        if (!check_no_restore_began(plan, error) || !check_mark_stands(sweep, plan, error) ||
            !count_planned(plan, latest, &count, error))
            return false;
        if (count == 0) // another vacuum did it, and may have been killed before its sync
            return store_run_all(
                plan->store,
                &(StoreRequest){STORE_SYNC,
                                shard_manifest_key(latest->shard, latest->version).text},
                1, error);
        Pb__ShardManifest next = *latest->message;
        // The last SSTable may be the only sign that Lance 13 writes here.
        bool beside_old_lance;
        if (!old_lance_writes(plan->store, latest, &(MemTable){0}, &beside_old_lance, error))
            return false;
        if (beside_old_lance)
            old_lance_note(&next, true);
        next.sstables += count;
        next.n_sstables -= count;
        if (shard_manifest_create(plan->store, latest, &next, &(Publication){0}, error)) {
            sweep->trimmed += count;
            latest->version++;
            return true;
        }
        if (error->kind != ERROR_TAKEN)
            return false;
        if (attempt == TRIM_ATTEMPTS) {
            fail(error,
                 "other writers changed its manifest first %d times in a row; try again later",
                 attempt);
            return fail_in_object(error, plan->store, shard_key(latest->shard).text);
        }
        arena_reset(arena);
        if (!shard_manifest_read(plan->store, latest->shard, SHARD_MANIFEST_LATEST, arena, latest,
                                 error))
            return false;
    }
}

// A hint is replaced blindly, so ours may have covered that of a writer who has gone on since. Only
// the first write is needed for what follows, and a busy store may turn the others away.
static bool advance_hint(Store *store, Shard shard, uint64_t version, Error *error) {
    for (int attempt = 0; attempt < HINT_ATTEMPTS; attempt++) {
        StoreInfo info;
        if (!shard_hint_write(store, shard, version, attempt > 0, error))
            return attempt > 0 && !error_ends_query(error);
        uint64_t hinted = version;
        while (store_stat(store, shard_manifest_key(shard, version + 1).text, &info, error))
            version++;
        if (error->kind != ERROR_ABSENT || version == hinted)
            return error->kind == ERROR_ABSENT;
    }
    return true;
}

static bool delete_kind(const ShardPlan *plan, GarbageKind kind, bool listed, Error *error) {
    const GarbageList *list = &plan->garbage[kind];
    KeyBatch deletes = {plan->store, STORE_DELETE};
    VECTOR(const char *) directories = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        const Garbage *garbage = &list->items[i];
        if (garbage->reason || listed != (kind == GARBAGE_SSTABLE &&
                                          listed_sstable(plan->latest.message, garbage->number)))
            continue;
        for (size_t file = 0; ok && file < garbage->file_count; file++)
            ok = key_batch_add(&deletes,
                               garbage->is_directory ? garbage->files[file] : garbage->key, error);
        if (ok && garbage->is_directory)
            ok = VECTOR_APPEND(&directories, garbage->key) || fail_no_memory(error);
    }
    ok = ok && key_batch_run(&deletes, error) &&
         store_delete_directories(plan->store, directories.items, directories.count, error);
    key_batch_free(&deletes);
    VECTOR_FREE(&directories);
    return ok;
}

// Once the first manifests are gone, Lance 13 finds the shard only through its hint. They go one
// at a time, since a batch has no order.
static bool prune_manifests(const ShardPlan *plan, Error *error) {
    const GarbageList *old = &plan->garbage[GARBAGE_SHARD_MANIFEST];
    if (old->count == 0 || old->items[0].reason)
        return true;
    ShardKey hint = shard_hint_key(plan->latest.shard);
    if (!store_run_all(plan->store, &(StoreRequest){STORE_SYNC, hint.text}, 1, error))
        return false;
    for (size_t i = 0; i < old->count && !old->items[i].reason; i++) {
        if (!store_run_all(plan->store, &(StoreRequest){STORE_DELETE, old->items[i].key}, 1, error))
            return false;
    }
    return true;
}

static bool empty_entries(const ShardPlan *plan, Error *error) {
    const GarbageList *entries = &plan->garbage[GARBAGE_WAL];
    bool ok = true;
    for (size_t i = 0; ok && i < entries->count; i++) {
        Rope fence = {0};
        ok =
            !entries->items[i].freed_by_emptying ||
            (wal_emptied_encode(entries->items[i].epoch, &fence, error) &&
             store_run_all(plan->store,
                           &(StoreRequest){STORE_REPLACE, entries->items[i].key, .content = &fence},
                           1, error));
        rope_free(&fence);
    }
    return ok;
}

// A hint that is behind is mended even in a shard that is passed over, since that may be the
// reason.
bool sweep_shard(Sweep *sweep, const ShardPlan *plan, Error *error) {
    ShardManifest latest = plan->latest;
    Arena arena = {0};
    bool ok =
        !shard_plan_has_work(plan) ||
        (other_copies_secure(plan, &sweep->snapshot->manifest, &sweep->base_is_durable, error) &&
         check_mark_stands(sweep, plan, error) && delete_kind(plan, GARBAGE_WAL, false, error) &&
         delete_kind(plan, GARBAGE_SSTABLE, false, error) &&
         delete_kind(plan, GARBAGE_LEFTOVER, false, error) &&
         (!plan->entries_to_trim || trim(sweep, plan, &latest, &arena, error)));
    arena_free(&arena);
    if (ok)
        receipts_write(plan->store, plan->receipts.items, plan->receipts.count);
    return ok &&
           (!(plan->hint_is_behind || plan->entries_to_trim) ||
            advance_hint(plan->store, latest.shard, latest.version, error)) &&
           delete_kind(plan, GARBAGE_SSTABLE, true, error) && empty_entries(plan, error) &&
           prune_manifests(plan, error);
}
