// Gathers deletions or syncs into batches.
#include "upkeep/vacuum/key_batch.h"

enum {
    BATCH_KEYS = 1000 // what one request to S3 can delete
};

bool key_batch_add(KeyBatch *batch, const char *key, Error *error) {
    const char *owned_key = arena_copy(&batch->keys, bytes_of_text(key));
    StoreRequest *request = owned_key ? VECTOR_PUSH(&batch->requests) : NULL;
    if (!request)
        return fail_no_memory(error);
    request->operation = batch->operation;
    request->key = owned_key;
    return batch->requests.count < BATCH_KEYS || key_batch_run(batch, error);
}

bool key_batch_run(KeyBatch *batch, Error *error) {
    bool ok = true;
    if (batch->requests.count)
        store_run(batch->store, batch->requests.items, batch->requests.count);
    for (size_t i = 0; ok && i < batch->requests.count; i++) {
        const Error *outcome = &batch->requests.items[i].error;
        ok = outcome->kind == ERROR_NONE || outcome->kind == ERROR_ABSENT;
        if (!ok)
            *error = *outcome;
    }
    batch->done += batch->requests.count;
    store_progress(batch->store, "%s %zu files",
                   batch->operation == STORE_SYNC ? "synced" : "deleted", batch->done);
    batch->requests.count = 0;
    arena_reset(&batch->keys);
    return ok;
}

void key_batch_free(KeyBatch *batch) {
    VECTOR_FREE(&batch->requests);
    arena_free(&batch->keys);
}
