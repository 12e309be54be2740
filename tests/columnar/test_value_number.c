#include "columnar/value/number.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

static uint64_t parse(Bytes text, uint32_t width) {
    Numeral numeral;
    assert_true(numeral_parse(text, &numeral));
    return float_from_numeral(&numeral, width);
}

static uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}

static void assert_prints(double number, uint32_t width, const char *expected) {
    char room[NUMBER_TEXT_SIZE];
    Bytes text =
        format_float(float_to_double(float_from_double(number, width), width), width, room);
    if (!bytes_equal(text, bytes_of_text(expected)))
        fail_msg("%.*s is not %s", (int)text.size, text.data, expected);
}

static void floats_print_their_fewest_digits(void **state) {
    (void)state;
    assert_prints(0.1, 2, "0.1");
    assert_prints(0.1, 4, "0.1");
    assert_prints(0.1 + 0.2, 8, "0.30000000000000004");
    assert_prints(-0.0, 4, "-0.0");
    assert_prints(65504, 2, "65500.0");
    assert_prints(0.0001, 8, "0.0001");
    assert_prints(0.00001, 8, "1.0e-5");
    assert_prints(1e15, 8, "1000000000000000.0");
    assert_prints(1e23, 8, "1.0e+23");
    assert_prints(0x1p-44, 8, "5.684341886080802e-14");
    assert_prints(0x1p-1074, 8, "5.0e-324");
    assert_prints(-0x1.fffffffffffffp1023, 8, "-1.7976931348623157e+308");
    assert_prints(0x1.fffffep127, 4, "3.4028235e+38");
    assert_prints(0x1p-149, 4, "1.0e-45");
}

static void assert_round_trip(uint64_t bits, uint32_t width) {
    char room[NUMBER_TEXT_SIZE];
    double number = float_to_double(bits, width);
    if (isfinite(number))
        assert_int_equal(parse(format_float(number, width, room), width), bits);
}

static void printed_floats_read_back(void **state) {
    (void)state;
    uint64_t random = 1;
    for (uint64_t half = 0; half <= UINT16_MAX; half++) {
        assert_round_trip(half, 2);
        assert_round_trip((uint32_t)next_random(&random), 4);
        assert_round_trip(next_random(&random), 8);
    }
}

static void assert_agrees_with_libc(const char *text) {
    assert_int_equal(parse(bytes_of_text(text), 4), load_u32(&(float){strtof(text, NULL)}));
    assert_int_equal(parse(bytes_of_text(text), 8), load_u64(&(double){strtod(text, NULL)}));
}

// Numbers at and around the ties between floats, where a second rounding shows.
static void parsing_agrees_with_the_c_library(void **state) {
    (void)state;
    uint64_t random = 2;
    char text[200];
    for (int i = 0; i < 50000; i++) {
        uint64_t bits = next_random(&random) % 0x7f7fffff;
        double tie = (float_to_double(bits, 4) + float_to_double(bits + 1, 4)) / 2;
        snprintf(text, sizeof text, "%.*e", i % 3 ? i % 24 : i % 130, tie);
        assert_agrees_with_libc(text);
    }
    assert_agrees_with_libc("340282356779733661637539395458142568447.9");
    assert_agrees_with_libc("340282356779733661637539395458142568448");
    assert_agrees_with_libc("1e99999999999999999999999");
    assert_agrees_with_libc("-1e-99999999999999999999999");
    assert_agrees_with_libc("000.000e500");
}

static void a_digit_far_behind_a_tie_decides(void **state) {
    (void)state;
    static const struct {
        const char *tie;
        uint32_t width;
        uint64_t even;
    } cases[] = {{"2049", 2, 0x6800},
                 {"16777217", 4, 0x4b800000},
                 {"9007199254740993", 8, 0x4340000000000000}};
    char text[1100];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int last = 0; last <= 1; last++) {
            snprintf(text, sizeof text, "%s.%01000d", cases[i].tie, last);
            assert_int_equal(parse(bytes_of_text(text), cases[i].width),
                             cases[i].even + (uint64_t)last);
        }
    }
    assert_int_equal(parse(bytes_of_text("65519.999999999999999999"), 2), 0x7bff);
    assert_int_equal(parse(bytes_of_text("65520"), 2), 0x7c00);
}

static void only_decimal_numbers_parse(void **state) {
    (void)state;
    static const char *const others[] = {"",      "+",     ".",    "e5",    "1e",  "1e+", "1,5",
                                         "1 000", "1_000", "0x10", "1.2.3", "--1", "1f"};
    Numeral numeral;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(numeral_parse(bytes_of_text(others[i]), &numeral));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_print_their_fewest_digits),
        cmocka_unit_test(printed_floats_read_back),
        cmocka_unit_test(parsing_agrees_with_the_c_library),
        cmocka_unit_test(a_digit_far_behind_a_tie_decides),
        cmocka_unit_test(only_decimal_numbers_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
