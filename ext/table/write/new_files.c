// Writes and remembers new files, and takes them back.
#include "table/write/new_files.h"

#include "columnar/key_set.h"
#include "table/references.h"

enum {
    REQUESTS_AT_ONCE = 32
};

struct NewFile {
    NewFile *earlier;
    bool is_directory;
    char key[]; // without a directory's slash
};

bool new_files_note(NewFiles *files, const char *key, Error *error) {
    size_t length = strlen(key);
    NewFile *file = calloc(1, sizeof *file + length + 1);
    if (!file)
        return fail_no_memory(error);
    file->is_directory = length && key[length - 1] == '/';
    memcpy(file->key, key, length - file->is_directory);
    file->earlier = __atomic_exchange_n(&files->newest, file, __ATOMIC_RELAXED);
    return true;
}

bool new_files_write(NewFiles *files, Store *store, const char *const *keys, const Rope *contents,
                     size_t count, Error *error) {
    StoreRequest *requests = calloc(count + 1, sizeof *requests);
    bool ok = requests || fail_no_memory(error);
    for (size_t i = 0; ok && i < count; i++) {
        requests[i] = (StoreRequest){STORE_WRITE, keys[i], .content = &contents[i]};
        ok = rope_check(&contents[i], error) && new_files_note(files, keys[i], error);
    }
    ok = ok && store_run_all(store, requests, count, error);
    free(requests);
    return ok;
}

void new_files_move(NewFiles *files, NewFiles *other) {
    while (other->newest) {
        NewFile *file = other->newest;
        other->newest = file->earlier;
        file->earlier = files->newest;
        files->newest = file;
    }
}

// Goes on after a failure, and reports the last. It allocates nothing, since memory may be out.
static bool run_for_each(NewFiles *files, Store *store, StoreOperation operation, Error *error) {
    StoreRequest requests[REQUESTS_AT_ONCE];
    size_t count = 0;
    bool ok = true;
    for (const NewFile *file = files->newest; file; file = file->earlier) {
        if (file->is_directory == (operation == STORE_DELETE_DIRECTORY))
            requests[count++] = (StoreRequest){operation, file->key};
        if (count == REQUESTS_AT_ONCE || !file->earlier) {
            ok &= store_run_all(store, requests, count, error);
            while (count)
                store_request_free(&requests[--count]);
        }
    }
    return ok;
}

bool new_files_check(NewFiles *files, Store *store, Error *error) {
    return run_for_each(files, store, STORE_STAT, error);
}

typedef struct {
    KeySet keys;
    Arena names;
    bool found;
} FileSearch;

static bool compare_reference(void *context, const Reference *reference, Error *error) {
    FileSearch *search = context;
    arena_reset(&search->names);
    const char *key = file_place_key((Bytes){0}, reference->place, &search->names);
    search->found |= key && key_set_contains(&search->keys, bytes_of_text(key));
    return key || fail_no_memory(error);
}

bool new_files_find(NewFiles *files, Manifest *manifest, bool *found, Error *error) {
    FileSearch search = {0};
    size_t number;
    bool ok = true;
    for (const NewFile *file = files->newest; ok && file; file = file->earlier)
        ok = key_set_add(&search.keys, bytes_of_text(file->key), &number, error);
    ok = ok && references_walk(manifest, compare_reference, &search, error);
    *found = search.found;
    key_set_free(&search.keys);
    arena_free(&search.names);
    return ok;
}

void new_files_keep(NewFiles *files) {
    for (NewFile *earlier; files->newest; files->newest = earlier) {
        earlier = files->newest->earlier;
        free(files->newest);
    }
}

// What stays is named by no version, and a cleanup takes it in the end.
void new_files_remove(NewFiles *files, Store *store) {
    Interrupt interrupt = store->interrupt;
    Error ignored;
    store->interrupt = (Interrupt){0};
    run_for_each(files, store, STORE_DELETE, &ignored);
    run_for_each(files, store, STORE_DELETE_DIRECTORY, &ignored);
    store->interrupt = interrupt;
    new_files_keep(files);
}
