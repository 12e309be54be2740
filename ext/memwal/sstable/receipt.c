// Writes receipts, many at once.
#include "memwal/sstable/receipt.h"

static const Rope nothing;

const char *receipt_key(const char *directory, Arena *arena) {
    return arena_printf(arena, "%s/_compacted", directory);
}

// After a restore an SSTable is compacted again, and the later time counts.
static bool write_all(Store *store, const char *const *directories, size_t count, Error *error) {
    Arena memory = {0};
    StoreRequest *requests = ARENA_ARRAY(&memory, StoreRequest, count + 1);
    bool ok = requests != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        requests[i] = (StoreRequest){STORE_REPLACE, receipt_key(directories[i], &memory),
                                     .content = &nothing};
        ok = requests[i].key != NULL;
    }
    ok = ok ? store_run_all(store, requests, count, error) : fail_no_memory(error);
    arena_free(&memory);
    return ok;
}

void receipts_write(Store *store, const char *const *directories, size_t count) {
    Error ignored;
    write_all(store, directories, count, &ignored);
}

bool receipt_write(Store *store, const char *directory, Error *error) {
    return write_all(store, &directory, 1, error);
}

bool receipts_remove(Store *store, const char *const *directories, size_t count, Error *error) {
    Arena memory = {0};
    StoreRequest *requests = ARENA_ARRAY(&memory, StoreRequest, count + 1);
    bool ok = requests != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        requests[i] = (StoreRequest){STORE_DELETE, receipt_key(directories[i], &memory)};
        ok = requests[i].key != NULL;
    }
    ok = ok ? store_run_all(store, requests, count, error) : fail_no_memory(error);
    for (size_t i = 0; ok && store->traits.needs_sync && i < count; i++)
        ok = store_run_all(store, &(StoreRequest){STORE_SYNC, directories[i]}, 1, error) ||
             error->kind == ERROR_ABSENT;
    arena_free(&memory);
    return ok;
}
