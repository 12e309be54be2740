// The requests of Google Cloud Storage, and what its refusals mean. Reads, listings and deletions
// use the XML API, whose replies are those of S3. Uploads use the JSON API, the only one in which
// emulators too honour a condition.
#include "store/backends.h"

#include "store/bucket/page.h"
#include "store/gcs/gcs.h"
#include "store/http/encoding.h"
#include "util/json_writer.h"
#include "util/random.h"

#include <inttypes.h>
#include <stdio.h>

#define TOKEN_NAME "lance-sqlite-token"

static const KnownFailure known_failures[] = {
    {"NoSuchKey", "no such object", FAILURE_ABSENT},
    {"NoSuchBucket", "the bucket does not exist"},
    {"ExpiredToken", "the token has expired", FAILURE_EXPIRED},
    {0}};

static void ask_about_object(const Bucket *bucket, const char *key, Exchange *exchange) {
    buffer_printf(&exchange->url, "%s/%s/", google_settings(bucket)->endpoint, bucket->name);
    encode_path(&exchange->url, bucket->prefix);
    encode_path(&exchange->url, key);
}

static void ask_for_page(const Bucket *bucket, const PageQuery *query, Exchange *exchange) {
    Buffer *url = &exchange->url;
    buffer_printf(url, "%s/%s", google_settings(bucket)->endpoint, bucket->name);
    encode_query(url, "continuation-token", query->token);
    encode_query(url, "delimiter", query->recursive ? NULL : "/");
    encode_query(url, "list-type", "2");
    encode_query(url, "max-keys", query->most_entries);
    encode_query(url, "prefix", query->prefix);
}

// The object's metadata and its bytes are the two parts of one MIME message.
static void wrap_content(const Upload *upload, const char *name, const char *boundary,
                         Rope *message) {
    Buffer text = {0};
    buffer_printf(&text, "--%s\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n", boundary);
    JsonWriter json = {&text};
    json_begin_object(&json, NULL);
    json_put_text(&json, "name", name);
    if (upload->token) {
        json_begin_object(&json, "metadata");
        json_put_text(&json, TOKEN_NAME, upload->token);
        json_end_object(&json);
    }
    json_end_object(&json);
    buffer_printf(&text, "\r\n--%s\r\nContent-Type: application/octet-stream\r\n\r\n", boundary);
    rope_adopt(message, &text);
    for (size_t i = 0; i < rope_part_count(upload->content); i++)
        rope_borrow(message, rope_part(upload->content, i));
    buffer_printf(&text, "\r\n--%s--\r\n", boundary);
    rope_adopt(message, &text);
}

static bool ask_to_upload(const Bucket *bucket, const Upload *upload, Exchange *exchange,
                          Error *error) {
    // No content can be made to hold a boundary that is random.
    uint64_t random[2];
    if (!random_fill(random, sizeof random, error))
        return false;
    char type[80];
    snprintf(type, sizeof type, "multipart/related; boundary=%016" PRIx64 "%016" PRIx64, random[0],
             random[1]);
    const char *name = arena_printf(&exchange->memory, "%s%s", bucket->prefix, upload->key);
    if (!name)
        return fail_no_memory(error);
    wrap_content(upload, name, type + strcspn(type, "=") + 1, &exchange->own_content);
    exchange->method = "POST";
    exchange->content = &exchange->own_content;
    exchange_add_header(exchange, "content-type", type);
    Buffer *url = &exchange->url;
    buffer_printf(url, "%s/upload/storage/v1/b/%s/o", google_settings(bucket)->endpoint,
                  bucket->name);
    encode_query(url, "uploadType", "multipart");
    encode_query(url, "ifGenerationMatch", upload->conditional ? "0" : NULL);
    encode_query(url, "name", name);
    return true;
}

static bool sign(const Bucket *bucket, Exchange *exchange, Error *error) {
    (void)error;
    exchange_add_bearer(exchange, bucket->credentials.token);
    return true;
}

// A HEAD has no body to give a code, and the emulator gives none. A page of HTML is a web server's.
static bool says_absent(const Exchange *exchange, const Complaint *complaint) {
    Bytes body = buffer_bytes(&exchange->complaint);
    return !complaint->code[0] && json_peek(&(JsonReader){body}) != '<';
}

static void diagnose(const Bucket *bucket, const Exchange *exchange, Complaint *complaint,
                     Failure *failure) {
    bool about_bucket = exchange->content || strchr((const char *)exchange->url.data, '?');
    if (exchange->status == 404 && says_absent(exchange, complaint))
        complaint_set_code(complaint, about_bucket ? "NoSuchBucket" : "NoSuchKey");
    if (exchange->status == 401 && bucket->credentials.token)
        *failure =
            (Failure){FAILURE_EXPIRED,
                      "the token is not valid or has expired, or this machine's clock is off"};
}

const Service GCS_SERVICE = {.title = "Google Cloud Storage",
                             .variable_prefix = "google_",
                             .condition = "ifGenerationMatch",
                             .token_header = "x-goog-meta-" TOKEN_NAME,
                             .reads_from_end = true,
                             .largest_upload = UINT64_MAX,
                             .page_format = &LIST_OBJECTS_FORMAT,
                             .known_failures = known_failures,
                             .configure = google_configure,
                             .fetch_credentials = google_fetch_token,
                             .ask_about_object = ask_about_object,
                             .ask_for_page = ask_for_page,
                             .ask_to_upload = ask_to_upload,
                             .sign = sign,
                             .diagnose = diagnose,
                             .upload_in_parts = google_upload_in_parts};
