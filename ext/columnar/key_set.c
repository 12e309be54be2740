// Open addressing with linear probing. A slot holds enough of the hash to find its place in a
// larger table, so growing reads no key.
#include "columnar/key_set.h"

#include "util/random.h"

enum {
    FIRST_SLOT_COUNT = 16
};

#define MOST_MEMBERS ((size_t)1 << 31)
#define TAG_MASK (~(uint64_t)UINT32_MAX)

static uint64_t tag_of(const KeySet *set, Bytes key) {
    return key_hash(set->seed, key) & TAG_MASK;
}

static size_t home_of(uint64_t slot, size_t slot_count) {
    return (slot >> 32) & (slot_count - 1);
}

static size_t number_in(uint64_t slot) {
    return (size_t)(uint32_t)slot - 1;
}

// The slot of the key, or the empty one where it belongs.
static uint64_t *probe(const KeySet *set, Bytes key, uint64_t tag) {
    for (size_t at = home_of(tag, set->slot_count);; at = (at + 1) & (set->slot_count - 1)) {
        uint64_t slot = set->slots[at];
        if (!slot ||
            ((slot & TAG_MASK) == tag && bytes_equal(key, key_set_member(set, number_in(slot)))))
            return &set->slots[at];
    }
}

static bool grow(KeySet *set, Error *error) {
    if (key_set_count(set) >= MOST_MEMBERS)
        return fail(error, "more than %zu keys at once", MOST_MEMBERS);
    if (!set->slots && !random_fill(&set->seed, sizeof set->seed, error))
        return false;
    size_t count = size_max(set->slot_count * 2, FIRST_SLOT_COUNT);
    uint64_t *slots = calloc(count, sizeof *slots);
    KeyFilter filter;
    if (!slots || !key_filter_init(&filter, count / 2)) {
        free(slots);
        return fail_no_memory(error);
    }
    for (size_t i = 0; set->slots && i < set->slot_count; i++) {
        if (!set->slots[i])
            continue;
        size_t at = home_of(set->slots[i], count);
        while (slots[at])
            at = (at + 1) & (count - 1);
        slots[at] = set->slots[i];
        key_filter_add(&filter, (uint32_t)(slots[at] >> 32));
    }
    free(set->slots);
    free(set->filter.words);
    set->slots = slots;
    set->filter = filter;
    set->slot_count = count;
    return true;
}

void key_set_free(KeySet *set) {
    buffer_free(&set->bytes);
    VECTOR_FREE(&set->ends);
    free(set->slots);
    free(set->filter.words);
    *set = (KeySet){0};
}

void key_set_clear(KeySet *set) {
    if (set->slot_count != FIRST_SLOT_COUNT) {
        key_set_free(set);
        return;
    }
    memset(set->slots, 0, set->slot_count * sizeof *set->slots);
    memset(set->filter.words, 0, set->filter.word_count * sizeof *set->filter.words);
    buffer_truncate(&set->bytes, 0);
    set->ends.count = 0;
}

bool key_set_add(KeySet *set, Bytes key, size_t *number, Error *error) {
    if (key_set_count(set) >= set->slot_count / 2 && !grow(set, error))
        return false;
    uint64_t tag = tag_of(set, key), *slot = probe(set, key, tag);
    if (!*slot) {
        size_t start = set->bytes.size;
        buffer_append(&set->bytes, key.data, key.size);
        if (set->bytes.failed || !VECTOR_APPEND(&set->ends, set->bytes.size)) {
            buffer_truncate(&set->bytes, start);
            return fail_no_memory(error);
        }
        *slot = tag | key_set_count(set);
        key_filter_add(&set->filter, (uint32_t)(tag >> 32));
    }
    *number = number_in(*slot);
    return true;
}

size_t key_set_find(const KeySet *set, Bytes key) {
    uint64_t tag = tag_of(set, key);
    bool possible = set->slots && key_filter_may_have(&set->filter, (uint32_t)(tag >> 32));
    uint64_t slot = possible ? *probe(set, key, tag) : 0;
    return slot ? number_in(slot) : KEY_ABSENT;
}

// Each loop starts to fetch what the next one reads: a slot, then a member's end, then its bytes.
void key_set_find_each(const KeySet *set, const Bytes *keys, size_t count, size_t *numbers) {
    uint64_t tags[KEY_SET_AT_ONCE] = {0};
    size_t candidates[KEY_SET_AT_ONCE] = {0}, likely[KEY_SET_AT_ONCE], candidate_count = 0;
    for (size_t i = 0; i < count; i++)
        numbers[i] = KEY_ABSENT;
    for (size_t i = 0; set->slots && i < count; i++) {
        uint64_t tag = tags[candidate_count] = tag_of(set, keys[i]);
        candidates[candidate_count] = i;
        candidate_count += key_filter_may_have(&set->filter, (uint32_t)(tag >> 32));
    }
    for (size_t i = 0; i < candidate_count; i++)
        __builtin_prefetch(&set->slots[home_of(tags[i], set->slot_count)]);
    for (size_t i = 0; i < candidate_count; i++) {
        size_t at = home_of(tags[i], set->slot_count);
        while (set->slots[at] && (set->slots[at] & TAG_MASK) != tags[i])
            at = (at + 1) & (set->slot_count - 1);
        likely[i] = set->slots[at] ? number_in(set->slots[at]) : 0;
        __builtin_prefetch(&set->ends.items[likely[i]]);
    }
    for (size_t i = 0; i < candidate_count; i++)
        __builtin_prefetch(key_set_member(set, likely[i]).data);
    for (size_t i = 0; i < candidate_count; i++) {
        uint64_t slot = *probe(set, keys[candidates[i]], tags[i]);
        numbers[candidates[i]] = slot ? number_in(slot) : KEY_ABSENT;
    }
}

bool key_set_expect(KeySet *set, const Bytes *keys, size_t count, Error *error) {
    while (key_set_count(set) + count > set->slot_count / 2)
        if (!grow(set, error))
            return false;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&set->slots[home_of(tag_of(set, keys[i]), set->slot_count)], 1);
    return true;
}

size_t key_set_memory(const KeySet *set) {
    return set->bytes.capacity + set->ends.capacity * sizeof *set->ends.items +
           set->slot_count * sizeof *set->slots;
}
