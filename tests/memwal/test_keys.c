#include "columnar/value/value.h"
#include "memwal/sstable/bloom_filter.h"
#include "support/outline.h"
#include "table/index/key_order.h"

#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

#define LITERAL(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define INTEGER(number) ((Value){.kind = VALUE_INTEGER, .integer = (number)})
#define TEXT(text) ((Value){.kind = VALUE_TEXT, .bytes = LITERAL(text)})
#define BLOB(text) ((Value){.kind = VALUE_BLOB, .bytes = LITERAL(text)})

typedef struct {
    Arena arena;
    Schema schema;
    const Field *key[2];
    Batch batches[2];
    KeyOrder order;
    Error error;
} Keys;

// Every top-level field is part of the key.
static void start(Keys *keys, const char *outline) {
    *keys = (Keys){0};
    assert_true(
        schema_from_outline(bytes_of_text(outline), &keys->arena, &keys->schema, &keys->error));
    keys->schema.key = keys->key;
    for (size_t i = 0; i < keys->schema.field_count; i++)
        keys->key[keys->schema.key_count++] = &keys->schema.fields[i];
    for (size_t i = 0; i < COUNT_OF(keys->batches); i++)
        assert_true(batch_init(&keys->batches[i], &keys->schema, &keys->error));
}

static void add(Keys *keys, size_t batch, Value first, Value second) {
    Column *columns = keys->batches[batch].columns;
    assert_true(value_append(&columns[0], &first, true, &keys->error));
    assert_true(keys->schema.key_count == 1 ||
                value_append(&columns[1], &second, true, &keys->error));
    keys->batches[batch].row_count++;
}

static bool sort(Keys *keys) {
    return key_order_build(&keys->schema, keys->batches, COUNT_OF(keys->batches), &keys->order,
                           &keys->error);
}

static void finish(Keys *keys) {
    key_order_free(&keys->order);
    for (size_t i = 0; i < COUNT_OF(keys->batches); i++)
        batch_free(&keys->batches[i]);
    arena_free(&keys->arena);
}

static const Value none;

static void assert_hash(const char *outline, Value first, Value second, uint64_t hash) {
    Keys keys;
    start(&keys, outline);
    add(&keys, 0, first, second);
    assert_int_equal(bloom_hash_key(&keys.schema, keys.batches, 0), hash);
    finish(&keys);
}

static void keys_hash_as_in_lance(void **state) {
    (void)state;
    assert_hash("k int64", INTEGER(1), none, 0x7467d6524c084857);
    assert_hash("k int32", INTEGER(-2), none, 0xe07d79f03495a41f);
    assert_hash("k string", TEXT("a"), none, 0x2167e9c523e0fc15);
    assert_hash("k binary", BLOB("bc"), none, 0xa2a11f38e9b9fc26);
    assert_hash("k int32\nl string", INTEGER(1), TEXT("a"), 0xca7e249aefd73a4d);
    assert_hash("k uint64", INTEGER(77), none, 0x68a914128e01e473);
    assert_hash("k large_string", TEXT("a"), none, 0x68a914128e01e473);
}

static void a_hash_sets_one_bit_in_each_word_of_its_block(void **state) {
    (void)state;
    static BloomFilter found, expected;
    const unsigned bits[] = {22, 10, 0, 22, 23, 25, 11, 5};
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        expected.blocks[465][i] = UINT32_C(1) << bits[i];
    bloom_insert(&found, 0x7467d6524c084857);
    assert_memory_equal(&found, &expected, 32768);
}

static void assert_tuple(const char *outline, Value first, Value second, Bytes encoded) {
    Keys keys;
    start(&keys, outline);
    add(&keys, 1, first, second);
    assert_true(sort(&keys));
    assert_true(bytes_equal(keys.order.keys[0], encoded));
    finish(&keys);
}

static void composite_keys_are_encoded_to_sort_as_bytes(void **state) {
    (void)state;
    assert_tuple("k string\nl int32", TEXT("a"), INTEGER(1),
                 LITERAL("\1a\0\0\1\x80\0\0\0\0\0\0\1"));
    assert_tuple("k int8\nl bool", INTEGER(-2), INTEGER(1),
                 LITERAL("\1\x7f\xff\xff\xff\xff\xff\xff\xfe\1\1"));
    assert_tuple("k uint16\nl binary", INTEGER(258), BLOB("\0x\0"),
                 LITERAL("\1\0\0\0\0\0\0\1\2\1\0\xffx\0\xff\0\0"));
}

static uint64_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return *seed >> 33;
}

static void assert_sorts_bytes(size_t count, size_t shared) {
    Keys keys;
    start(&keys, "k binary");
    uint64_t seed = count;
    uint8_t key[64] = {0};
    for (size_t row = 0; row < count; row++) {
        size_t size = shared + next_random(&seed) % 10;
        for (size_t i = shared; i < size; i++)
            key[i] = next_random(&seed) % 2 ? UINT8_MAX : 0;
        add(&keys, row > count / 3, (Value){.kind = VALUE_BLOB, .bytes = {key, size}}, none);
    }
    assert_true(sort(&keys));
    const KeyEntry *entries = keys.order.entries;
    size_t superseded = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        int order =
            bytes_compare(keys.order.keys[entries[i].row], keys.order.keys[entries[i + 1].row]);
        assert_true(order < 0 || (order == 0 && entries[i].row < entries[i + 1].row));
        assert_int_equal(entries[i].superseded, order == 0);
        superseded += order == 0;
    }
    assert_int_equal(keys.order.superseded_count, superseded);
    finish(&keys);
}

static void bytes_sort_by_key_and_then_by_row(void **state) {
    (void)state;
    for (size_t shared = 0; shared < 24; shared++) {
        assert_sorts_bytes(40, shared);
        assert_sorts_bytes(3000, shared);
    }
}

static void all_but_the_last_row_of_a_key_are_superseded(void **state) {
    (void)state;
    Keys keys;
    start(&keys, "k int16");
    const int64_t ids[] = {5, -1, 5, 0, -1, 5, 7, 0, 9};
    for (size_t row = 0; row < COUNT_OF(ids); row++)
        add(&keys, row > 3, INTEGER(ids[row]), none);
    uint8_t bitmap[2] = {0};
    assert_true(sort(&keys));
    key_order_mark_superseded(&keys.order, bitmap);
    assert_memory_equal(bitmap, "\x0f\0", sizeof bitmap);
    finish(&keys);
}

static void assert_refused_and_finish(Keys *keys, const char *reason) {
    assert_false(sort(keys));
    assert_non_null(strstr(keys->error.message, reason));
    finish(keys);
}

static void keys_that_lance_cannot_flush_are_refused(void **state) {
    (void)state;
    Keys keys;
    start(&keys, "k int64\nday date32:day");
    assert_refused_and_finish(&keys, "\"day\" has type date32:day");
    start(&keys, "outer struct\n inner int64");
    keys.key[0] = keys.schema.fields->children;
    assert_refused_and_finish(&keys, "\"inner\" is nested");
    start(&keys, "k int64");
    add(&keys, 1, none, none);
    assert_refused_and_finish(&keys, "\"k\" holds a NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_hash_as_in_lance),
        cmocka_unit_test(a_hash_sets_one_bit_in_each_word_of_its_block),
        cmocka_unit_test(composite_keys_are_encoded_to_sort_as_bytes),
        cmocka_unit_test(bytes_sort_by_key_and_then_by_row),
        cmocka_unit_test(all_but_the_last_row_of_a_key_are_superseded),
        cmocka_unit_test(keys_that_lance_cannot_flush_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
