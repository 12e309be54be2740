// The steps of a multipart upload: start, parts, and completion or abort.
#include "store/s3/s3.h"

#include "store/bucket/calls.h"
#include "store/bucket/job.h"
#include "store/http/encoding.h"
#include "store/http/xml.h"
#include "util/text.h"

#include <stdio.h>

enum {
    ABORT_ATTEMPTS = 2,
    ABORT_TIMEOUT_SECONDS = 5
};

typedef struct {
    const char *tag, *checksum;
} Part;

typedef struct {
    Bucket *bucket;
    const Protection *protection;
    const char *key;
    Parts *content;
    const char *id;
    Part *parts;
} Multipart;

static const Rope nothing;

static bool describe_start(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)index, (void)error;
    const Multipart *upload = context;
    exchange->method = "POST";
    exchange->content = &nothing;
    s3_url(upload->bucket, upload->key, exchange);
    encode_query(&exchange->url, "uploads", "");
    exchange_add_header(exchange, "content-type", "application/octet-stream");
    protection_add_encryption(upload->protection, exchange);
    if (upload->protection->checksum)
        exchange_add_header(exchange, "x-amz-checksum-algorithm",
                            upload->protection->checksum->algorithm);
    return true;
}

static bool visit_start(void *context, const char *path, const char *text, Error *error) {
    Multipart *upload = context;
    return strcmp(path, "UploadId") != 0 || !*text ||
           (upload->id = arena_copy(&upload->bucket->memory, bytes_of_text(text))) ||
           fail_no_memory(error);
}

static bool take_start(void *context, size_t index, const Exchange *exchange, Bytes body,
                       Error *error) {
    (void)index, (void)exchange;
    const Multipart *upload = context;
    return (xml_walk(body, "InitiateMultipartUploadResult", visit_start, context, error) &&
            (upload->id || fail(error, "it has no UploadId"))) ||
           fail_within(error, "the store's reply");
}

static bool describe_part(void *context, size_t index, Exchange *exchange, Error *error) {
    const Multipart *upload = context;
    char number[24];
    snprintf(number, sizeof number, "%zu", index + 1);
    exchange->method = "PUT";
    s3_url(upload->bucket, upload->key, exchange);
    encode_query(&exchange->url, "partNumber", number);
    encode_query(&exchange->url, "uploadId", upload->id);
    parts_give(upload->content, index, exchange);
    protection_add_customer_key(upload->protection, exchange);
    return protection_add_checksum(upload->protection, exchange, error);
}

static bool take_part(void *context, size_t index, const Exchange *exchange, Bytes body,
                      Error *error) {
    (void)body;
    const Multipart *upload = context;
    const Checksum *checksum = upload->protection->checksum;
    const char *tag = exchange_header(exchange, "ETag");
    if (!tag)
        return fail(error, "the store gave a part no ETag");
    Arena *memory = &upload->bucket->memory;
    Part *part = &upload->parts[index];
    part->tag = arena_copy(memory, bytes_of_text(tag));
    part->checksum =
        checksum
            ? arena_copy(memory, bytes_of_text(exchange_sent_header(exchange, checksum->header)))
            : "";
    return (part->tag && part->checksum) || fail_no_memory(error);
}

static bool describe_completion(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)index, (void)error;
    const Multipart *upload = context;
    Buffer xml = {0};
    buffer_append_text(&xml, "<CompleteMultipartUpload>");
    for (size_t i = 0; i < parts_count(upload->content); i++) {
        buffer_printf(&xml, "<Part><PartNumber>%zu</PartNumber>", i + 1);
        xml_append_element(&xml, "ETag", upload->parts[i].tag);
        if (upload->protection->checksum)
            xml_append_element(&xml, upload->protection->checksum->element,
                               upload->parts[i].checksum);
        buffer_append_text(&xml, "</Part>");
    }
    buffer_append_text(&xml, "</CompleteMultipartUpload>");
    rope_adopt(&exchange->own_content, &xml);
    exchange->method = "POST";
    exchange->content = &exchange->own_content;
    s3_url(upload->bucket, upload->key, exchange);
    encode_query(&exchange->url, "uploadId", upload->id);
    exchange_add_header(exchange, "content-type", "application/xml");
    protection_add_customer_key(upload->protection, exchange);
    return true;
}

// S3 sends the status of success before it knows the outcome.
static bool take_completion(void *context, size_t index, const Exchange *exchange, Bytes body,
                            Error *error) {
    (void)context, (void)index, (void)exchange;
    return xml_walk(body, "CompleteMultipartUploadResult", NULL, NULL, error) ||
           fail_within(error, "the store's reply");
}

// After a completion whose reply was lost, the store no longer knows the upload. The name is a
// fresh one, so an object of that size is ours.
static bool is_complete(const Multipart *upload) {
    StoreRequest request = {.operation = STORE_STAT, .key = upload->key};
    Job job;
    job_init(&job, upload->bucket, &request);
    http_run(&(HttpBatch){&upload->bucket->http, &job.task, 1});
    return request.error.kind == ERROR_NONE && request.info.size == upload->content->size;
}

static bool describe_abort(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)index, (void)error;
    const Multipart *upload = context;
    exchange->method = "DELETE";
    s3_url(upload->bucket, upload->key, exchange);
    encode_query(&exchange->url, "uploadId", upload->id);
    return true;
}

// Parts cost money until they are aborted, so even an interrupted statement tries, briefly.
static void abort_upload(Multipart *upload, Error *error) {
    HttpOptions *http = &upload->bucket->http, usual = *http;
    http->interrupt = (Interrupt){0};
    http->max_attempts = ABORT_ATTEMPTS;
    http->timeout_seconds = (long)size_min((size_t)usual.timeout_seconds, ABORT_TIMEOUT_SECONDS);
    Calls calls = {upload->bucket, 1, describe_abort, NULL, upload};
    Error ignored;
    if (!calls_run(&calls, &ignored) && calls.failed_status != 404 && !error_ends_query(error))
        fail(error, "%s; the upload could not be aborted, so its parts remain", error->message);
    *http = usual;
}

bool s3_upload_in_parts(Bucket *bucket, const char *key, Parts *content, Error *error) {
    size_t count = parts_count(content);
    Multipart upload = {bucket, &s3_settings(bucket)->protection, key, content,
                        .parts = ARENA_ARRAY(&bucket->memory, Part, count)};
    if (!upload.parts)
        return fail_no_memory(error);
    if (!calls_run(&(Calls){bucket, 1, describe_start, take_start, &upload}, error))
        return false;
    Calls completion = {bucket, 1, describe_completion, take_completion, &upload};
    if ((parts_send(content, (Calls){bucket, 0, describe_part, take_part, &upload}, error) &&
         calls_run(&completion, error)) ||
        (completion.failed_status == 404 && is_complete(&upload)))
        return true;
    abort_upload(&upload, error);
    return false;
}
