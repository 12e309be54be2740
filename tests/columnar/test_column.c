#include "columnar/value/value.h"
#include "support/outline.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

static const char outline[] =
    "s struct\n flag bool\n name string\n vector fixed_size_list:int16:3\n"
    " lists list\n  item large_list\n   item int8\n nothing null";

static const char *const rows[] = {
    "{\"flag\":true,\"name\":\"ab\",\"vector\":[1,2,3],\"lists\":[[1],[2,3]]}",
    "{\"flag\":false,\"name\":\"\",\"vector\":[4,null,6],\"lists\":[]}",
    "",
    "{\"flag\":true,\"lists\":[null,[null],[]]}",
    "{\"name\":\"c\",\"vector\":[7,8,9]}",
};

enum {
    ROWS = 19 // over two bytes of a bitmap
};

static void append_rows(Column *column, size_t start, size_t end) {
    Error error;
    for (size_t i = start; i < end; i++) {
        Value value = {VALUE_TEXT, .bytes = bytes_of_text(rows[i % COUNT_OF(rows)])};
        assert_true(value_append(column, &value, true, &error));
    }
}

static Batch batch_of(const char *text, Arena *arena) {
    Schema *schema = ARENA_ARRAY(arena, Schema, 1);
    Batch batch = {0};
    Error error;
    if (!schema || !schema_from_outline(bytes_of_text(text), arena, schema, &error) ||
        !batch_init(&batch, schema, &error) || !batch.columns)
        abort();
    return batch;
}

static void copying_and_truncating_equal_appending(void **state) {
    (void)state;
    Arena arena = {0};
    Error error;
    Batch source = batch_of(outline, &arena), copy = batch_of(outline, &arena);
    append_rows(source.columns, 0, ROWS);
    for (size_t kept = 0; kept < 10; kept++) {
        for (size_t start = 0; start <= ROWS; start++) {
            for (size_t end = start; end <= ROWS; end++) {
                Batch expected = batch_of(outline, &arena);
                append_rows(expected.columns, 0, kept);
                append_rows(expected.columns, start, end);
                batch_truncate(&copy, 0);
                append_rows(copy.columns, 0, ROWS);
                batch_truncate(&copy, kept);
                assert_true(
                    column_append_range(copy.columns, source.columns, start, end - start, &error));
                assert_true(columns_identical(copy.columns, expected.columns));
                batch_free(&expected);
            }
        }
    }
    batch_free(&source);
    batch_free(&copy);
    arena_free(&arena);
}

static void a_null_is_null_at_every_level(void **state) {
    (void)state;
    Arena arena = {0};
    Error error;
    Batch batch = batch_of(outline, &arena);
    append_rows(batch.columns, 0, 1);
    assert_true(column_append_nulls(batch.columns, 9, &error));
    const Column *members = batch.columns[0].children, *items = members[2].children;
    assert_true(
        bytes_equal(buffer_bytes(&batch.columns[0].validity), (Bytes){(uint8_t[]){1, 0}, 2}));
    assert_int_equal(members[0].null_count, 9);
    assert_int_equal(column_offset(&members[1], 10), 2);
    assert_int_equal(items->null_count, 27);
    assert_int_equal(items->values.size, 60);
    assert_int_equal(members[3].children->length, 2);
    batch_truncate(&batch, 1);
    assert_int_equal(items->validity.size, 0);
    batch_truncate(&batch, 0);
    assert_int_equal(batch_memory(&batch), 0);
    batch_free(&batch);
    arena_free(&arena);
}

static void nulls_cannot_ask_for_unbounded_memory(void **state) {
    (void)state;
    Arena arena = {0};
    Error error;
    Batch batch = batch_of("v fixed_size_list:double:1000000", &arena);
    assert_false(column_append_nulls(batch.columns, 1000, &error));
    assert_non_null(strstr(error.message, "limit"));
    assert_false(column_append_nulls(batch.columns, SIZE_MAX / 1000, &error));
    assert_int_equal(batch_memory(&batch), 0);
    batch_free(&batch);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copying_and_truncating_equal_appending),
        cmocka_unit_test(a_null_is_null_at_every_level),
        cmocka_unit_test(nulls_cannot_ask_for_unbounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
