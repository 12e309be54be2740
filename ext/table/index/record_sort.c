// A record is the sizes of its key and of its content, and then those two.
#include "table/index/record_sort.h"

#define RUN_BYTES (24 * MIB)
#define PIECE_BYTES (256 * KIB)  // written at a time
#define RESIDENT_BYTES (8 * MIB) // of the file, while it is merged

enum {
    HEADER_BYTES = 2 * sizeof(uint32_t),
    ENTRY_BYTES = 2 * sizeof(KeyEntry) + sizeof(Bytes), // with the copy that sorting makes
    LOOK_AHEAD = 8
};

static void free_run(RecordSorter *sorter) {
    buffer_free(&sorter->records);
    VECTOR_FREE(&sorter->entries);
    VECTOR_FREE(&sorter->keys);
}

void record_sorter_free(RecordSorter *sorter) {
    free_run(sorter);
    buffer_free(&sorter->cutoff);
    spill_free(&sorter->spilled);
    VECTOR_FREE(&sorter->run_ends);
    VECTOR_FREE(&sorter->heap);
    *sorter = (RecordSorter){0};
}

static void read_record(SortedRun *run) {
    run->key = (Bytes){run->next + HEADER_BYTES, load_u32(run->next)};
    run->content = (Bytes){run->key.data + run->key.size, load_u32(run->next + sizeof(uint32_t))};
    run->next = run->content.data + run->content.size;
}

// In sorted order they lie all over memory, so each is fetched ahead.
static SortedRun record_at(const RecordSorter *sorter, size_t place) {
    const KeyEntry *entries = sorter->entries.items + place;
    size_t left = sorter->entries.count - place;
    if (left > (size_t)2 * LOOK_AHEAD) {
        __builtin_prefetch(&sorter->keys.items[entries[(size_t)2 * LOOK_AHEAD].row]);
        __builtin_prefetch(sorter->keys.items[entries[LOOK_AHEAD].row].data);
    }
    SortedRun record = {sorter->keys.items[entries->row].data - HEADER_BYTES};
    read_record(&record);
    return record;
}

static bool sort_run(RecordSorter *sorter, Error *error) {
    SortedRun record = {sorter->records.data};
    sorter->keys.count = 0;
    for (size_t row = 0; row < sorter->entries.count; row++) {
        read_record(&record);
        sorter->entries.items[row] = (KeyEntry){.row = (uint32_t)row};
        if (!VECTOR_APPEND(&sorter->keys, record.key))
            return fail_no_memory(error);
    }
    KeyOrder order = {sorter->entries.items, sorter->entries.count, .keys = sorter->keys.items};
    return !order.count || key_sort(&order, error);
}

static void append_record(SortedRun record, Buffer *out) {
    buffer_append(out, record.key.data - HEADER_BYTES,
                  HEADER_BYTES + record.key.size + record.content.size);
}

static bool keep_first(RecordSorter *sorter, Error *error) {
    Buffer kept = {0};
    if (!sort_run(sorter, error))
        return false;
    for (size_t i = 0; i < sorter->most; i++)
        append_record(record_at(sorter, i), &kept);
    Bytes last = record_at(sorter, sorter->most - 1).key;
    buffer_truncate(&sorter->cutoff, 0);
    buffer_append(&sorter->cutoff, last.data, last.size);
    buffer_free(&sorter->records);
    sorter->records = kept;
    sorter->entries.count = sorter->most;
    return buffer_check(&kept, error) && buffer_check(&sorter->cutoff, error);
}

static bool spill_run(RecordSorter *sorter, Error *error) {
    Buffer piece = {0};
    bool ok = sort_run(sorter, error);
    for (size_t i = 0; ok && i < sorter->entries.count; i++) {
        append_record(record_at(sorter, i), &piece);
        if (piece.size < PIECE_BYTES && i + 1 < sorter->entries.count)
            continue;
        ok = buffer_check(&piece, error) &&
             spill_append(&sorter->spilled, buffer_bytes(&piece), error);
        piece.size = 0;
    }
    buffer_free(&piece);
    if (!ok)
        return false;
    sorter->entries.count = sorter->records.size = 0;
    return VECTOR_APPEND(&sorter->run_ends, sorter->spilled.size) || fail_no_memory(error);
}

bool record_sorter_add(RecordSorter *sorter, Bytes key, Bytes content, Error *error) {
    if (key.size > UINT32_MAX || content.size > UINT32_MAX || sorter->entries.count == UINT32_MAX)
        return fail_over_limit(error, "a row is too large to sort, or memory holds too many");
    if (sorter->most && sorter->entries.count > 4 * sorter->most && !keep_first(sorter, error))
        return false;
    if (sorter->records.size + sorter->entries.count * ENTRY_BYTES > RUN_BYTES &&
        !sorter->cannot_spill && !spill_run(sorter, error)) {
        if (sorter->run_ends.count || error_ends_query(error))
            return false;
        sorter->cannot_spill = true;
    }
    buffer_append_u32(&sorter->records, (uint32_t)key.size);
    buffer_append_u32(&sorter->records, (uint32_t)content.size);
    buffer_append(&sorter->records, key.data, key.size);
    buffer_append(&sorter->records, content.data, content.size);
    return buffer_check(&sorter->records, error) &&
           (VECTOR_PUSH(&sorter->entries) || fail_no_memory(error));
}

// Earlier runs go first among equals.
static bool precedes(const SortedRun *a, const SortedRun *b) {
    int order = bytes_compare(a->key, b->key);
    return order ? order < 0 : a->end < b->end;
}

static void sift_down(RecordSorter *sorter, size_t at) {
    SortedRun *heap = sorter->heap.items, moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
        child += child + 1 < sorter->heap.count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

bool record_sorter_finish(RecordSorter *sorter, Error *error) {
    Bytes all;
    if (!sorter->run_ends.count)
        return sort_run(sorter, error);
    if (!spill_run(sorter, error) || !spill_map(&sorter->spilled, &all, error))
        return false;
    free_run(sorter);
    for (size_t i = 0; i < sorter->run_ends.count; i++) {
        const size_t *end = &sorter->run_ends.items[i];
        SortedRun run = {all.data + (i ? end[-1] : 0), all.data + *end};
        read_record(&run);
        if (!VECTOR_APPEND(&sorter->heap, run))
            return fail_no_memory(error);
    }
    for (size_t i = sorter->heap.count / 2; i-- > 0;)
        sift_down(sorter, i);
    return true;
}

bool record_sorter_next(RecordSorter *sorter, Bytes *content) {
    if (sorter->most && sorter->given++ >= sorter->most)
        return false;
    if (sorter->next_entry < sorter->entries.count) {
        *content = record_at(sorter, sorter->next_entry++).content;
        return true;
    }
    if (!sorter->heap.count)
        return false;
    SortedRun *first = sorter->heap.items;
    *content = first->content;
    sorter->unreleased += HEADER_BYTES + first->key.size + content->size;
    if (sorter->unreleased > RESIDENT_BYTES) {
        spill_release(&sorter->spilled);
        sorter->unreleased = 0;
    }
    if (first->next == first->end)
        *first = sorter->heap.items[--sorter->heap.count];
    else
        read_record(first);
    sift_down(sorter, 0);
    return true;
}
