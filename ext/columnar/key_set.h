// A hash set of byte strings, such as encoded keys. Members are numbered from 0 in the order in
// which they came, so a vector beside the set makes it a map. A zeroed KeySet is empty.
#pragma once

#include "columnar/key_filter.h"
#include "util/buffer.h"
#include "util/hash.h"
#include "util/vector.h"

#define KEY_ABSENT SIZE_MAX
#define KEY_SET_AT_ONCE ((size_t)128) // the most keys for a function that takes several

typedef struct {
    Buffer bytes;        // the members, one after another
    VECTOR(size_t) ends; // where each ends in `bytes`
    uint64_t *slots;     // 0, or the high half of a hash above a member's number plus one
    size_t slot_count;   // 0 or a power of two
    KeyFilter filter;
    uint64_t seed; // unknown to whoever chose the keys
} KeySet;

void key_set_free(KeySet *set);
// Empties it, and keeps the memory of a small one.
void key_set_clear(KeySet *set);

// Copies the key unless it is a member. Either way `*number` is its number, so it was new if that
// equals the count before the call. After a failure the set is as it was.
MUST_USE bool key_set_add(KeySet *set, Bytes key, size_t *number, Error *error);

// The key's number, or KEY_ABSENT.
size_t key_set_find(const KeySet *set, Bytes key);

// The same for several keys, and much faster in a large set.
void key_set_find_each(const KeySet *set, const Bytes *keys, size_t count, size_t *numbers);
// Makes room for these keys and starts to fetch their slots, so that adding them does not wait.
MUST_USE bool key_set_expect(KeySet *set, const Bytes *keys, size_t count, Error *error);

static inline bool key_set_contains(const KeySet *set, Bytes key) {
    return key_set_find(set, key) != KEY_ABSENT;
}

static inline size_t key_set_count(const KeySet *set) {
    return set->ends.count;
}

// Valid until the next key is added.
static inline Bytes key_set_member(const KeySet *set, size_t number) {
    size_t start = number ? set->ends.items[number - 1] : 0, size = set->ends.items[number] - start;
    return (Bytes){size ? set->bytes.data + start : NULL, size};
}

size_t key_set_memory(const KeySet *set);
