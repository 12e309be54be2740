// What no server can show, and so nothing here sends: where requests would go for the clouds
// themselves, which addresses may issue credentials, and the bounds of huge listings.
#include "store/backends.h"
#include "store/bucket/bucket.h"
#include "store/bucket/page.h"
#include "store/s3/s3.h"
#include "store/s3/signature.h"
#include "util/limits.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

extern char **environ; // NOLINT(readability-redundant-declaration): not on every system

static Bucket bucket;
static Error error;

// `variables` is the whole environment, as NAME=value with spaces between.
static bool configure(const Service *service, const char *name, const char *variables) {
    char text[512], *entries[16] = {0}, *rest = text, **usual = environ;
    snprintf(text, sizeof text, "%s", variables);
    for (size_t i = 0; rest; i++)
        entries[i] = strsep(&rest, " ");
    bucket_close(&bucket);
    bucket = (Bucket){service, name, "a b/"};
    environ = entries;
    bool ok = bucket_configure(&bucket, &error);
    environ = usual;
    return ok;
}

static void expect_url(const Service *service, const char *name, const char *variables,
                       const char *base) {
    assert_true(configure(service, name, variables));
    Exchange exchange = {0};
    service->ask_about_object(&bucket, "x=+%\xc3\xa9~/y", &exchange);
    assert_string_equal(buffer_text(&exchange.url),
                        arena_printf(&bucket.memory, "%s/a%%20b/x%%3D%%2B%%25%%C3%%A9~/y", base));
    exchange_free(&exchange);
}

static void expect_refusal(const Service *service, const char *name, const char *variables,
                           const char *cause) {
    assert_false(configure(service, name, variables));
    assert_non_null(strstr(error.message, cause));
}

#define FIPS " AWS_USE_FIPS_ENDPOINT=true"
#define DUAL " AWS_USE_DUALSTACK_ENDPOINT=true"
#define VIRTUAL "AWS_VIRTUAL_HOSTED_STYLE_REQUEST=1 AWS_ENDPOINT_URL=https://"

static void the_hosts_of_aws(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"b-1", "", "b-1.s3.us-east-1.amazonaws.com", "sts.us-east-1.amazonaws.com"},
        {"b.c", "aws_region=eu-west-1", "s3.eu-west-1.amazonaws.com/b.c",
         "sts.eu-west-1.amazonaws.com"},
        {"b", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST=0", "s3.us-east-1.amazonaws.com/b",
         "sts.us-east-1.amazonaws.com"},
        {"b", "AWS_REGION=cn-north-1", "b.s3.cn-north-1.amazonaws.com.cn",
         "sts.cn-north-1.amazonaws.com.cn"},
        {"b", "AWS_REGION=eusc-de-east-1", "b.s3.eusc-de-east-1.amazonaws.eu",
         "sts.eusc-de-east-1.amazonaws.eu"},
        {"b", "AWS_REGION=us-iso-east-1", "b.s3.us-iso-east-1.c2s.ic.gov",
         "sts.us-iso-east-1.c2s.ic.gov"},
        {"b", "AWS_REGION=us-isob-east-1", "b.s3.us-isob-east-1.sc2s.sgov.gov",
         "sts.us-isob-east-1.sc2s.sgov.gov"},
        {"b", FIPS, "b.s3-fips.us-east-1.amazonaws.com", "sts-fips.us-east-1.amazonaws.com"},
        {"b", DUAL, "b.s3.dualstack.us-east-1.amazonaws.com", "sts.us-east-1.api.aws"},
        {"b", FIPS DUAL, "b.s3-fips.dualstack.us-east-1.amazonaws.com",
         "sts-fips.us-east-1.api.aws"},
        {"b", "AWS_REGION=us-gov-west-1" FIPS, "b.s3-fips.us-gov-west-1.amazonaws.com",
         "sts.us-gov-west-1.amazonaws.com"},
        {"b", "AWS_ENDPOINT_URL=https://own AWS_ENDPOINT_URL_STS=https://sts", "own/b", "sts"},
        {"b", "AWS_ENDPOINT_URL=https://own AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true",
         "b.s3.us-east-1.amazonaws.com", "sts.us-east-1.amazonaws.com"},
        {"b", VIRTUAL "b.s3.eu-west-1.amazonaws.com", "b.s3.eu-west-1.amazonaws.com"},
        {"s3", VIRTUAL "s3.eu-west-1.amazonaws.com", "s3.s3.eu-west-1.amazonaws.com"},
        {"minio", VIRTUAL "minio.s3.corp", "minio.minio.s3.corp"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char expected[128];
        const char *sts;
        snprintf(expected, sizeof expected, "https://%s", cases[i][2]);
        expect_url(&S3_SERVICE, cases[i][0], cases[i][1], expected);
        if (!cases[i][3])
            continue;
        assert_true(endpoints_sts_url(&s3_settings(&bucket)->endpoints, &bucket, &sts, &error));
        assert_string_equal(sts, arena_printf(&bucket.memory, "https://%s/", cases[i][3]));
    }
    expect_refusal(&S3_SERVICE, "b", "AWS_REGION=cn-north-1" FIPS, "no such endpoint");
    expect_refusal(&S3_SERVICE, "b--use1-az4--x-s3", "", "S3 Express");
    expect_refusal(&S3_SERVICE, "b", "ENDPOINT=https://own", "set AWS_ENDPOINT_URL");
}

static void the_hosts_of_azure_and_google(void **state) {
    (void)state;
    const Service *azure = &AZURE_SERVICE;
    expect_url(azure, "c", "AZURE_STORAGE_ACCOUNT_NAME=a", "https://a.blob.core.windows.net/c");
    expect_url(azure, "c@b.dfs.core.windows.net", "AZURE_STORAGE_ACCOUNT_NAME=a",
               "https://b.blob.core.windows.net/c");
    expect_url(azure, "c@onelake.dfs.fabric.microsoft.com", "",
               "https://onelake.blob.fabric.microsoft.com/c");
    expect_url(azure, "c", "AZURE_STORAGE_USE_EMULATOR=true",
               "http://127.0.0.1:10000/devstoreaccount1/c");
    expect_refusal(azure, "c", "AZURE_STORAGE_ACCOUNT_NAME=a/b", "letters and digits");
    expect_url(&GCS_SERVICE, "b", "", "https://storage.googleapis.com/b");
    assert_false(bucket.renewable);
    expect_refusal(&GCS_SERVICE, "b", "BASE_URL=https://own", "set GOOGLE_BASE_URL");
}

static void expect_issuer(const char *variables, IdentityKind kind, const char *url) {
    assert_true(configure(&S3_SERVICE, "b", variables));
    assert_int_equal(s3_settings(&bucket)->identity.kind, kind);
    if (url)
        assert_string_equal(s3_settings(&bucket)->identity.where, url);
}

#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI="

static void the_addresses_that_may_issue_credentials(void **state) {
    (void)state;
    expect_issuer("", IDENTITY_NONE, NULL);
    expect_issuer("AWS_EC2_METADATA_DISABLED=false", IDENTITY_INSTANCE, "http://169.254.169.254");
    expect_issuer("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/v2/x", IDENTITY_CONTAINER,
                  "http://169.254.170.2/v2/x");
    expect_issuer(FULL_URI "http://[fd00:ec2::23]/v1", IDENTITY_CONTAINER, NULL);
    expect_issuer(FULL_URI "http://127.0.0.9:80/v1", IDENTITY_CONTAINER, NULL);
    expect_issuer(FULL_URI "https://agent.invalid/v1", IDENTITY_CONTAINER, NULL);
    expect_refusal(&S3_SERVICE, "b", FULL_URI "http://agent.invalid/v1", "must use https");
    expect_refusal(&S3_SERVICE, "b", FULL_URI "http://127.0.0.1.invalid/v1", "must use https");
    expect_refusal(&S3_SERVICE, "b", FULL_URI "http://localhost:80@agent.invalid/",
                   "must use https");
    expect_refusal(&S3_SERVICE, "b", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=@agent.invalid",
                   "start with a slash");
}

static void a_gateway_may_drop_the_usual_port(void **state) {
    (void)state;
    Exchange exchange = {0};
    buffer_append_text(&exchange.url, "https://own:443/b");
    Signer signer = {&(Credentials){"id", "secret"}, "us-east-1", "s3"};
    assert_true(signature_add(&signer, &exchange, &error));
    assert_string_equal(exchange_sent_header(&exchange, "host"), "own");
    exchange_free(&exchange);
}

static void the_keys_of_all_pages_count_towards_the_limit(void **state) {
    (void)state;
    Bytes xml =
        bytes_of_text("<ListBucketResult><Contents><Key>abc</Key></Contents></ListBucketResult>");
    ListingPage page = {.key_bytes = LIMIT_LISTING_BYTES - 3};
    StoreRequest request = {.recursive = true};
    assert_true(page_parse(xml, &LIST_OBJECTS_FORMAT, "", &request, &page, &error));
    assert_false(page_parse(xml, &LIST_OBJECTS_FORMAT, "", &request, &page, &error));
    assert_non_null(strstr(error.message, "its keys are over the limit"));
    store_request_free(&request);
    buffer_free(&page.last_name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hosts_of_aws),
        cmocka_unit_test(the_hosts_of_azure_and_google),
        cmocka_unit_test(the_addresses_that_may_issue_credentials),
        cmocka_unit_test(a_gateway_may_drop_the_usual_port),
        cmocka_unit_test(the_keys_of_all_pages_count_towards_the_limit),
    };
    if (!http_libraries_load(&error))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    bucket_close(&bucket);
    return failures;
}
