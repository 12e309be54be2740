// Sorts runs by radix, and merges them through a heap. In the temporary file an entry is its id and
// its rank, or its id, the size of its sort key and that key.
#include "table/index/btree_sort.h"

enum {
    BLOCK_ROWS = 512,
    ENTRY_BYTES = 2 * sizeof(KeyEntry) + sizeof(uint64_t), // with the copy that sorting makes
    RECORD_BYTES = 2 * sizeof(uint64_t),
    MOST_RUN_ROWS = 1 << 30
};

// The rest of a run, and its first entry.
typedef struct {
    const uint8_t *next, *end;
    uint64_t id, rank;
    Bytes key;
} RunReader;

static bool has_ranks(const BtreeSorter *sorter) {
    return btree_ranks(&sorter->writer->page_schema.fields[0].type);
}

static void free_run(BtreeSorter *sorter) {
    VECTOR_FREE(&sorter->entries);
    VECTOR_FREE(&sorter->ids);
    VECTOR_FREE(&sorter->keys);
    buffer_free(&sorter->key_bytes);
}

void btree_sorter_free(BtreeSorter *sorter) {
    free_run(sorter);
    spill_free(&sorter->runs);
    VECTOR_FREE(&sorter->run_ends);
}

// Adding reports a lack of memory.
void btree_sorter_expect(BtreeSorter *sorter, uint64_t count) {
    size_t rows =
        size_min(size_min(count, MOST_RUN_ROWS), sorter->max_bytes / ENTRY_BYTES) + BLOCK_ROWS;
    if (!has_ranks(sorter) || !VECTOR_RESERVE(&sorter->entries, rows) ||
        !VECTOR_RESERVE(&sorter->ids, rows))
        return;
    vector_will_fill(sorter->entries.items, rows * sizeof *sorter->entries.items);
    vector_will_fill(sorter->ids.items, rows * sizeof *sorter->ids.items);
}

static bool sort_run(BtreeSorter *sorter, KeyOrder *order, Error *error) {
    *order = (KeyOrder){sorter->entries.items, sorter->entries.count, .keys = sorter->keys.items};
    for (size_t row = 0, at = 0; at < sorter->key_bytes.size; at += order->keys[row++].size)
        order->keys[row].data = sorter->key_bytes.data + at;
    return interrupt_check(sorter->writer->shape.interrupt, error) && key_sort(order, error);
}

static bool spill_run(BtreeSorter *sorter, Error *error) {
    KeyOrder order;
    Buffer records = {0};
    bool ok = sort_run(sorter, &order, error);
    for (size_t i = 0; ok && i < order.count; i++) {
        KeyEntry entry = order.entries[i];
        Bytes key = order.keys ? order.keys[entry.row] : (Bytes){0};
        buffer_append_u64(&records, sorter->ids.items[entry.row]);
        buffer_append_u64(&records, order.keys ? key.size : entry.rank);
        buffer_append(&records, key.data, key.size);
        if (records.size < 256 * KIB && i + 1 < order.count)
            continue;
        ok = buffer_check(&records, error) &&
             spill_append(&sorter->runs, buffer_bytes(&records), error);
        records.size = 0;
    }
    buffer_free(&records);
    sorter->entries.count = sorter->ids.count = sorter->keys.count = sorter->key_bytes.size = 0;
    return ok && (VECTOR_APPEND(&sorter->run_ends, sorter->runs.size) || fail_no_memory(error));
}

static bool is_full(const BtreeSorter *sorter) {
    size_t rows = sorter->entries.count;
    return rows >= MOST_RUN_ROWS ||
           rows * ENTRY_BYTES + sorter->keys.count * sizeof(Bytes) + sorter->key_bytes.size >
               sorter->max_bytes;
}

static bool add_block(BtreeSorter *sorter, const Column *column, size_t start, size_t count,
                      const uint64_t *ids, Error *error) {
    uint64_t ranks[BLOCK_ROWS];
    bool ranked = has_ranks(sorter);
    if (!VECTOR_RESERVE(&sorter->entries, count) || !VECTOR_RESERVE(&sorter->ids, count) ||
        (!ranked && !VECTOR_RESERVE(&sorter->keys, count)))
        return fail_no_memory(error);
    if (ranked)
        btree_rank_slots(column, start, count, ranks);
    size_t first = sorter->entries.count;
    for (size_t i = 0; i < count; i++)
        sorter->entries.items[first + i] = (KeyEntry){ranked ? ranks[i] : 0, (uint32_t)(first + i)};
    memcpy(sorter->ids.items + first, ids, count * sizeof *ids);
    sorter->entries.count = sorter->ids.count = first + count;
    for (size_t i = 0; !ranked && i < count; i++) {
        size_t before = sorter->key_bytes.size;
        btree_append_sort_key(column, start + i, &sorter->key_bytes);
        sorter->keys.items[sorter->keys.count++] = (Bytes){NULL, sorter->key_bytes.size - before};
    }
    return buffer_check(&sorter->key_bytes, error);
}

bool btree_sorter_add(BtreeSorter *sorter, const Column *column, size_t start, size_t count,
                      const uint64_t *ids, Error *error) {
    for (size_t done = 0; done < count; done += BLOCK_ROWS)
        if ((is_full(sorter) && !spill_run(sorter, error)) ||
            !add_block(sorter, column, start + done, size_min(count - done, BLOCK_ROWS), ids + done,
                       error))
            return false;
    return true;
}

// ---- Merging

// False at the end of the run.
static bool read_entry(RunReader *run, bool ranked) {
    if (run->next == run->end)
        return false;
    uint64_t number = load_u64(run->next + sizeof run->id);
    run->id = load_u64(run->next);
    run->rank = ranked ? number : 0;
    run->key = (Bytes){run->next + RECORD_BYTES, ranked ? 0 : number};
    run->next = run->key.data + run->key.size;
    return true;
}

// Earlier runs go first among equals, so that the files do not depend on the size of a run.
static bool precedes(const RunReader *a, const RunReader *b) {
    if (a->rank != b->rank)
        return a->rank < b->rank;
    int order = bytes_compare(a->key, b->key);
    return order ? order < 0 : a->end < b->end;
}

static void sift_down(RunReader *heap, size_t count, size_t at) {
    RunReader moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static bool merge_heap(BtreeSorter *sorter, RunReader *heap, size_t count, Error *error) {
    bool ranked = has_ranks(sorter);
    Interrupt interrupt = sorter->writer->shape.interrupt;
    KeyEntry entries[BLOCK_ROWS];
    Bytes keys[BLOCK_ROWS];
    uint64_t ids[BLOCK_ROWS];
    for (size_t done = 0, released = 0; count;) {
        KeyOrder block = {entries, .keys = ranked ? NULL : keys};
        for (; count && block.count < BLOCK_ROWS; block.count++) {
            entries[block.count] = (KeyEntry){heap->rank, (uint32_t)block.count};
            keys[block.count] = heap->key;
            ids[block.count] = heap->id;
            done += RECORD_BYTES + heap->key.size;
            if (!read_entry(heap, ranked))
                *heap = heap[--count];
            sift_down(heap, count, 0);
        }
        if (!btree_writer_add(sorter->writer, &block, ids, error))
            return false;
        if (done - released < 4 * MIB)
            continue;
        released = done;
        spill_release(&sorter->runs);
        progress_report(interrupt, "merged %zu of %zu MiB of sorted values", done / MIB,
                        sorter->runs.size / MIB);
        if (!interrupt_check(interrupt, error))
            return false;
    }
    return true;
}

static bool merge_runs(BtreeSorter *sorter, Error *error) {
    Bytes all;
    if (!spill_run(sorter, error) || !spill_map(&sorter->runs, &all, error))
        return false;
    free_run(sorter);
    RunReader *heap = calloc(sorter->run_ends.count, sizeof *heap);
    if (!heap)
        return fail_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < sorter->run_ends.count; i++) {
        const size_t *end = &sorter->run_ends.items[i];
        heap[count] = (RunReader){all.data + (i ? end[-1] : 0), all.data + *end};
        count += read_entry(&heap[count], has_ranks(sorter));
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    bool ok = merge_heap(sorter, heap, count, error);
    free(heap);
    return ok;
}

bool btree_sorter_finish(BtreeSorter *sorter, Error *error) {
    KeyOrder order;
    bool ok = sorter->run_ends.count
                  ? merge_runs(sorter, error)
                  : sort_run(sorter, &order, error) &&
                        btree_writer_add(sorter->writer, &order, sorter->ids.items, error);
    btree_sorter_free(sorter);
    return ok && btree_writer_finish(sorter->writer, error);
}
