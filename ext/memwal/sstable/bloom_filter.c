// Hashes keys as Lance does, and sets their bits in the filter.
#include "memwal/sstable/bloom_filter.h"

#include "columnar/key.h"

// SipHash-1-3 with a key of zeros.
typedef struct {
    uint64_t v0, v1, v2, v3;
    uint64_t pending; // the bytes after the last whole word
    size_t length;
} Hasher;

static ALWAYS_INLINE uint64_t rotate_left(uint64_t value, unsigned bits) {
    return value << bits | value >> (64 - bits);
}

static ALWAYS_INLINE void sip_round(Hasher *hasher) {
    hasher->v0 += hasher->v1;
    hasher->v2 += hasher->v3;
    hasher->v1 = rotate_left(hasher->v1, 13) ^ hasher->v0;
    hasher->v3 = rotate_left(hasher->v3, 16) ^ hasher->v2;
    hasher->v0 = rotate_left(hasher->v0, 32) + hasher->v3;
    hasher->v2 += hasher->v1;
    hasher->v1 = rotate_left(hasher->v1, 17) ^ hasher->v2;
    hasher->v3 = rotate_left(hasher->v3, 21) ^ hasher->v0;
    hasher->v2 = rotate_left(hasher->v2, 32);
}

static ALWAYS_INLINE void absorb(Hasher *hasher, uint64_t word) {
    hasher->v3 ^= word;
    sip_round(hasher);
    hasher->v0 ^= word;
}

// `value` has no bits beyond its `size` bytes, of which there are at most 8.
static ALWAYS_INLINE void hash_integer(Hasher *hasher, uint64_t value, size_t size) {
    size_t held = hasher->length % 8;
    hasher->pending |= value << 8 * held;
    hasher->length += size;
    if (held + size < 8)
        return;
    absorb(hasher, hasher->pending);
    hasher->pending = held ? value >> (64 - 8 * held) : 0;
}

static inline void hash_bytes(Hasher *hasher, Bytes bytes) {
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8)
        hash_integer(hasher, load_u64(bytes.data + at), 8);
    uint64_t rest = 0;
    for (size_t i = bytes.size; i > at; i--)
        rest = rest << 8 | bytes.data[i - 1];
    hash_integer(hasher, rest, bytes.size - at);
}

// Lance leaves the value out for every other type, so that all such keys hash alike.
static inline void hash_member(Hasher *hasher, const Column *column, size_t row) {
    const Type *type = &column->field->type;
    hash_integer(hasher, 0, 1);
    bool is_integer = type->kind == TYPE_INT && type->width >= sizeof(int32_t);
    if (!is_integer && (!type_has_offsets(type) || type->large))
        return;
    Bytes value = column_bytes(column, row);
    if (type->kind == TYPE_BINARY)
        hash_integer(hasher, value.size, 8);
    hash_bytes(hasher, value);
    if (type->kind == TYPE_STRING)
        hash_integer(hasher, UINT8_MAX, 1);
}

static const Hasher fresh_hasher = {0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261,
                                    0x7465646279746573};

static ALWAYS_INLINE uint64_t finish(Hasher hasher) {
    absorb(&hasher, hasher.pending | hasher.length << 56);
    hasher.v2 ^= UINT8_MAX;
    sip_round(&hasher);
    sip_round(&hasher);
    sip_round(&hasher);
    return hasher.v0 ^ hasher.v1 ^ hasher.v2 ^ hasher.v3;
}

uint64_t bloom_hash_key(const Schema *schema, const Batch *batch, size_t row) {
    Hasher hasher = fresh_hasher;
    for (size_t member = 0; member < schema->key_count; member++)
        hash_member(&hasher, key_column(schema, batch, member), row);
    return finish(hasher);
}

typedef uint32_t Block __attribute__((vector_size(BLOOM_BLOCK_WORDS * sizeof(uint32_t))));

void bloom_insert(BloomFilter *filter, uint64_t hash) {
    const Block salts = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                         0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
    uint32_t *words = filter->blocks[(hash >> 32) * BLOOM_BLOCKS >> 32];
    Block block;
    memcpy(&block, words, sizeof block);
    block |= 1U << ((uint32_t)hash * salts >> 27);
    memcpy(words, &block, sizeof block);
}

// With its length known, the usual key is hashed without a branch.
static uint64_t hash_int64(const Column *keys, size_t row) {
    Hasher hasher = fresh_hasher;
    hash_integer(&hasher, 0, 1);
    hash_integer(&hasher, load_u64(keys->values.data + row * sizeof(int64_t)), sizeof(int64_t));
    return finish(hasher);
}

void bloom_insert_batch(BloomFilter *filter, const Schema *schema, const Batch *batch) {
    const Column *keys = schema->key_count == 1 ? key_column(schema, batch, 0) : NULL;
    bool is_int64 =
        keys && keys->field->type.kind == TYPE_INT && keys->field->type.width == sizeof(int64_t);
    for (size_t row = 0; row < batch->row_count; row++)
        bloom_insert(filter, is_int64 ? hash_int64(keys, row) : bloom_hash_key(schema, batch, row));
}
