// A chained hash table, so that a key that repeats a million times costs no more than others.
#include "table/index/key_map.h"

#include "columnar/key.h"
#include "columnar/key_set.h"
#include "util/random.h"

#define BYTES_FOR_ROW (sizeof(MappedRow) + sizeof(uint32_t)) // with its bucket

static uint32_t tag_of(const KeyMap *map, Bytes key) {
    return (uint32_t)(key_hash(map->seed, key) >> 32);
}

static uint32_t *bucket_of(const KeyMap *map, uint32_t tag) {
    return &map->buckets[((uint64_t)tag * map->bucket_count) >> 32];
}

static uint64_t address_in(const AddressRun *run, size_t row) {
    return run->address + (row - run->first_row);
}

static bool note_address(KeyMap *map, uint64_t address) {
    AddressRun run = {map->rows.count, address};
    return (map->runs.count &&
            address_in(&map->runs.items[map->runs.count - 1], run.first_row) == address) ||
           VECTOR_APPEND(&map->runs, run);
}

static bool add_rows(KeyMap *map, const SourceBatch *rows, size_t first, bool is_loose,
                     Buffer *scratch, Error *error) {
    const Batch *batch = rows->batch;
    if (batch->row_count - first > LIMIT_MAPPED_KEYS - map->rows.count)
        return fail_over_limit(error, "over the limit of %zu keys in memory", LIMIT_MAPPED_KEYS);
    for (size_t row = first; row < batch->row_count; row++) {
        Bytes key;
        if (key_is_null(batch, row))
            continue;
        if (!(is_loose ? key_fold_row : key_of_row)(batch, row, scratch, &key, error))
            return false;
        MappedRow mapped = {tag_of(map, key)};
        if (!VECTOR_RESERVE(&map->rows, 1) || !note_address(map, source_row_number(rows, row)))
            return fail_no_memory(error);
        map->rows.items[map->rows.count++] = mapped;
    }
    return true;
}

static void link_rows(KeyMap *map, size_t first) {
    for (size_t row = first; row < map->rows.count; row++) {
        uint32_t *bucket = bucket_of(map, map->rows.items[row].tag);
        map->rows.items[row].next = *bucket;
        *bucket = (uint32_t)row + 1;
        key_filter_add(&map->filter, map->rows.items[row].tag);
    }
}

// After a failure the map is as it was.
static bool link_anew(KeyMap *map, size_t room, Error *error) {
    uint32_t *buckets = calloc(room + 1, sizeof *buckets);
    KeyFilter filter;
    if (!buckets || !key_filter_init(&filter, room)) {
        free(buckets);
        return fail_no_memory(error);
    }
    free(map->buckets);
    free(map->filter.words);
    map->buckets = buckets;
    map->bucket_count = room + 1;
    map->filter = filter;
    link_rows(map, 0);
    return true;
}

bool key_map_extend(KeyMap *map, const SourceBatch *rows, size_t first, Buffer *scratch,
                    Error *error) {
    size_t known = map->rows.count, needed = known + rows->batch->row_count - first;
    if ((!map->buckets && !random_fill(&map->seed, sizeof map->seed, error)) ||
        (needed >= map->bucket_count && !link_anew(map, needed + needed / 2, error)))
        return false;
    bool ok = add_rows(map, rows, first, false, scratch, error);
    link_rows(map, known);
    return ok;
}

bool key_map_build(KeyMap *map, RowSource *source, bool is_loose, Error *error) {
    Buffer scratch = {0};
    SourceBatch rows;
    bool ok = random_fill(&map->seed, sizeof map->seed, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = add_rows(map, &rows, 0, is_loose, &scratch, error);
    buffer_free(&scratch);
    if (ok && link_anew(map, map->rows.count, error))
        return true;
    key_map_free(map);
    return false;
}

void key_map_free(KeyMap *map) {
    VECTOR_FREE(&map->rows);
    VECTOR_FREE(&map->runs);
    free(map->buckets);
    free(map->filter.words);
    *map = (KeyMap){0};
}

static uint64_t address_of(const KeyMap *map, size_t row) {
    size_t low = 0, high = map->runs.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (map->runs.items[middle].first_row <= row)
            low = middle;
        else
            high = middle;
    }
    return address_in(&map->runs.items[low], row);
}

bool key_map_find(const KeyMap *map, Bytes key, RowAddresses *addresses, Error *error) {
    uint32_t tag = tag_of(map, key);
    if (!key_filter_may_have(&map->filter, tag))
        return true;
    for (uint32_t link = *bucket_of(map, tag); link; link = map->rows.items[link - 1].next)
        if (map->rows.items[link - 1].tag == tag &&
            !VECTOR_APPEND(addresses, address_of(map, link - 1)))
            return fail_no_memory(error);
    return true;
}

size_t key_map_memory(const KeyMap *map) {
    return map->rows.count * BYTES_FOR_ROW;
}

uint64_t key_map_end_within(const KeyMap *map, size_t bytes) {
    return address_of(map, bytes / BYTES_FOR_ROW);
}

bool key_map_cut(KeyMap *map, uint64_t end) {
    const AddressRun *runs = map->runs.items;
    size_t kept = 0;
    for (size_t i = 0; i < map->runs.count; i++) {
        if (i && runs[i].address < runs[i - 1].address)
            return false;
        kept += runs[i].address < end;
    }
    size_t count = kept < map->runs.count ? runs[kept].first_row : 0;
    MappedRow *rows = count ? realloc(map->rows.items, count * sizeof *rows) : NULL;
    if (!rows)
        return false;
    map->rows.items = rows;
    map->rows.count = map->rows.capacity = count;
    map->runs.count = kept;
    Error ignored;
    return link_anew(map, count, &ignored);
}
