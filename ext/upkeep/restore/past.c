// What has become of the target's MemWAL since.
#include "upkeep/restore/shards.h"

#include "memwal/shard/backlog.h"
#include "memwal/sstable/contents.h"
#include "memwal/sstable/hidden.h"
#include "table/table.h"

#include <inttypes.h>

bool shard_restore_find_last_user(ShardRestore *plan, Error *error) {
    Store *store = plan->base->store;
    if (plan->now.details && !plan->leaves) {
        plan->last_user = snapshot_retain(plan->base);
        return true;
    }
    VersionList versions = {0};
    VersionReader reader = {store, NULL, &versions, .descending = true};
    Manifest manifest = {0};
    uint64_t last = snapshot_version(plan->target);
    bool ok = versions_require(store, NULL, false, &versions, error);
    for (size_t i = 0; ok && i < versions.count && version_reader_at(&reader, i).number > last;
         i++) {
        MemWalIndex index;
        // A version that is gone or damaged says nothing.
        if (!version_reader_open(&reader, i, &manifest, error) ||
            !mem_wal_index_read(&manifest, &index, error))
            ok = !error_ends_query(error);
        else if (index.details && strcmp(index.directory.name, plan->then.directory.name) == 0)
            last = version_reader_at(&reader, i).number;
    }
    manifest_close(&manifest);
    version_reader_free(&reader);
    versions_free(&versions);
    return ok && snapshot_open_version(store, last, TABLE_WRITE, &plan->last_user, error);
}

// Both clocks must say so, since writers' clocks differ and a copy renews the times of files.
static bool was_flushed_later(const ShardRestore *plan, ShardSstable sstable, bool *was,
                              Error *error) {
    Manifest *target = &plan->target->manifest;
    SstableContents contents = {0};
    SstableCommit flush;
    __int128 marked;
    bool ok = sstable_commit(&contents, plan->base->store, &sstable, 0, 1, &flush, error) &&
              mem_wal_marks_since(target, &marked, error);
    sstable_contents_free(&contents);
    *was = ok && instant_milliseconds(flush.flushed_at) > marked &&
           instant_compare(flush.stored_at, target->file.info.modified) >= 0;
    return ok || !error_ends_query(error);
}

bool shard_restore_check_same(const ShardRestore *plan, const ShardManifest *shard, Error *error) {
    uint64_t mark = mem_wal_mark(&plan->then, shard->shard.id);
    const Pb__Sstable *covered = sstable_listed_up_to(shard, mark);
    Generations listed = generations_of(shard->message);
    bool is_new = mark > listed.last && !listed.is_backup;
    if (!is_new && covered &&
        !was_flushed_later(plan, (ShardSstable){shard, covered}, &is_new, error))
        return false;
    return !is_new ||
           fail(error,
                "%s/%s was begun anew after version %" PRIu64 ", whose compaction mark would hide "
                "its rows. Turn MemWAL off and move its directory away first",
                plan->base->store->uri, shard_key(shard->shard).text,
                snapshot_version(plan->target));
}
