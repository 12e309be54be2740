// Starts the writes of the largest files early, and finishes all of them as one batch.
#include "memwal/writer/shard/upload.h"

#include <stdio.h>

// It takes no allocation, so that files can be removed when memory has run out. The store refuses a
// key that fills it.
typedef struct {
    char text[LIMIT_PATH_BYTES + 1];
} FileKey;

static FileKey key_of(const Upload *upload, const SstableFile *file) {
    FileKey key;
    snprintf(key.text, sizeof key.text, "%s/%s", upload->directory, file->name);
    return key;
}

bool upload_start_sync(Upload *upload, const char *key, Error *error) {
    upload->sync = (StoreRequest){STORE_SYNC, arena_copy(&upload->memory, bytes_of_text(key))};
    return upload->sync.key ? store_start(upload->store, &upload->sync, error)
                            : fail_no_memory(error);
}

static bool start_file(void *context, SstableFile *file, Error *error) {
    const Upload *upload = context;
    FileKey key = key_of(upload, file);
    StoreRequest write = {STORE_WRITE, key.text, .content = &file->content};
    bool ok = store_start(upload->store, &write, error);
    file->head_start = write.head_start;
    return ok;
}

EarlyUpload upload_early_files(Upload *upload) {
    return (EarlyUpload){start_file, upload};
}

static void hand_over(HeadStart *head_start, StoreRequest *request) {
    request->head_start = *head_start;
    *head_start = (HeadStart){0};
}

bool upload_finish(Upload *upload, Error *error) {
    SstableFile *files = upload->files.list.items;
    size_t count = upload->files.list.count;
    StoreRequest *requests = ARENA_ARRAY(&upload->memory, StoreRequest, count + 1);
    if (!requests)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        FileKey key = key_of(upload, &files[i]);
        requests[i] = (StoreRequest){STORE_WRITE, .content = &files[i].content};
        requests[i].key = arena_copy(&upload->memory, bytes_of_text(key.text));
        if (!requests[i].key)
            return fail_no_memory(error);
    }
    for (size_t i = 0; i < count; i++)
        hand_over(&files[i].head_start, &requests[i]);
    requests[count] = (StoreRequest){STORE_SYNC, upload->sync.key};
    hand_over(&upload->sync.head_start, &requests[count]);
    upload->requests = requests;
    return store_run_all(upload->store, requests, count + (upload->sync.key != NULL), error);
}

// Removes the file, and then the directories up to the SSTable's own as far as they are empty.
static void remove_with_directories(const Upload *upload, SstableFile *file) {
    FileKey key = key_of(upload, file);
    StoreRequest removal = {STORE_DELETE, key.text};
    store_abandon(&file->head_start);
    store_run(upload->store, &removal, 1);
    removal = (StoreRequest){STORE_DELETE_DIRECTORY, key.text};
    for (char *slash; removal.error.kind == ERROR_NONE &&
                      (slash = strrchr(key.text + strlen(upload->directory), '/'));) {
        *slash = 0;
        store_run(upload->store, &removal, 1);
    }
}

// An interrupt may be why the flush failed, and stops this only where it would mean waiting for a
// network. An object store starts nothing early.
void upload_discard(Upload *upload) {
    Store *store = upload->store;
    size_t count = upload->files.list.count;
    if (store->traits.has_directories) {
        Interrupt interrupt = store->interrupt;
        store->interrupt = (Interrupt){0};
        for (size_t i = 0; i < count; i++)
            remove_with_directories(upload, &upload->files.list.items[i]);
        store->interrupt = interrupt;
    } else if (upload->requests) {
        for (size_t i = 0; i < count; i++)
            upload->requests[i] = (StoreRequest){STORE_DELETE, upload->requests[i].key};
        store_run(store, upload->requests, count);
    }
}

void upload_free(Upload *upload) {
    store_abandon(&upload->sync.head_start);
    sstable_files_free(&upload->files);
    arena_free(&upload->memory);
}
