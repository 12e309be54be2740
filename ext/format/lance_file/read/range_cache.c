// Reads ranges of files ahead or in batches, and forgets the least recently used.
#include "format/lance_file/read/range_cache.h"

enum {
    SHORTEST_READ = 4 * 1024,
    BRIDGED_GAP = 32 * 1024, // cheaper to read than a request of its own
    MOST_RANGES = 4096,
    RANGES_IN_COLUMN = 4 // the values and their offsets, each as it is used up and as it follows
};

#define SMALLEST_BUDGET (256 * KIB)
#define LARGEST_BUDGET (24 * MIB)

void range_cache_plan(RangeCache *cache, const StoreTraits *traits, size_t columns,
                      size_t read_ahead) {
    size_t ranges = RANGES_IN_COLUMN * size_max(columns, 1);
    cache->longest_read = size_min(traits->read_bytes, LARGEST_BUDGET / ranges);
    cache->read_ahead = size_min(read_ahead, cache->longest_read);
    cache->budget = traits->requests_at_once > 1
                        ? LARGEST_BUDGET
                        : size_max(ranges * cache->read_ahead, SMALLEST_BUDGET);
    cache->noted.count = cache->noted_bytes = 0;
}

void range_cache_rest(RangeCache *cache) {
    store_abandon(&cache->kept.open);
}

void range_cache_free(RangeCache *cache) {
    for (size_t i = 0; i < cache->held.count; i++)
        buffer_free(&cache->held.items[i].data);
    VECTOR_FREE(&cache->held);
    VECTOR_FREE(&cache->noted);
}

static bool contains(Extent whole, Extent part) {
    return part.offset >= whole.offset && part.offset + part.size <= whole.offset + whole.size;
}

static const uint8_t *find(RangeCache *cache, const LanceFile *file, Extent range) {
    uint64_t tail_start = file->size - file->tail.size;
    if (range.offset >= tail_start)
        return file->tail.data + (range.offset - tail_start);
    for (size_t i = cache->held.count; i--;) {
        CachedRange *held = &cache->held.items[i];
        if (held->file == file && contains(held->range, range)) {
            held->last_use = ++cache->uses;
            return held->data.data + (range.offset - held->range.offset);
        }
    }
    return NULL;
}

static Buffer forget(RangeCache *cache, CachedRange *held) {
    Buffer freed = held->data;
    cache->held_bytes -= held->range.size;
    *held = cache->held.items[--cache->held.count];
    return freed;
}

// Returns the memory of the last range that had to go, if any did.
static Buffer make_room(RangeCache *cache, size_t size) {
    Buffer freed = {0};
    while (cache->held.count &&
           (cache->held_bytes + size > cache->budget || cache->held.count >= MOST_RANGES)) {
        CachedRange *oldest = cache->held.items;
        for (size_t i = 1; i < cache->held.count; i++)
            if (cache->held.items[i].last_use < oldest->last_use)
                oldest = &cache->held.items[i];
        buffer_free(&freed);
        freed = forget(cache, oldest);
    }
    return freed;
}

static bool keep(RangeCache *cache, const LanceFile *file, StoreRequest *request, Error *error) {
    if (!file_check_request(file, request, error))
        return false;
    CachedRange held = {file, {request->offset, request->length}, request->data, ++cache->uses};
    if (!VECTOR_APPEND(&cache->held, held))
        return fail_no_memory(error);
    cache->held_bytes += request->length;
    request->data = (Buffer){0};
    return true;
}

// A scan does not come back, and the memory that it has just left is in the processor's cache.
static Buffer take_passed(RangeCache *cache, const LanceFile *file, Extent buffer, Extent next) {
    for (size_t i = 0; cache->read_ahead && i < cache->held.count; i++) {
        CachedRange *held = &cache->held.items[i];
        if (held->file == file && contains(buffer, held->range) &&
            contains(held->range, (Extent){next.offset}) && held->range.offset < next.offset)
            return forget(cache, held);
    }
    return (Buffer){0};
}

static bool read_now(RangeCache *cache, const LanceFile *file, Extent buffer, Extent range,
                     Error *error) {
    StoreRequest request = file_request(file, range);
    if (cache->kept_for != file)
        range_cache_rest(cache);
    cache->kept_for = file;
    request.kept = &cache->kept;
    request.data = take_passed(cache, file, buffer, range);
    Buffer freed = make_room(cache, range.size);
    if (request.data.data)
        buffer_free(&freed);
    else
        request.data = freed;
    if (request.data.capacity < range.size || request.data.capacity / 2 > range.size)
        buffer_free(&request.data);
    store_run(file->store, &request, 1);
    bool ok = keep(cache, file, &request, error);
    store_request_free(&request);
    return ok;
}

// A range that finds no room is asked for again in the next round.
static bool note(RangeCache *cache, const LanceFile *file, Extent range) {
    const CachedRange *last =
        cache->noted.count ? &cache->noted.items[cache->noted.count - 1] : NULL;
    if ((last && last->file == file && contains(last->range, range)) ||
        cache->noted_bytes + range.size > cache->budget / 2 ||
        cache->noted.count >= MOST_RANGES / 2)
        return true;
    cache->noted_bytes += range.size;
    return VECTOR_APPEND(&cache->noted, ((CachedRange){file, range}));
}

void range_cache_expect(RangeCache *cache, const LanceFile *file, Extent range) {
    if (cache->deferring && range.size && !find(cache, file, range))
        note(cache, file, range);
}

bool range_cache_view(RangeCache *cache, const LanceFile *file, Extent buffer, Extent part,
                      uint64_t wanted_end, Bytes *view, Error *error) {
    if (part.offset > buffer.size || part.size > buffer.size - part.offset)
        return fail(error, "damaged: values lie outside their buffer");
    if (part.size > LIMIT_PIECE_BYTES)
        return fail_over_limit(error, "a piece of %zu bytes is over the limit of %zu GiB",
                               (size_t)part.size, LIMIT_PIECE_BYTES / GIB);
    Extent range = {buffer.offset + part.offset, part.size};
    *view = (Bytes){part.size ? find(cache, file, range) : file->tail.data, part.size};
    if (view->data)
        return true;
    size_t wanted = wanted_end > part.offset ? wanted_end - part.offset : 0;
    size_t ahead = size_max(size_min(wanted, cache->longest_read), cache->read_ahead);
    range.size = size_max(part.size, size_max(ahead, SHORTEST_READ));
    range.size = size_min(range.size, buffer.size - part.offset);
    if (cache->deferring && range.size <= cache->budget / 2) {
        if (!note(cache, file, range))
            return fail_no_memory(error);
        cache->deferred = true;
        return fail(error, "a range has not been read yet");
    }
    if (!read_now(cache, file, buffer, range, error))
        return false;
    view->data = cache->held.items[cache->held.count - 1].data.data;
    return true;
}

static int compare_ranges(const void *left, const void *right) {
    const CachedRange *a = left, *b = right;
    if (a->file != b->file)
        return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    return (a->range.offset > b->range.offset) - (a->range.offset < b->range.offset);
}

// Joins neighbours while the result is still short, and returns the bytes of all.
static size_t join_noted(RangeCache *cache) {
    VECTOR_SORT(&cache->noted, compare_ranges);
    size_t kept = 0, total = 0;
    for (size_t i = 0; i < cache->noted.count; i++) {
        CachedRange next = cache->noted.items[i];
        Extent *last = kept && cache->noted.items[kept - 1].file == next.file
                           ? &cache->noted.items[kept - 1].range
                           : NULL;
        size_t joined = last ? next.range.offset + next.range.size - last->offset : 0;
        if (last && joined <= last->size)
            continue;
        if (last && next.range.offset <= last->offset + last->size + BRIDGED_GAP &&
            joined <= cache->longest_read && total < cache->budget / 4) {
            total += joined - last->size;
            last->size = joined;
        } else {
            total += next.range.size;
            cache->noted.items[kept++] = next;
        }
    }
    cache->noted.count = kept;
    return total;
}

bool range_cache_fetch(RangeCache *cache, Error *error) {
    Buffer freed = make_room(cache, join_noted(cache));
    buffer_free(&freed);
    size_t count = cache->noted.count;
    const CachedRange *noted = cache->noted.items;
    cache->noted.count = cache->noted_bytes = 0;
    StoreRequest *requests = calloc(count + 1, sizeof *requests);
    if (!requests)
        return fail_no_memory(error);
    for (size_t first = 0, end = 0; first < count; first = end) {
        Store *store = noted[first].file->store;
        for (; end < count && noted[end].file->store == store; end++)
            requests[end] = file_request(noted[end].file, noted[end].range);
        store_run(store, requests + first, end - first);
    }
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok = ok && (keep(cache, noted[i].file, &requests[i], error) ||
                    file_blame(noted[i].file, NULL, error));
        store_request_free(&requests[i]);
    }
    free(requests);
    return ok;
}
