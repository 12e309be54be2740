// The requests of S3, and what its refusals mean.
#include "store/backends.h"

#include "store/bucket/page.h"
#include "store/http/encoding.h"
#include "store/s3/s3.h"
#include "store/s3/signature.h"
#include "util/limits.h"
#include "util/text.h"

#include <stdio.h>

#define TOKEN_HEADER "x-amz-meta-lance-sqlite-token"
#define OTHER_REGION "the bucket is in another region; set AWS_REGION to it"

static const KnownFailure known_failures[] = {
    {"NoSuchKey", "no such object", FAILURE_ABSENT},
    {"NoSuchBucket", "the bucket does not exist"},
    {"InvalidAccessKeyId", "the store does not know the access key id"},
    {"SignatureDoesNotMatch", "the secret access key is wrong"},
    {"InvalidToken", "the session token is not valid"},
    {"InvalidTokenId", "the session token is not valid"},
    {"ExpiredToken", "the credentials have expired", FAILURE_EXPIRED},
    {"TokenRefreshRequired", "the credentials have expired", FAILURE_EXPIRED},
    {"RequestTimeTooSkewed", "this machine's clock is too far from the store's"},
    {"PermanentRedirect", OTHER_REGION},
    {"IllegalLocationConstraintException", OTHER_REGION},
    {"RequestTimeout", "the store timed out", FAILURE_TRANSIENT},
    {0}};

static bool fetch_credentials(Bucket *bucket, Error *error) {
    const S3Settings *settings = s3_settings(bucket);
    return provider_obtain(bucket, &settings->endpoints, &settings->identity, &bucket->credentials,
                           error);
}

static void ask_about_object(const Bucket *bucket, const char *key, Exchange *exchange) {
    s3_url(bucket, key, exchange);
    if (!same_text(exchange->method, "DELETE"))
        protection_add_customer_key(&s3_settings(bucket)->protection, exchange);
}

static void ask_for_page(const Bucket *bucket, const PageQuery *query, Exchange *exchange) {
    Buffer *url = &exchange->url;
    s3_url(bucket, NULL, exchange);
    encode_query(url, "continuation-token", query->token);
    encode_query(url, "delimiter", query->recursive ? NULL : "/");
    encode_query(url, "encoding-type", "url");
    encode_query(url, "list-type", "2");
    encode_query(url, "max-keys", query->most_entries);
    encode_query(url, "prefix", query->prefix);
}

static bool ask_to_upload(const Bucket *bucket, const Upload *upload, Exchange *exchange,
                          Error *error) {
    const Protection *protection = &s3_settings(bucket)->protection;
    exchange->method = "PUT";
    exchange->content = upload->content;
    s3_url(bucket, upload->key, exchange);
    exchange_add_header(exchange, "content-type", "application/octet-stream");
    exchange_add_header(exchange, "if-none-match", upload->conditional ? "*" : NULL);
    exchange_add_header(exchange, TOKEN_HEADER, upload->token);
    protection_add_encryption(protection, exchange);
    return protection_add_checksum(protection, exchange, error);
}

// The content of a POST is a little XML, which is always worth signing.
static bool sign(const Bucket *bucket, Exchange *exchange, Error *error) {
    const S3Settings *settings = s3_settings(bucket);
    exchange_add_header(exchange, "x-amz-request-payer",
                        settings->requester_pays ? "requester" : NULL);
    Signer signer = {&bucket->credentials, endpoints_region(&settings->endpoints, bucket), "s3",
                     settings->protection.signs_content || same_text(exchange->method, "POST"),
                     instant_now()};
    return !bucket->credentials.key_id || signature_add(&signer, exchange, error);
}

// As in BUCKET.s3.REGION.amazonaws.com or BUCKET.s3-REGION.amazonaws.com.
static void take_region_of_host(Complaint *complaint) {
    const char *host = complaint->endpoint, *end = strstr(host, ".amazonaws."), *start = end;
    if (!end || complaint->region[0])
        return;
    while (start > host && start[-1] != '.')
        start--;
    if (text_starts_with(start, "s3-"))
        start += strlen("s3-");
    if (!text_starts_with(start, "s3."))
        snprintf(complaint->region, sizeof complaint->region, "%.*s", (int)(end - start), start);
}

// Empty if the reply names none.
static const char *region_named(const Exchange *exchange, Complaint *complaint) {
    if (exchange->status / 100 != 3 && exchange->status != 400)
        return "";
    take_region_of_host(complaint);
    const char *named = exchange_header(exchange, "x-amz-bucket-region");
    if (!named &&
        (exchange->status == 301 || complaint_is(complaint, "IllegalLocationConstraintException") ||
         complaint_is(complaint, "AuthorizationHeaderMalformed") ||
         complaint_is(complaint, "InvalidRegion")))
        return complaint->region;
    return named ? named : "";
}

static bool is_passing(const Complaint *complaint) {
    for (const KnownFailure *known = known_failures; known->code; known++)
        if (complaint_is(complaint, known->code))
            return known->kind != FAILURE_FINAL;
    return false;
}

static void diagnose(const Bucket *bucket, const Exchange *exchange, Complaint *complaint,
                     Failure *failure) {
    const S3Settings *settings = s3_settings(bucket);
    const char *ours = endpoints_region(&settings->endpoints, bucket),
               *theirs = region_named(exchange, complaint);
    complaint_hide(complaint, settings->protection.customer_key);
    if (exchange_is_head(exchange) && exchange->status == 404) {
        complaint_set_code(complaint, "NoSuchKey");
    } else if (region_is_valid(theirs) && strcmp(theirs, ours) != 0 && !is_passing(complaint)) {
        snprintf(failure->region, sizeof failure->region, "%s", theirs);
        snprintf(failure->words, sizeof failure->words,
                 "the bucket is in the region %s, not %s; set AWS_REGION", theirs, ours);
        failure->kind = settings->endpoints.region_is_fixed ? FAILURE_FINAL : FAILURE_REGION;
        failure->cause = failure->words;
    } else if (exchange->status == 301 && !complaint_is(complaint, "PermanentRedirect")) {
        failure->cause =
            "the store redirects; check the endpoint, and set AWS_REGION to the bucket's region";
    } else if (exchange->status == 409) { // two conditional uploads met
        *failure = (Failure){FAILURE_TRANSIENT, "the store is busy or failing"};
    }
}

const Service S3_SERVICE = {.title = "S3",
                            .variable_prefix = "aws_",
                            .condition = "If-None-Match",
                            .token_header = TOKEN_HEADER,
                            .reads_from_end = true,
                            .largest_upload = LIMIT_S3_UPLOAD_BYTES,
                            .page_format = &LIST_OBJECTS_FORMAT,
                            .known_failures = known_failures,
                            .configure = s3_configure,
                            .fetch_credentials = fetch_credentials,
                            .ask_about_object = ask_about_object,
                            .ask_for_page = ask_for_page,
                            .ask_to_upload = ask_to_upload,
                            .sign = sign,
                            .diagnose = diagnose,
                            .upload_in_parts = s3_upload_in_parts,
                            .delete_many = s3_delete_many};
