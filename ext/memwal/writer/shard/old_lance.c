// Looks at who wrote a shard's unflushed entries and its newest SSTable.
#include "memwal/writer/shard/tag.h"

#include "memwal/sstable/sstable_rows.h"
#include "table/describe/release.h"

enum {
    FIRST_TAGGING_RELEASE = 14
};

static bool shows_old_lance(const Pb__Manifest *sstable) {
    LanceRelease release;
    return lance_release_of(sstable->writer_version, &release) &&
           release.major < FIRST_TAGGING_RELEASE;
}

// An SSTable that cannot be read shows nothing, and is no reason to refuse new rows.
static bool ask_sstable(Store *store, Shard shard, const char *path, bool *is_old, Error *error) {
    StoreRequest read = {0};
    Manifest sstable = {0};
    Arena arena = {0};
    const char *directory = sstable_directory_key(shard, path, &arena, error);
    bool ok = directory && sstable_request(store, directory, &arena, &read, error) &&
              store_run_all(store, &read, 1, error) &&
              manifest_open_from(store, &read, &sstable, error);
    *is_old = ok && shows_old_lance(sstable.message);
    manifest_close(&sstable);
    store_request_free(&read);
    arena_free(&arena);
    return ok || !error_ends_query(error);
}

bool old_lance_writes(Store *store, const ShardManifest *manifest, const MemTable *unflushed,
                      bool *writes, Error *error) {
    const Pb__ShardManifest *message = manifest->message;
    *writes = false;
    // It cannot find a MemWAL that has a directory id.
    if (!message || mem_wal_directory_has_id(&manifest->shard.directory))
        return true;
    *writes = unflushed->newest_sign == SIGN_NONE ? message->beside_old_lance
                                                  : unflushed->newest_sign == SIGN_OF_OLD_LANCE;
    return unflushed->newest_sign != SIGN_NONE || message->has_beside_old_lance ||
           message->n_sstables == 0 ||
           ask_sstable(store, manifest->shard, message->sstables[message->n_sstables - 1]->path,
                       writes, error);
}
