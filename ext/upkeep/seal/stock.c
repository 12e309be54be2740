// Reads each shard's latest manifest, and counts its unflushed rows without a schema.
#include "upkeep/seal/seal.h"

#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "memwal/wal/tail.h"
#include "util/message.h"

#include <stdio.h>

// An entry that has gone was flushed meanwhile, and so it still counts as a row.
static bool count_rows(Store *store, ShardStock *shard, Error *error) {
    uint64_t cursor = shard->manifest.message->replay_after;
    WalRun run = {store, shard->wal_end - cursor, shard->manifest.shard, cursor + 1};
    Prefetch reads = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < run.count; i++) {
        const StoreRequest *read = wal_fetch_or_absent(&reads, &run, i, error);
        WalEntry entry = {.row_count = 1};
        ok = read &&
             (read->error.kind == ERROR_ABSENT ||
              wal_entry_read(buffer_bytes(&read->data), WAL_FRAMING, NULL, NULL, &entry, error) ||
              fail_in_object(error, store, read->key));
        shard->unflushed_rows += entry.row_count + entry.is_emptied;
    }
    prefetch_free(&reads);
    return ok;
}

static bool note_sstable_file(void *found, const StoreEntry *entry, Error *error) {
    (void)error;
    ShardKey name;
    uint64_t generation;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(entry->name, "/"), entry->name);
    *(bool *)found |= sstable_directory_name_parse(name.text, &generation);
    return true;
}

// A shard that is being made has its manifest before it has an SSTable.
static bool look_for_sstables(Stock *stock, Store *store, Shard shard, Error *error) {
    bool found = false;
    ShardKey key = shard_key(shard);
    StoreRequest list = {STORE_LIST, key.text, .recursive = true, .visit = note_sstable_file,
                         .visit_context = &found};
    ShardManifest manifest = {0};
    bool ok = store_run_all(store, &list, 1, error) &&
              (!found || shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, &stock->memory,
                                             &manifest, error));
    store_request_free(&list);
    if (ok && found && !manifest.message)
        stock->unlisted = key;
    return ok;
}

static bool add_shard(Stock *stock, Store *store, const WalTail *tail, Error *error) {
    if (!tail->manifest.message)
        return tail->end ? fail(error, "%s/%s: the shard has WAL entries, but no manifest",
                                store->uri, shard_key(tail->manifest.shard).text)
                         : look_for_sstables(stock, store, tail->manifest.shard, error);
    ShardStock shard = {tail->manifest, tail->end};
    Buffer bytes = {0};
    message_encode(&tail->manifest.message->base, &bytes);
    shard.manifest.message =
        buffer_check(&bytes, error)
            ? shard_manifest_decode(buffer_bytes(&bytes), shard.manifest.version, &stock->memory,
                                    error)
            : NULL;
    buffer_free(&bytes);
    if (!shard.manifest.message || !count_rows(store, &shard, error))
        return false;
    stock->unflushed_rows += shard.unflushed_rows;
    return VECTOR_APPEND(&stock->shards, shard) || fail_no_memory(error);
}

typedef struct {
    Stock *stock;
    Store *store;
} Taking;

static bool take_shard(void *context, Shard shard, Error *error) {
    const Taking *taking = context;
    WalTail tail = {0};
    bool ok = wal_tail_read(&tail, taking->store, shard, NULL, error) &&
              add_shard(taking->stock, taking->store, &tail, error);
    wal_tail_free(&tail);
    return ok;
}

static int compare_shards(const void *a, const void *b) {
    return shard_id_compare(((const ShardStock *)a)->manifest.shard.id,
                            ((const ShardStock *)b)->manifest.shard.id);
}

bool stock_take(Stock *stock, Store *store, MemWalDirectory directory, Error *error) {
    ShardList shards = {0};
    stock_free(stock);
    bool ok = shard_list(store, directory, &shards, error) &&
              shards_run_tasks(store, &shards, take_shard, &(Taking){stock, store}, error);
    VECTOR_SORT(&stock->shards, compare_shards);
    VECTOR_FREE(&shards);
    return ok;
}

void stock_free(Stock *stock) {
    VECTOR_FREE(&stock->shards);
    arena_free(&stock->memory);
    *stock = (Stock){0};
}
