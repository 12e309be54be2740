#include "format/roaring.h"

#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

#define LITERAL(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

static void one_value_is_written_as_lance_writes_it(void **state) {
    (void)state;
    Buffer out = {0};
    roaring_write((const uint32_t[]){0}, 1, &out);
    assert_true(
        bytes_equal(buffer_bytes(&out), LITERAL("\x3a\x30\0\0\1\0\0\0\0\0\0\0\x10\0\0\0\0\0")));
    buffer_free(&out);
}

static void assert_round_trip(uint32_t first, uint32_t step, uint32_t count) {
    uint32_t *values = test_calloc(count + 1, sizeof *values), member;
    Buffer out = {0};
    for (uint32_t i = 0; i < count; i++)
        values[i] = first + i * step;
    roaring_write(values, count, &out);
    Roaring set;
    Error error;
    assert_true(roaring_open(buffer_bytes(&out), &set, &error));
    assert_int_equal(set.cardinality, count);
    assert_int_equal(set.maximum, count ? first + (count - 1) * step : 0);
    assert_false(roaring_contains(&set, first - 1));
    for (uint32_t i = 0; i < count; i++) {
        assert_true(roaring_contains(&set, first + i * step));
        assert_false(roaring_contains(&set, first + i * step + 1));
        assert_true(roaring_next(&set, i ? values[i - 1] + 1 : 0, &member));
        assert_int_equal(member, values[i]);
    }
    assert_false(roaring_next(&set, (uint64_t)set.maximum + 1, &member));
    assert_false(roaring_open((Bytes){out.data, out.size - 1}, &set, &error));
    test_free(values);
    buffer_free(&out);
}

static void what_is_written_reads_back(void **state) {
    (void)state;
    assert_round_trip(0, 2, 0);
    assert_round_trip(5, 2, 4096); // the largest array
    assert_round_trip(5, 2, 4097);
    assert_round_trip(60000, 3, 70000);
    assert_round_trip(7, 100000, 40000);
    assert_round_trip(UINT32_MAX, 2, 1);
}

static void runs_are_read(void **state) {
    (void)state;
    // 10 to 12 and 20 as runs, then 65543 in an array.
    Bytes bytes = LITERAL("\x3b\x30\1\0\1"
                          "\0\0\3\0\1\0\0\0"
                          "\2\0\x0a\0\2\0\x14\0\0\0"
                          "\7\0");
    Roaring set;
    Error error;
    assert_true(roaring_open(bytes, &set, &error));
    assert_int_equal(set.cardinality, 5);
    assert_int_equal(set.maximum, 65543);
    for (uint32_t value = 0; value < 70000; value++)
        assert_int_equal(roaring_contains(&set, value),
                         (value >= 10 && value <= 12) || value == 20 || value == 65543);
    static const uint32_t steps[][2] = {{0, 10}, {12, 12}, {13, 20}, {21, 65543}, {65536, 65543}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        uint32_t member;
        assert_true(roaring_next(&set, steps[i][0], &member));
        assert_int_equal(member, steps[i][1]);
    }
}

static void damage_is_named(void **state) {
    (void)state;
    const struct {
        Bytes bytes;
        const char *cause;
    } cases[] = {
        {{NULL, 0}, "cut short"},
        {LITERAL("junkjunk"), "not a Roaring bitmap"},
        {LITERAL("\x3a\x30\0\0\xff\xff\xff\xff"), "claims 4294967295 containers"},
        {LITERAL("\x3a\x30\0\0\1\0\0\0\0\0\0\0\x11\0\0\0\0\0"), "wrong offset"},
        {LITERAL("\x3a\x30\0\0\1\0\0\0\0\0\1\0\x10\0\0\0\5\0\5\0"), "out of order"},
        {LITERAL("\x3b\x30\1\0\0\1\0\0\0\1\0\0\0\5\0\6\0"), "out of order"},
        {LITERAL("\x3b\x30\0\0\1\0\0\1\0\1\0\xff\xff\1\0"), "out of order"},
        {LITERAL("\x3b\x30\0\0\1\0\0\0\0\0\0"), "holds 0 values and claims 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Roaring set;
        Error error;
        assert_false(roaring_open(cases[i].bytes, &set, &error));
        assert_non_null(strstr(error.message, cases[i].cause));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_value_is_written_as_lance_writes_it),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(runs_are_read),
        cmocka_unit_test(damage_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
