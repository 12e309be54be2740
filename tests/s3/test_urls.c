// The URLs for AWS itself, which no test may contact.
#include "store/s3/bucket.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

static void expect_object(const char *name, const char *region, Addressing addressing,
                          const char *expected) {
    Bucket bucket = {name, "a b/", .settings = {"https://", "", region, addressing}};
    Buffer url = {0};
    bucket_object_url(&bucket, "x=+%\xc3\xa9~/y", &url);
    const char *key = "/a%20b/x%3D%2B%25%C3%A9~/y", *text = buffer_text(&url);
    assert_memory_equal(text, expected, strlen(expected));
    assert_string_equal(text + strlen(expected), key);
    buffer_free(&url);
}

static void objects(void **state) {
    (void)state;
    expect_object("b-1", NULL, ADDRESSING_AUTO, "https://b-1.s3.us-east-1.amazonaws.com");
    expect_object("b", "cn-north-1", ADDRESSING_AUTO, "https://b.s3.cn-north-1.amazonaws.com.cn");
    expect_object("b.c", "eu-west-1", ADDRESSING_AUTO, "https://s3.eu-west-1.amazonaws.com/b.c");
    expect_object("b", "eu-west-1", ADDRESSING_PATH, "https://s3.eu-west-1.amazonaws.com/b");
}

static void a_listing_has_a_sorted_and_encoded_query(void **state) {
    (void)state;
    Bucket bucket = {"b", "", .settings = {"https://", ""}};
    Buffer url = {0};
    bucket_listing_url(&bucket, "a b/", false, bytes_of_text("1/+="), &url);
    assert_string_equal(buffer_text(&url),
                        "https://b.s3.us-east-1.amazonaws.com/?continuation-token=1%2F%2B%3D"
                        "&delimiter=%2F&encoding-type=url&list-type=2&prefix=a%20b%2F");
    buffer_free(&url);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects),
        cmocka_unit_test(a_listing_has_a_sorted_and_encoded_query),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
