// The JSON reader and writer.
#include "util/json_reader.h"
#include "util/json_writer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void test_members_of_the_top_level(void **state) {
    (void)state;
    const char *json =
        " {\"t\\u0065xt\": \"a\\n\\u00E9\\ud83d\\ude00\", \"big\":18446744073709551615,"
        "\"real\": -1.5e+3, \"none\": null, \"nul\": \"\\u0000\","
        "\"nested\": [true, {}, [], {\"text\": 1, \"inner\": false}]}\n";
    JsonMember members[] = {{"text"}, {"big"}, {"real"}, {"none"}, {"nul"}, {"nested"}, {"inner"}};
    const JsonMemberKind kinds[] = {MEMBER_TEXT,  MEMBER_INTEGER, MEMBER_OTHER, MEMBER_ABSENT,
                                    MEMBER_OTHER, MEMBER_OTHER,   MEMBER_ABSENT};
    Arena arena = {0};
    Error error;
    assert_true(json_members_read(bytes_of_text(json), members, COUNT_OF(members), &arena, &error));
    for (size_t i = 0; i < COUNT_OF(members); i++)
        assert_int_equal(members[i].kind, kinds[i]);
    assert_string_equal(members[0].text, "a\n\xc3\xa9\xf0\x9f\x98\x80");
    assert_true(members[1].integer == UINT64_MAX);
    assert_true(bytes_equal(members[2].source, bytes_of_text("-1.5e+3")));
    for (size_t size = 0; size < strlen(json) - 1; size++)
        assert_false(json_members_read((Bytes){(const uint8_t *)json, size}, members,
                                       COUNT_OF(members), &arena, &error));
    arena_free(&arena);
}

static void test_what_is_not_a_json_object(void **state) {
    (void)state;
    const char *const texts[] = {"[]",
                                 "{} x",
                                 "{\"a\":1,}",
                                 "{\"a\" 1}",
                                 "{a:1}",
                                 "{\"a\":01}",
                                 "{\"a\":1.}",
                                 "{\"a\":1e}",
                                 "{\"a\":-}",
                                 "{\"a\":[1}}",
                                 "{\"a\":\"\n\"}",
                                 "{\"a\":\"\\x\"}",
                                 "{\"a\":\"\\ud83d\"}",
                                 "{\"a\":\"\xff\"}",
                                 "{\"a\":nul}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Error error;
        assert_false(json_members_read(bytes_of_text(texts[i]), NULL, 0, NULL, &error));
        assert_non_null(strstr(error.message, "not valid JSON"));
    }
}

static void test_writing(void **state) {
    (void)state;
    Buffer out = {0};
    JsonWriter json = {&out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "none");
    json_end_array(&json);
    json_begin_array(&json, "a\"b");
    json_put_signed(&json, NULL, INT64_MIN);
    json_put_unsigned(&json, NULL, INT64_MAX);
    json_put_unsigned(&json, NULL, UINT64_MAX);
    json_put_text(&json, NULL, NULL);
    json_put_bool(&json, NULL, true);
    json_put_hex(&json, NULL, bytes_of_text("\x01\xfe"));
    json_end_array(&json);
    json_put_text(&json, "text", "\\\n\x1f\xc3\xa9\xff\xc3");
    json_end_object(&json);
    assert_string_equal(buffer_text(&out),
                        "{\"none\":[],\"a\\\"b\":[-9223372036854775808,9223372036854775807,"
                        "\"18446744073709551615\",null,true,\"01FE\"],"
                        "\"text\":\"\\\\\\n\\u001F\xc3\xa9\xef\xbf\xbd\xef\xbf\xbd\"}");
    buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_members_of_the_top_level),
        cmocka_unit_test(test_what_is_not_a_json_object),
        cmocka_unit_test(test_writing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
