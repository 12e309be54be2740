// Plans the reads of WAL entries, so that few large ones are in memory at a time.
#include "memwal/wal/fetch.h"

#include "util/limits.h"

// Where sizes are unknown. The first entries of shards tend to be small.
enum {
    ENTRIES_AT_ONCE = 16,
    SHARDS_AT_ONCE = 32
};

static bool plan_read(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const WalRun *run = context;
    Shard shard = run->shards ? run->shards[item] : run->shard;
    uint64_t position =
        run->listed ? run->listed[item].number : run->first + (run->shards ? 0 : item);
    plan->bytes = run->listed ? run->listed[item].info.size : 0;
    plan->request->limit = LIMIT_WAL_ENTRY_BYTES;
    return prefetch_plan_key(plan, STORE_READ, wal_entry_key(shard, position).text, error);
}

static PrefetchList list_of(const WalRun *run) {
    bool has_sizes = run->listed && run->listed->info.size;
    size_t most = run->shards ? SHARDS_AT_ONCE : ENTRIES_AT_ONCE;
    return (PrefetchList){run->store, run->count, plan_read, run, has_sizes ? 0 : most};
}

StoreRequest *wal_fetch(Prefetch *reads, const WalRun *run, size_t item, Error *error) {
    PrefetchList list = list_of(run);
    return prefetch_get(reads, &list, item, error);
}

StoreRequest *wal_fetch_or_absent(Prefetch *reads, const WalRun *run, size_t item, Error *error) {
    PrefetchList list = list_of(run);
    return prefetch_get_or_absent(reads, &list, item, error);
}

bool wal_fetch_one(Store *store, Shard shard, uint64_t position, Buffer *bytes, Error *error) {
    return store_read(store, wal_entry_key(shard, position).text, LIMIT_WAL_ENTRY_BYTES, bytes,
                      error);
}

bool entry_reader_start(EntryReader *reader, Store *store, const ShardManifest *manifest,
                        Error *error) {
    const NumberedFiles *listed = &reader->listed;
    if (!shard_list_wal(store, manifest->shard, &reader->listed, error))
        return false;
    reader->run = (WalRun){store, listed->count, manifest->shard, .listed = listed->items};
    while (reader->given < listed->count &&
           listed->items[reader->given].number <= manifest->message->replay_after)
        reader->given++;
    return true;
}

bool entry_reader_next(EntryReader *reader, uint64_t *position, const StoreRequest **read,
                       Error *error) {
    *read = NULL;
    if (reader->given == reader->run.count)
        return true;
    *position = reader->listed.items[reader->given].number;
    *read = wal_fetch(&reader->reads, &reader->run, reader->given++, error);
    return *read != NULL;
}

void entry_reader_free(EntryReader *reader) {
    VECTOR_FREE(&reader->listed);
    prefetch_free(&reader->reads);
}
