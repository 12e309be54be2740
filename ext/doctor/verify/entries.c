// Lists a shard's WAL, and reads ahead in the part that is wanted.
#include "doctor/verify/entries.h"

enum {
    READS_AT_ONCE = 8 // few, because entries can be large
};

static uint64_t position_of(const EntryReader *reader, size_t item) {
    size_t first = reader->first_unflushed;
    return reader->listed.items[reader->flushed ? first - 1 - item : first + item].number;
}

static bool plan_read(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const EntryReader *reader = context;
    plan->request->limit = LIMIT_WAL_ENTRY_BYTES;
    return prefetch_plan_key(plan, STORE_READ,
                             wal_entry_key(reader->shard, position_of(reader, item)).text, error);
}

bool entry_reader_start(EntryReader *reader, Store *store, const ShardManifest *manifest,
                        bool flushed, Error *error) {
    entry_reader_free(reader);
    *reader = (EntryReader){store, manifest->shard, .flushed = flushed};
    if (!shard_list_wal(store, manifest->shard, &reader->listed, error)) {
        entry_reader_free(reader);
        return false;
    }
    while (reader->first_unflushed < reader->listed.count &&
           reader->listed.items[reader->first_unflushed].number <= manifest->message->replay_after)
        reader->first_unflushed++;
    return true;
}

bool entry_reader_next(EntryReader *reader, uint64_t *position, const StoreRequest **read,
                       Error *error) {
    size_t count =
        reader->flushed ? reader->first_unflushed : reader->listed.count - reader->first_unflushed;
    PrefetchList list = {reader->store, count, plan_read, reader, READS_AT_ONCE};
    *read = NULL;
    if (reader->given == count)
        return true;
    *position = position_of(reader, reader->given);
    *read = prefetch_get(&reader->reads, &list, reader->given++, error);
    return *read != NULL;
}

void entry_reader_free(EntryReader *reader) {
    VECTOR_FREE(&reader->listed);
    prefetch_free(&reader->reads);
    *reader = (EntryReader){0};
}
