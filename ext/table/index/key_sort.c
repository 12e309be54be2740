// Sorts by the ranks of keys, and strings by seven bytes at a time.
#include "table/index/key_order.h"

#include "util/parallel.h"
#include "util/vector.h"

#include <stdlib.h>

enum {
    DIGITS = 256,
    FEWEST_FOR_RADIX = 48,
    MOST_CACHED = 1 << 16,
    RANKED_BYTES = 7 // of a key at a time; the eighth byte of the rank tells how many there were
};

// Entries whose keys agree in their first `depth` bytes.
typedef struct {
    KeyEntry *entries;
    size_t count;
    size_t depth;
} Group;

typedef struct {
    KeyOrder *order;
    KeyEntry *spare;
    VECTOR(Group) pending;
} Sorter;

static void insertion_sort(KeyEntry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        KeyEntry entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].rank > entry.rank; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

// Sets the end of each digit's entries in `to`.
static void distribute(const KeyEntry *from, KeyEntry *to, size_t count, unsigned shift,
                       uint32_t ends[DIGITS]) {
    memset(ends, 0, DIGITS * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[(uint8_t)(from[i].rank >> shift)]++;
    uint32_t start = 0;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        uint32_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[ends[(uint8_t)(from[i].rank >> shift)]++] = from[i];
}

typedef struct {
    uint64_t varying; // the bits in which some ranks differ
    bool falls, repeats;
} Trend;

static Trend trend_of(const KeyEntry *entries, size_t count) {
    Trend trend = {0};
    for (size_t i = 1; i < count; i++) {
        trend.varying |= entries[i].rank ^ entries[0].rank;
        trend.falls |= entries[i].rank < entries[i - 1].rank;
        trend.repeats |= entries[i].rank == entries[i - 1].rank;
    }
    return trend;
}

// Entries that were split by their highest digit. They move back to `to` as they are sorted.
typedef struct {
    KeyEntry *from, *to;
    uint32_t ends[DIGITS];
} Buckets;

static void radix_sort(KeyEntry *entries, KeyEntry *spare, size_t count, uint64_t varying);

static bool sort_bucket(void *context, size_t digit, Error *error) {
    (void)error;
    const Buckets *buckets = context;
    size_t start = digit ? buckets->ends[digit - 1] : 0, count = buckets->ends[digit] - start;
    KeyEntry *entries = memcpy(buckets->to + start, buckets->from + start, count * sizeof *entries);
    if (count < FEWEST_FOR_RADIX)
        insertion_sort(entries, count);
    else
        radix_sort(entries, buckets->from + start, count, trend_of(entries, count).varying);
    return true;
}

// Going up from the lowest digit takes a pass for each, so it is for few digits and for entries
// that fit the cache. Others are first split by their highest.
static void radix_sort(KeyEntry *entries, KeyEntry *spare, size_t count, uint64_t varying) {
    if (!varying)
        return;
    unsigned low = (unsigned)__builtin_ctzll(varying),
             high = 64 - (unsigned)__builtin_clzll(varying);
    Buckets buckets = {spare, entries};
    if (high - low <= 8 || (high - low <= 24 && count <= MOST_CACHED)) {
        for (unsigned shift = low; shift < high; shift += 8) {
            distribute(buckets.to, buckets.from, count, shift, buckets.ends);
            KeyEntry *filled = buckets.from;
            buckets.from = buckets.to;
            buckets.to = filled;
        }
        if (buckets.to != entries)
            memcpy(entries, spare, count * sizeof *entries);
        return;
    }
    distribute(entries, spare, count, high - 8, buckets.ends);
    Error none;
    ParallelWork work = {sort_bucket, &buckets, DIGITS, count * sizeof *entries};
    if (count <= MOST_CACHED || !parallel_run(&work, &none))
        for (size_t digit = 0; digit < DIGITS; digit++)
            sort_bucket(&buckets, digit, &none);
}

static bool sort_by_rank(Sorter *sorter, KeyEntry *entries, size_t count, uint64_t varying,
                         Error *error) {
    if (count < FEWEST_FOR_RADIX) {
        insertion_sort(entries, count);
        return true;
    }
    if (!sorter->spare)
        sorter->spare = malloc(sorter->order->count * sizeof *sorter->spare);
    if (!sorter->spare)
        return fail_no_memory(error);
    vector_will_fill(sorter->spare, count * sizeof *entries);
    radix_sort(entries, sorter->spare, count, varying);
    return true;
}

static uint64_t rank_bytes(Bytes key, size_t depth) {
    size_t remaining = key.size - depth;
    if (remaining > RANKED_BYTES)
        return __builtin_bswap64(load_u64(key.data + depth)) | UINT8_MAX;
    uint64_t rank = remaining;
    for (size_t i = 0; i < remaining; i++)
        rank |= (uint64_t)key.data[depth + i] << (56 - 8 * i);
    return rank;
}

// Entries of equal rank either have equal keys or are told apart by later bytes.
static bool resolve_ties(Sorter *sorter, Group ties) {
    if (sorter->order->keys && (uint8_t)ties.entries->rank > RANKED_BYTES) {
        ties.depth += RANKED_BYTES;
        return VECTOR_APPEND(&sorter->pending, ties);
    }
    for (size_t i = 0; i + 1 < ties.count; i++)
        ties.entries[i].superseded = true;
    sorter->order->superseded_count += ties.count - 1;
    return true;
}

static bool sort_group(Sorter *sorter, Group group, Error *error) {
    const Bytes *keys = sorter->order->keys;
    KeyEntry *entries = group.entries;
    for (size_t i = 0; keys && i < group.count; i++)
        entries[i].rank = rank_bytes(keys[entries[i].row], group.depth);
    Trend trend = trend_of(entries, group.count);
    if (!trend.falls && !trend.repeats) // keys often arrive in order, each once
        return true;
    if (trend.falls && !sort_by_rank(sorter, entries, group.count, trend.varying, error))
        return false;
    for (size_t start = 0, end = 0; start < group.count; start = end) {
        while (end < group.count && entries[end].rank == entries[start].rank)
            end++;
        Group ties = {entries + start, end - start, group.depth};
        if (ties.count > 1 && !resolve_ties(sorter, ties))
            return fail_no_memory(error);
    }
    return true;
}

bool key_sort(KeyOrder *order, Error *error) {
    Sorter sorter = {.order = order};
    bool ok = sort_group(&sorter, (Group){order->entries, order->count, 0}, error);
    while (ok && sorter.pending.count)
        ok = sort_group(&sorter, sorter.pending.items[--sorter.pending.count], error);
    free(sorter.spare);
    VECTOR_FREE(&sorter.pending);
    return ok;
}
