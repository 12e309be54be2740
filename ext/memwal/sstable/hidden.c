// Compares a shard's SSTables with the marks and the time of a clone's first version.
#include "memwal/sstable/hidden.h"

#include "memwal/sstable/contents.h"
#include "table/table.h"

#include <inttypes.h>

void inheritance_free(Inheritance *inheritance) {
    manifest_close(&inheritance->first);
    *inheritance = (Inheritance){0};
}

// Lance's cleanup may remove that version at any moment.
static bool read_inheritance(Inheritance *inheritance, Store *store, Error *error) {
    Manifest *first = &inheritance->first;
    uint64_t operation;
    bool ok = table_open_oldest(store, first, error) &&
              manifest_operation(first, &operation, error) &&
              (operation != OPERATION_CLONE || !first->message->timestamp ||
               mem_wal_index_read(first, &inheritance->index, error));
    if (!ok)
        inheritance_free(inheritance);
    inheritance->is_read = ok || error->kind == ERROR_ABSENT;
    return inheritance->is_read;
}

static const Pb__Sstable *newest_up_to(const ShardManifest *manifest, uint64_t mark) {
    const Pb__Sstable *newest = NULL;
    for (size_t i = 0; i < manifest->message->n_sstables; i++) {
        const Pb__Sstable *entry = manifest->message->sstables[i];
        if (entry->generation <= mark && (!newest || entry->generation > newest->generation))
            newest = entry;
    }
    return newest;
}

// A MemWAL that was dropped and turned on again starts without marks, and may keep its directory.
static bool find_mark_at(Store *store, ShardId shard, Instant time, uint64_t *mark, Error *error) {
    Manifest then = {0};
    MemWalIndex index;
    bool ok =
        table_open_as_of(store, time, &then, error) && mem_wal_index_read(&then, &index, error);
    const uint64_t *found = ok ? mem_wal_compacted_generation(&index, shard) : NULL;
    *mark = found ? *found : 0;
    manifest_close(&then);
    return ok;
}

bool sstables_check_none_hidden(Inheritance *inheritance, Store *store,
                                const ShardManifest *manifest, uint64_t mark, Error *error) {
    if (!newest_up_to(manifest, mark))
        return true;
    if (!inheritance->is_read && !read_inheritance(inheritance, store, error))
        return false;
    const uint64_t *inherited =
        mem_wal_compacted_generation(&inheritance->index, manifest->shard.id);
    ListedSstable newest = {manifest, inherited ? newest_up_to(manifest, *inherited) : NULL};
    if (!newest.entry)
        return true;
    // One that is older than the clone was copied from the source, which did compact it.
    SstableContents contents = {0};
    SstableCommit commit;
    bool ok = sstable_commit(&contents, store, &newest, 0, 1, &commit, error);
    sstable_contents_free(&contents);
    const Pb__Timestamp *cloned = inheritance->first.message->timestamp;
    if (!ok || !commit.has_time ||
        instant_compare(commit.flushed_at, (Instant){cloned->seconds, cloned->nanos}) < 0)
        return ok;
    uint64_t mark_then;
    if (!find_mark_at(store, manifest->shard.id, commit.flushed_at, &mark_then, error))
        return false;
    return mark_then < newest.entry->generation ||
           fail_as(error, ERROR_HIDDEN_ROWS,
                   "the generations up to %" PRIu64 " count as compacted only because this table "
                   "was cloned with that mark. They were flushed later, so their rows would be "
                   "passed over",
                   newest.entry->generation);
}
