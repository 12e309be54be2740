// Runs a batch of store requests for a test, below SQL; see support/storage/requests.py.
#include "probe.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    StoreOperation operation;
    const char *key;
    uint64_t offset, length, limit, page_entries;
    bool from_end, recursive, first_page_only, unsynced, binary_names, makes_root, directory;
    const uint8_t *content;
    size_t content_size, repeats;
} Question;

// For a listing, `data` has a line "size seconds name" for each entry, with a NUL after each.
typedef void (*Answer)(ErrorKind kind, const char *message, bool maybe_done, uint64_t size,
                       int64_t modified, bool exists, bool truncated, const void *data,
                       size_t data_size);

static void tell(StoreRequest *request, Answer answer) {
    const StoreListing *listing = &request->listing;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        buffer_printf(&request->data, "%" PRIu64 " %" PRId64 " %s%s%c", entry->info.size,
                      entry->info.modified.seconds, entry->name, entry->is_directory ? "/" : "", 0);
    }
    answer(request->error.kind, request->error.kind ? request->error.message : "",
           request->maybe_done, request->info.size, request->info.modified.seconds, listing->exists,
           listing->truncated, request->data.data, request->data.size);
}

static atomic_bool interrupted;

// Interrupts the batch that is running.
PROBE void probe_interrupt_requests(void);
void probe_interrupt_requests(void) {
    interrupted = true;
}

static bool is_interrupted(void *context) {
    (void)context;
    return interrupted;
}

PROBE void probe_requests(const char *uri, const Question *questions, size_t count, Answer answer);
void probe_requests(const char *uri, const Question *questions, size_t count, Answer answer) {
    StoreRequest *requests = calloc(count, sizeof *requests);
    Rope *contents = calloc(count, sizeof *contents);
    if (!requests || !contents)
        abort();
    Store *store;
    Error error = {0};
    interrupted = false;
    bool opened = store_open(uri, (Interrupt){is_interrupted}, &store, &error);
    for (size_t i = 0; i < count; i++) {
        const Question *asked = &questions[i];
        for (size_t part = 0; part < asked->repeats; part++)
            rope_borrow(&contents[i], (Bytes){asked->content, asked->content_size});
        requests[i] = (StoreRequest){.operation = asked->operation,
                                     .key = asked->key,
                                     .offset = asked->offset,
                                     .length = asked->length,
                                     .from_end = asked->from_end,
                                     .limit = asked->limit,
                                     .recursive = asked->recursive,
                                     .details = true,
                                     .first_page_only = asked->first_page_only,
                                     .content = &contents[i],
                                     .unsynced = asked->unsynced,
                                     .page_entries = asked->page_entries,
                                     .binary_names = asked->binary_names,
                                     .makes_root = asked->makes_root,
                                     .directory = asked->directory,
                                     .error = error};
    }
    if (opened)
        store_run(store, requests, count);
    for (size_t i = 0; i < count; i++) {
        tell(&requests[i], answer);
        store_request_free(&requests[i]);
        rope_free(&contents[i]);
    }
    store_close(store);
    free(requests);
    free(contents);
}
