// The one hash for tables in memory and for digests. It may change, so nothing stores it.
#pragma once

#include "util/bytes.h"

static inline uint64_t hash_mix(uint64_t value) {
    __uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// A hash may be the seed of the next, to digest several values.
static inline uint64_t key_hash(uint64_t seed, Bytes key) {
    uint64_t hash = hash_mix(seed + 1) ^ hash_mix(~key.size), tail = 0;
    size_t at = 0;
    for (; at + sizeof hash <= key.size; at += sizeof hash)
        hash = hash_mix(hash ^ load_u64(key.data + at));
    for (; at < key.size; at++)
        tail = tail << 8 | key.data[at];
    return hash_mix(hash ^ tail);
}
