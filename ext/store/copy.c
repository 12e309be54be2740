// Small objects pass through memory in batches. Large ones, and all that go from disk to disk, are
// left to the target's backend.
#include "store/copy.h"

#include "store/prefetch.h"
#include "util/limits.h"

#include <inttypes.h>

#define LARGEST_SMALL_OBJECT (16 * MIB)
#define BATCH_BYTES (64 * MIB)
#define DIRECT_BATCH_BYTES GIB // what a call that is killed may have to copy again

enum {
    BATCH_OBJECTS = 1024
};

bool store_object_check_size(const StoreObject *object, uint64_t size, Error *error) {
    if (size == object->size)
        return true;
    fail(error, "damaged: it has %" PRIu64 " bytes, and should have %" PRIu64, size, object->size);
    return fail_in_object(error, object->store, object->key);
}

bool piece_reader_next(PieceReader *reader, Error *error) {
    const StoreObject *object = reader->object;
    for (reader->count = 0; reader->count < PIECES_AT_ONCE && reader->offset < object->size;) {
        StoreRequest *piece = &reader->pieces[reader->count++];
        *piece = (StoreRequest){STORE_READ, object->key, reader->offset, reader->piece_size,
                                .data = piece->data};
        reader->offset += reader->piece_size;
    }
    bool ok = store_run_all(object->store, reader->pieces, reader->count, error);
    for (size_t i = 0; ok && i < reader->count; i++)
        ok = store_object_check_size(object, reader->pieces[i].info.size, error);
    return ok;
}

void piece_reader_free(PieceReader *reader) {
    for (size_t i = 0; i < PIECES_AT_ONCE; i++)
        store_request_free(&reader->pieces[i]);
}

typedef struct {
    Store *target;
    VECTOR(StoreCopy *) waiting;
    uint64_t bytes;
    StoreRequest reads[BATCH_OBJECTS], writes[BATCH_OBJECTS];
    Rope contents[BATCH_OBJECTS];
} Batch;

static bool is_left_to_target(const Store *target, const StoreCopy *copy) {
    return copy->from.size > LARGEST_SMALL_OBJECT ||
           (target->traits.has_directories && copy->from.store->traits.has_directories);
}

// An upload is atomic by itself, and only a WRITE goes in parts.
static bool prepare_write(Batch *batch, size_t index, Error *error) {
    const StoreCopy *copy = batch->waiting.items[index];
    StoreRequest *read = &batch->reads[index];
    Rope *content = &batch->contents[index];
    bool is_direct = is_left_to_target(batch->target, copy);
    batch->writes[index] =
        (StoreRequest){batch->target->traits.has_directories ? STORE_CREATE : STORE_WRITE,
                       copy->key, .content = content, .origin = is_direct ? &copy->from : NULL};
    if (is_direct)
        return true;
    rope_adopt(content, &read->data);
    return store_object_check_size(&copy->from, read->info.size, error) &&
           rope_check(content, error);
}

static bool run_batch(Batch *batch, Error *error) {
    size_t count = batch->waiting.count;
    if (!count)
        return true;
    const StoreCopy *first = batch->waiting.items[0];
    for (size_t i = 0; i < count; i++)
        batch->reads[i] =
            (StoreRequest){STORE_READ, batch->waiting.items[i]->from.key, .limit = BATCH_BYTES};
    bool ok = is_left_to_target(batch->target, first) ||
              store_run_all(first->from.store, batch->reads, count, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = prepare_write(batch, i, error);
    bool has_run = ok;
    ok = ok && store_run_all(batch->target, batch->writes, count, error);
    for (size_t i = 0; i < count; i++) {
        batch->waiting.items[i]->is_done = has_run && batch->writes[i].error.kind == ERROR_NONE;
        store_request_free(&batch->reads[i]);
        rope_free(&batch->contents[i]);
    }
    batch->waiting.count = batch->bytes = 0;
    return ok;
}

static bool add(Batch *batch, StoreCopy *copy, Error *error) {
    const StoreCopy *first = batch->waiting.count ? batch->waiting.items[0] : copy;
    bool is_direct = is_left_to_target(batch->target, copy);
    bool fits = batch->waiting.count < BATCH_OBJECTS && first->from.store == copy->from.store &&
                is_left_to_target(batch->target, first) == is_direct &&
                batch->bytes + copy->from.size <= (is_direct ? DIRECT_BATCH_BYTES : BATCH_BYTES);
    if (!fits && !run_batch(batch, error))
        return false;
    batch->bytes += size_min(copy->from.size, DIRECT_BATCH_BYTES);
    return VECTOR_APPEND(&batch->waiting, copy) || fail_no_memory(error);
}

static bool plan_stat(const void *unsized, size_t item, PrefetchPlan *plan, Error *error) {
    const StoreCopy *copy = ((StoreCopy *const *)unsized)[item];
    plan->store = copy->from.store;
    return prefetch_plan_key(plan, STORE_STAT, copy->from.key, error);
}

// Leaves no store in an optional copy whose object is missing.
static bool find_sizes(StoreCopy *copies, size_t count, Error *error) {
    VECTOR(StoreCopy *) unsized = {0};
    Prefetch ahead = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = copies[i].from.size || VECTOR_APPEND(&unsized, &copies[i]) || fail_no_memory(error);
    PrefetchList list = {count ? copies->from.store : NULL, unsized.count, plan_stat,
                         unsized.items};
    for (size_t i = 0; ok && i < unsized.count; i++) {
        StoreCopy *copy = unsized.items[i];
        const StoreRequest *stat = prefetch_get_or_absent(&ahead, &list, i, error);
        ok = stat && (stat->error.kind == ERROR_NONE || copy->is_optional);
        if (stat && !ok)
            *error = stat->error;
        if (ok)
            copy->from = stat->error.kind == ERROR_NONE
                             ? (StoreObject){copy->from.store, copy->from.key, stat->info.size}
                             : (StoreObject){0};
    }
    prefetch_free(&ahead);
    VECTOR_FREE(&unsized);
    return ok;
}

bool store_copy(Store *target, StoreCopy *copies, size_t count, Error *error) {
    Batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return fail_no_memory(error);
    batch->target = target;
    bool ok = find_sizes(copies, count, error);
    for (size_t i = 0; ok && i < count; i++) {
        store_progress(target, "copied %zu of %zu files", i - batch->waiting.count, count);
        ok = !copies[i].from.store || add(batch, &copies[i], error);
    }
    ok = ok && run_batch(batch, error);
    VECTOR_FREE(&batch->waiting);
    free(batch);
    return ok;
}
