#include "columnar/value/direct.h"
#include "columnar/value/parts.h"
#include "support/outline.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

// Initializers, for the tables below.
// clang-format off
#define TEXT(text) {VALUE_TEXT, .bytes = {(const uint8_t *)(text), sizeof(text) - 1}}
#define BLOB(text) {VALUE_BLOB, .bytes = {(const uint8_t *)(text), sizeof(text) - 1}}
#define INTEGER(number) {VALUE_INTEGER, .integer = (number)}
#define REAL(number) {VALUE_REAL, .real = (number)}
// clang-format on

#define PAIR "struct\n !a int8\n b string"

typedef struct {
    const char *type;
    Value given;
    const char *expected; // the value read back as SQL spells it, or a part of the error
} Case;

static const Case accepted[] = {
    {"int8", INTEGER(-128), "-128"},
    {"int8", REAL(127.0), "127"},
    {"int8", TEXT(" +12\t"), "12"},
    {"int16", TEXT("1.20e3"), "1200"},
    {"int16", TEXT("TRUE"), "1"},
    {"int32", INTEGER(INT32_MIN), "-2147483648"},
    {"int32", INTEGER(INT32_MAX), "2147483647"},
    {"int32", TEXT(""), "NULL"},
    {"int32", TEXT("0e99999999999"), "0"},
    {"int64", TEXT("-9223372036854775808"), "-9223372036854775808"},
    {"int64", TEXT("9007199254740993.000"), "9007199254740993"},
    {"uint8", TEXT("-0"), "0"},
    {"uint64", INTEGER(INT64_MAX), "9223372036854775807"},
    {"uint64", TEXT("18446744073709551615"), "'18446744073709551615'"},
    {"duration:ms", TEXT("-1500"), "-1500"},
    {"bool", TEXT(" Yes "), "1"},
    {"bool", TEXT("F"), "0"},
    {"bool", TEXT("1.0"), "1"},
    {"halffloat", REAL(0.1), "0.0999755859375"},
    {"halffloat", REAL(1e-30), "0.0"},
    {"float", INTEGER(0x1000001000000001), "1.1529216420458004e+18"},
    {"float", REAL(-1.25), "-1.25"},
    {"float", TEXT(".5E+1"), "5.0"},
    {"float", TEXT("-inf"), "-Infinity"},
    {"double", TEXT("nan"), "'NaN'"},
    {"double", TEXT("-0"), "-0.0"},
    {"string", TEXT(""), "''"},
    {"string", TEXT(" a\0b"), "' a\\x00b'"},
    {"string", INTEGER(INT64_MIN), "'-9223372036854775808'"},
    {"large_string", REAL(0.1), "'0.1'"},
    {"string", BLOB("\xc3\xa9"), "'é'"},
    {"binary", TEXT(""), "x''"},
    {"fixed_size_binary:2", TEXT("  "), "x'2020'"},
    {"fixed_size_binary:2", TEXT(""), "NULL"},
    {"null", TEXT(""), "NULL"},
    {"decimal:128:5:2", TEXT("-999.990"), "-999.99"},
    {"decimal:128:5:2", REAL(0.07), "0.07"},
    {"decimal:128:5:2", INTEGER(0), "0"},
    {"decimal:128:15:2", TEXT("-9999999999999.99"), "-9999999999999.99"},
    {"decimal:128:16:2", INTEGER(0), "'0.00'"},
    {"decimal:256:3:30", TEXT("-125e-30"), "-1.25e-28"},
    {"decimal:128:3:-13", TEXT("999e13"), "'9990000000000000'"},
    {"list\n i decimal:128:5:2", TEXT("[\"19.90\", 100]"), "'[19.9,100]'"},
    {"decimal:128:2:4", TEXT("12e-4"), "0.0012"},
    {"decimal:128:3:-2", INTEGER(12300), "12300"},
    {"decimal:256:41:1", TEXT("-1234567890123456789012345678901234567890.1"),
     "'-1234567890123456789012345678901234567890.1'"},
    {"date32:day", TEXT("2024/2/29"), "'2024-02-29'"},
    {"date32:day", TEXT("2024-02-29 00:00:00"), "'2024-02-29'"},
    {"date32:day", INTEGER(INT32_MIN), "'-5877641-06-23'"},
    {"date64:ms", INTEGER(-86400000), "'1969-12-31'"},
    {"time32:s", TEXT("7:05"), "'07:05:00'"},
    {"time64:ns", TEXT("23:59:59.9999999990"), "'23:59:59.999999999'"},
    {"timestamp:s:-", TEXT("2026-03-04"), "'2026-03-04T00:00:00'"},
    {"timestamp:s:-", INTEGER(INT64_MAX), "'+292277026596-12-04T15:30:07'"},
    {"timestamp:ms:-", TEXT("2026-03-04t01:00:00,25+0530"), "'2026-03-03T19:30:00.250'"},
    {"timestamp:ms:UTC", REAL(-1.0), "'1969-12-31T23:59:59.999Z'"},
    {"timestamp:us:UTC", TEXT("2026-03-04 10:15"), "'2026-03-04T10:15:00.000000Z'"},
    {"timestamp:s:Asia/Tokyo", TEXT("2026-03-04 10:15:00 -03"), "'2026-03-04T13:15:00Z'"},
    {"timestamp:s:+05:30", TEXT("2026-03-04 10:15:00 UTC"), "'2026-03-04T10:15:00Z'"},
    {"timestamp:ns:UTC", INTEGER(INT64_MIN), "'1677-09-21T00:12:43.145224192Z'"},
    {"fixed_size_list:float:2", BLOB("\0\0\x80\x3f\xcd\xcc\xcc\x3d"), "'[1.0,0.1]'"},
    {"fixed_size_list:float:4", TEXT(" [ null, NaN, -9.0e+999, Inf ] "),
     "'[null,\"NaN\",\"-Infinity\",\"Infinity\"]'"},
    {"list\n i uint64", TEXT("[18446744073709551615,\"1\"]"), "'[\"18446744073709551615\",1]'"},
    {"list\n i decimal:128:20:19", TEXT("[0.1234567890123456789]"),
     "'[\"0.1234567890123456789\"]'"},
    {"list\n i bool", TEXT("[true,0]"), "'[true,false]'"},
    {"list\n i date32:day", TEXT("[1,\"2000-01-01\"]"), "'[\"1970-01-02\",\"2000-01-01\"]'"},
    {"list\n i binary", TEXT("[\"\",\"00fF\",\"\\u00341\"]"), "'[\"\",\"00FF\",\"41\"]'"},
    {"list\n i string", TEXT("[\"\\u0000\\n\\\"\\/\\u00e9\\ud83d\\ude00\",1.50,\"\"]"),
     "'[\"\\u0000\\n\\\"/é😀\",\"1.50\",\"\"]'"},
    {"list\n i list\n  i null", TEXT("[[],null,[null]]"), "'[[],null,[null]]'"},
    {PAIR, TEXT("{\"b\":\"x\",\"\\u0061\":1}"), "'{\"a\":1,\"b\":\"x\"}'"},
    {PAIR, TEXT("{\"a\":1}"), "'{\"a\":1,\"b\":null}'"},
    {PAIR, TEXT("null"), "NULL"},
};

static const Case refused[] = {
    {"int8", INTEGER(128), "column \"x\" (int8) cannot hold 128: outside the range -128 to 127"},
    {"uint32", INTEGER(-1), "outside the range 0 to 4294967295"},
    {"uint64", TEXT("18446744073709551616"), "outside the range"},
    {"int64", TEXT("9223372036854775808"), "outside the range"},
    {"int64", TEXT("1e999999999999"), "outside the range"},
    {"int64", REAL(INFINITY), "outside the range"},
    {"uint64", REAL(1e19), "may have been rounded"},
    {"int64", REAL(1.5), "not a whole number"},
    {"int64", TEXT("1.0000000000000000000001"), "not a whole number"},
    {"int64", TEXT("1,5"), "'1,5': not a number; use a point"},
    {"int64", TEXT("1\0"), "'1\\x00': not a number"},
    {"int64", BLOB("1"), "x'31': not a number"},
    {"bool", INTEGER(2), "expected 1 or 0"},
    {"bool", TEXT("10"), "expected 1 or 0"},
    {"halffloat", INTEGER(65520), "too large"},
    {"int32", INTEGER(INT32_MIN - 1LL), "outside the range"},
    {"int32", INTEGER(INT32_MAX + 1LL), "outside the range"},
    {"float", REAL(1e39), "too large"},
    {"float", REAL(-1e39), "too large"},
    {"double", TEXT("1e309"), "too large"},
    {"string", TEXT("caf\xe9"), "'caf\\xE9': not valid UTF-8"},
    {"fixed_size_binary:2", BLOB("abc"), "expected 2 bytes, not 3"},
    {"null", INTEGER(0), "only NULL"},
    {"map", INTEGER(0), "unsupported"},
    {"decimal:128:5:2", TEXT("1000"), "precision of 6 digits, not 5"},
    {"decimal:128:5:2", TEXT("0.001"), "rounded to the scale of 2"},
    {"decimal:128:38:20", REAL(0.1 + 0.2), "may have been rounded"},
    {"decimal:128:38:0", REAL(1e20), "may have been rounded"},
    {"date32:day", TEXT("03/04/2026"), "expected YYYY-MM-DD"},
    {"date32:day", TEXT("20260304"), "as an INTEGER"},
    {"date32:day", TEXT("1900-02-29"), "no such date"},
    {"date32:day", TEXT("2026-03-04 10:00"), "no time of day"},
    {"date32:day", TEXT("+9999999-01-01"), "outside the range"},
    {"date64:ms", INTEGER(1), "whole number of days"},
    {"time32:s", INTEGER(86400), "24 hours"},
    {"time32:s", TEXT("23:59:60"), "no such time"},
    {"time32:s", TEXT("10:00Z"), "expected HH:MM:SS"},
    {"timestamp:ms:-", TEXT("2026-03-04 10:00:00.0001"), "finer than"},
    {"timestamp:ns:-", TEXT("2026-03-04 10:00:00.0000000001"), "finer than"},
    {"timestamp:ns:-", TEXT("2262-04-12"), "outside the range"},
    {"timestamp:s:-", TEXT("2026-03-04 10:00 PM"), "expected YYYY"},
    {"timestamp:s:Asia/Tokyo", TEXT("2026-03-04 10:00"), "needs Z or an offset"},
    {"fixed_size_list:float:2", BLOB("1234"), "2 packed items take 8 bytes, not 4"},
    {"fixed_size_list:float:2", TEXT("[1,2,3]"), "expected 2 items, not 3"},
    {"fixed_size_list:uint8:2", TEXT("[1,256]"), "at $[1] (uint8): '256': outside the range"},
    {"list\n i int8", INTEGER(1), "expected JSON text"},
    {"list\n i int8", TEXT("[1,]"), "at byte 4"},
    {"list\n i int8", TEXT("[1"), "at the end"},
    {"list\n i int8", TEXT("[1] 2"), "nothing more"},
    {"list\n i int8", TEXT("[[[[[[1]]]]]]"), "a single value"},
    {"list\n i int8", TEXT("[\"\"]"), "not a number"},
    {"list\n !i int8", TEXT("[1,null]"), "at $[1] (int8): NULL: it is not nullable"},
    {"list\n i string", TEXT("[word]"), "double quotes"},
    {"list\n i string", TEXT("[\"\\ud83d\"]"), "a valid escape"},
    {"list\n i binary", TEXT("[\"abc\"]"), "hex digits"},
    {"list\n i struct\n  a date32:day", TEXT("[{},{\"a\":\"x\"}]"), "at $[1].a (date32:day)"},
    {PAIR, TEXT("{\"a\":1,\"A\":2}"), "no member 'A'"},
    {PAIR, TEXT("{\"a\":1,\"a\":1}"), "'a' is given twice"},
    {PAIR, TEXT("{\"b\":\"x\"}"), "'a' is missing"},
    {"list\n i fixed_size_binary:16000000",
     TEXT("[null,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null]"),
     "limit of 256 MiB"},
};

// Two empty columns of one type.
typedef struct {
    Arena arena;
    Schema schema;
    Column first, second;
} Twins;

static void twins_init(Twins *twins, const char *type) {
    Error error;
    *twins = (Twins){0};
    const char *outline = arena_printf(&twins->arena, "x %s", type);
    assert_true(
        outline &&
        schema_from_outline(bytes_of_text(outline), &twins->arena, &twins->schema, &error) &&
        column_init(&twins->first, twins->schema.fields, &error) &&
        column_init(&twins->second, twins->schema.fields, &error));
}

static void twins_free(Twins *twins) {
    column_free(&twins->first);
    column_free(&twins->second);
    arena_free(&twins->arena);
}

static void accepted_values_read_back_and_are_accepted_again(void **state) {
    (void)state;
    Buffer scratch = {0};
    for (const Case *row = accepted; row < accepted + COUNT_OF(accepted); row++) {
        Twins twins;
        Error error;
        Value back = {0};
        char room[VALUE_SHOWN_SIZE];
        twins_init(&twins, row->type);
        if (!value_append(&twins.first, &row->given, true, &error) ||
            !value_read(&twins.first, 0, &scratch, &back, &error) ||
            !value_append(&twins.second, &back, true, &error))
            fail_msg("%s", error.message);
        assert_string_equal(value_show(&back, room), row->expected);
        assert_true(columns_identical(&twins.first, &twins.second));
        twins_free(&twins);
    }
    buffer_free(&scratch);
}

static void refused_values_say_why_and_leave_nothing(void **state) {
    (void)state;
    for (const Case *row = refused; row < refused + COUNT_OF(refused); row++) {
        Twins twins;
        Error error = {0};
        twins_init(&twins, row->type);
        if (value_append(&twins.first, &row->given, true, &error) ||
            !strstr(error.message, row->expected))
            fail_msg("%s: \"%s\" lacks \"%s\"", row->type, error.message, row->expected);
        assert_true(columns_identical(&twins.first, &twins.second));
        twins_free(&twins);
    }
}

static void no_spelling_of_null_enters_a_non_nullable_column(void **state) {
    (void)state;
    static const Value nulls[] = {{VALUE_NULL}, TEXT(""), TEXT(" "), TEXT("null")};
    Twins twins;
    Error error;
    twins_init(&twins, PAIR);
    for (size_t i = 0; i < COUNT_OF(nulls); i++) {
        assert_false(value_append(&twins.first, &nulls[i], false, &error));
        assert_non_null(strstr(error.message, "not nullable"));
    }
    twins_free(&twins);
}

// Gives both twins the value, the first directly if it can, and says whether it could.
static bool append_both_ways(Twins *twins, const Value *value) {
    Error error;
    size_t before = column_memory(&twins->first), added = value_append_direct(&twins->first, value);
    assert_int_equal(column_memory(&twins->first), before + added);
    assert_int_equal(added || value_append(&twins->first, value, true, &error),
                     value_append(&twins->second, value, true, &error));
    assert_true(columns_identical(&twins->first, &twins->second));
    return added > 0;
}

static size_t append_repeatedly(const Case *cases, size_t count) {
    size_t direct = 0;
    for (const Case *row = cases; row < cases + count; row++) {
        Twins twins;
        twins_init(&twins, row->type);
        for (size_t i = 0; i < 40; i++)
            direct += append_both_ways(&twins, i == 11 ? &(Value){VALUE_NULL} : &row->given);
        twins_free(&twins);
    }
    return direct;
}

static void the_direct_way_stores_what_the_usual_one_does(void **state) {
    (void)state;
    assert_true(append_repeatedly(accepted, COUNT_OF(accepted)) > 0);
    assert_int_equal(append_repeatedly(refused, COUNT_OF(refused)), 0);
}

static void the_direct_way_checks_every_byte_of_a_text(void **state) {
    (void)state;
    Twins twins;
    twins_init(&twins, "string");
    size_t direct = 0;
    for (size_t size = 1; size <= 26; size++)
        for (size_t at = 0; at < size; at++) {
            uint8_t text[] = "abcdefghijklmnopqrstuvwxyz";
            const Value value = {VALUE_TEXT, .bytes = {text, size}};
            direct += append_both_ways(&twins, &value);
            text[at] = 0xc3;
            assert_false(append_both_ways(&twins, &value));
            text[at + 1] = 0xa9;
            direct += append_both_ways(&twins, &value);
        }
    assert_true(direct > 600);
    twins_free(&twins);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepted_values_read_back_and_are_accepted_again),
        cmocka_unit_test(refused_values_say_why_and_leave_nothing),
        cmocka_unit_test(no_spelling_of_null_enters_a_non_nullable_column),
        cmocka_unit_test(the_direct_way_stores_what_the_usual_one_does),
        cmocka_unit_test(the_direct_way_checks_every_byte_of_a_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
