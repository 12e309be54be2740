// Lists shards and their numbered files, and reads manifests in batches.
#include "memwal/shard/manifest.h"

#include "store/turns.h"
#include "util/limits.h"
#include "util/message.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LISTING_ATTEMPTS = 8
};

static int compare_shards(const void *a, const void *b) {
    return shard_id_compare(((const Shard *)a)->id, ((const Shard *)b)->id);
}

static int compare_files(const void *a, const void *b) {
    uint64_t left = ((const NumberedFile *)a)->number, right = ((const NumberedFile *)b)->number;
    return (left > right) - (left < right);
}

bool shards_in(const StoreListing *listing, MemWalDirectory directory, ShardList *shards,
               Error *error) {
    shards->count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        Shard shard = {.directory = directory};
        const StoreEntry *entry = &listing->entries[i];
        if (entry->is_directory && shard_directory_name_parse(entry->name, &shard.id) &&
            !VECTOR_APPEND(shards, shard))
            return fail_no_memory(error);
    }
    VECTOR_SORT(shards, compare_shards);
    return true;
}

bool shard_list(Store *store, MemWalDirectory directory, ShardList *shards, Error *error) {
    StoreListing listing = {0};
    shards->count = 0;
    bool ok = store_list(store, directory.name, &listing, error) &&
              shards_in(&listing, directory, shards, error);
    store_listing_free(&listing);
    return ok;
}

typedef struct {
    const ShardList *shards;
    bool (*task)(void *context, Shard shard, Error *error);
    void *context;
} ShardTasks;

static bool run_task(void *context, size_t index, Error *error) {
    const ShardTasks *tasks = context;
    return tasks->task(tasks->context, tasks->shards->items[index], error);
}

bool shards_run_tasks(Store *store, const ShardList *shards,
                      bool (*task)(void *context, Shard shard, Error *error), void *context,
                      Error *error) {
    return !shards->count ||
           store_run_tasks(store,
                           &(StoreTasks){run_task, &(ShardTasks){shards, task, context},
                                         shards->count, shards->items->directory.name},
                           error);
}

typedef bool NameParser(const char *name, uint64_t *number);

static bool files_in(const StoreListing *listing, NameParser *parse, NumberedFiles *files,
                     Error *error) {
    files->count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        NumberedFile file = {.info = entry->info};
        if (!entry->is_directory && parse(entry->name, &file.number) && !VECTOR_APPEND(files, file))
            return fail_no_memory(error);
    }
    VECTOR_SORT(files, compare_files);
    return true;
}

bool shard_manifests_in(const StoreListing *listing, NumberedFiles *files, Error *error) {
    return files_in(listing, shard_manifest_name_parse, files, error);
}

bool wal_entries_in(const StoreListing *listing, NumberedFiles *files, Error *error) {
    return files_in(listing, wal_entry_name_parse, files, error);
}

bool shard_list_wal(Store *store, Shard shard, NumberedFiles *files, Error *error) {
    StoreListing listing = {0};
    bool ok = store_list(store, wal_directory_key(shard).text, &listing, error) &&
              wal_entries_in(&listing, files, error);
    store_listing_free(&listing);
    return ok;
}

// The file has no checksum. The shard id follows the entries, so a torn file is without it.
static bool validate(const Pb__ShardManifest *message, uint64_t version, Error *error) {
    ShardId shard;
    if (!shard_id_from_message(message->shard_id, &shard))
        return fail(error, "damaged: the shard manifest has no valid shard id");
    if (message->version != version)
        return fail(error, "damaged: shard manifest %" PRIu64 " says that it is version %" PRIu64,
                    version, message->version);
    return true;
}

Pb__ShardManifest *shard_manifest_decode(Bytes bytes, uint64_t version, Arena *arena,
                                         Error *error) {
    if (bytes.size == 0) {
        fail(error, "damaged: the shard manifest is empty");
        return NULL;
    }
    Pb__ShardManifest *message =
        message_decode(&pb__shard_manifest__descriptor, bytes, arena, error);
    return message && validate(message, version, error) ? message : NULL;
}

// One read of a batch, on its way from a listing to a message.
typedef struct {
    ShardManifestRead *read;
    bool wants_latest;
    ShardKey key;
} Task;

typedef struct {
    Store *store;
    Arena *arena;
    Task *tasks;
    size_t count;
    StoreRequest *requests;
} ReadRound;

static uint64_t highest_version(const StoreListing *listing) {
    uint64_t highest = 0, version;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (!entry->is_directory && shard_manifest_name_parse(entry->name, &version))
            highest = version > highest ? version : highest;
    }
    return highest;
}

static StoreRequest *prepare(StoreRequest *request, StoreOperation operation, Task *task) {
    const ShardManifest *manifest = &task->read->manifest;
    task->key = operation == STORE_LIST ? shard_manifest_directory_key(manifest->shard)
                                        : shard_manifest_key(manifest->shard, manifest->version);
    request->operation = operation;
    request->key = task->key.text;
    request->binary_names = true;
    request->limit = LIMIT_MESSAGE_BYTES;
    return request + 1;
}

// Finds the version of each task that wants the latest, and drops those with nothing to read.
static void find_latest(ReadRound *batch) {
    StoreRequest *request = batch->requests;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->tasks[i].wants_latest)
            request = prepare(request, STORE_LIST, &batch->tasks[i]);
    }
    store_run(batch->store, batch->requests, (size_t)(request - batch->requests));
    request = batch->requests;
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        ShardManifestRead *read = batch->tasks[i].read;
        if (batch->tasks[i].wants_latest) {
            read->error.kind = ERROR_NONE;
            if (request->error.kind != ERROR_NONE)
                read->error = request->error;
            read->manifest.version = read->error.kind ? 0 : highest_version(&request->listing);
            request++;
        }
        if (read->manifest.version)
            batch->tasks[kept++] = batch->tasks[i];
    }
    batch->count = kept;
}

static void take_outcome(const ReadRound *batch, const StoreRequest *request, const Task *task) {
    ShardManifestRead *read = task->read;
    if (request->error.kind == ERROR_NONE) {
        read->manifest.info = request->info;
        read->manifest.message = shard_manifest_decode(
            buffer_bytes(&request->data), read->manifest.version, batch->arena, &read->error);
        if (!read->manifest.message)
            fail_in_object(&read->error, batch->store, request->key);
    } else if (request->error.kind != ERROR_ABSENT || task->wants_latest) {
        read->error = request->error;
    }
}

// Keeps the tasks whose latest manifest was cleaned up, after a newer commit, since the listing.
static void read_versions(ReadRound *batch) {
    for (size_t i = 0; i < batch->count; i++)
        prepare(&batch->requests[i], STORE_READ, &batch->tasks[i]);
    store_run(batch->store, batch->requests, batch->count);
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        take_outcome(batch, &batch->requests[i], &batch->tasks[i]);
        if (batch->tasks[i].read->error.kind == ERROR_ABSENT)
            batch->tasks[kept++] = batch->tasks[i];
    }
    batch->count = kept;
}

static void read_batch(ReadRound *batch, ShardManifestRead *reads, size_t count) {
    for (size_t i = 0; i < count; i++) {
        batch->tasks[i].read = &reads[i];
        batch->tasks[i].wants_latest = reads[i].manifest.version == SHARD_MANIFEST_LATEST;
    }
    batch->count = count;
    for (int attempt = 0; attempt < LISTING_ATTEMPTS && batch->count; attempt++) {
        find_latest(batch);
        read_versions(batch);
    }
    // Listed every time and never readable, as a dangling link is: that is damage, not absence.
    for (size_t i = 0; i < batch->count; i++)
        batch->tasks[i].read->error.kind = ERROR_FAILED;
}

void shard_manifests_read(Store *store, ShardManifestRead *reads, size_t count, Arena *arena) {
    if (count == 0)
        return;
    size_t width = size_min(count, store->traits.requests_at_once);
    ReadRound batch = {.store = store, .arena = arena};
    batch.tasks = calloc(width, sizeof *batch.tasks);
    batch.requests = calloc(width, sizeof *batch.requests);
    bool allocated = batch.tasks && batch.requests;
    for (size_t i = 0; i < count; i++) {
        reads[i].manifest.message = NULL;
        reads[i].error.kind = ERROR_NONE;
        if (!allocated)
            fail_no_memory(&reads[i].error);
    }
    for (size_t done = 0; allocated && done < count; done += width)
        read_batch(&batch, reads + done, size_min(width, count - done));
    for (size_t i = 0; allocated && i < width; i++)
        store_request_free(&batch.requests[i]);
    free(batch.tasks);
    free(batch.requests);
}

bool shard_manifest_read(Store *store, Shard shard, uint64_t version, Arena *arena,
                         ShardManifest *manifest, Error *error) {
    ShardManifestRead read = {.manifest = {.shard = shard, .version = version}};
    shard_manifests_read(store, &read, 1, arena);
    *manifest = read.manifest;
    if (read.error.kind != ERROR_NONE)
        *error = read.error;
    return read.error.kind == ERROR_NONE;
}
