// What no server can show: the URLs for AWS itself, which no test may contact, and huge listings.
#include "store/s3/bucket.h"
#include "store/s3/xml.h"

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

static void expect_host(const char *name, const char *endpoint, const char *expected) {
    Bucket bucket = {name, "", .settings = {"", endpoint, NULL, ADDRESSING_VIRTUAL}};
    Buffer url = {0};
    bucket_object_url(&bucket, "", &url);
    assert_string_equal(buffer_text(&url), expected);
    buffer_free(&url);
}

static void only_a_host_of_aws_can_name_the_bucket_already(void **state) {
    (void)state;
    expect_host("b", "b.s3.eu-west-1.amazonaws.com", "b.s3.eu-west-1.amazonaws.com/");
    expect_host("s3", "s3.eu-west-1.amazonaws.com", "s3.s3.eu-west-1.amazonaws.com/");
    expect_host("minio", "minio.s3.corp", "minio.minio.s3.corp/");
}

static void the_keys_of_all_pages_count_towards_the_limit(void **state) {
    (void)state;
    Bytes xml =
        bytes_of_text("<ListBucketResult><Contents><Key>abc</Key></Contents></ListBucketResult>");
    ListingPage page = {.key_bytes = LIMIT_S3_LISTING_BYTES - 3};
    StoreRequest request = {.recursive = true};
    Error error;
    assert_true(s3_parse_listing(xml, "", &request, &page, &error));
    assert_false(s3_parse_listing(xml, "", &request, &page, &error));
    assert_non_null(strstr(error.message, "its keys are over the limit"));
    store_listing_free(&request.listing);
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
        cmocka_unit_test(only_a_host_of_aws_can_name_the_bucket_already),
        cmocka_unit_test(the_keys_of_all_pages_count_towards_the_limit),
        cmocka_unit_test(a_listing_has_a_sorted_and_encoded_query),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
