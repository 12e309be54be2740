// A resumable upload, for content that is not in memory as a whole. Its parts go one by one.
#include "store/bucket/calls.h"
#include "store/gcs/gcs.h"
#include "store/http/encoding.h"
#include "util/json_reader.h"

#include <inttypes.h>
#include <stdio.h>

#define ID_PARAMETER "upload_id="

typedef struct {
    Bucket *bucket;
    const char *name;
    Parts *parts;
    const char *id;
} Session;

static void address(const Session *session, Exchange *exchange) {
    buffer_printf(&exchange->url, "%s/upload/storage/v1/b/%s/o",
                  google_settings(session->bucket)->endpoint, session->bucket->name);
    encode_query(&exchange->url, "uploadType", "resumable");
    encode_query(&exchange->url, "name", session->name);
    encode_query(&exchange->url, "upload_id", session->id);
}

static bool describe_start(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)index, (void)error;
    exchange->method = "POST";
    rope_copy(&exchange->own_content, "{}", strlen("{}"));
    exchange->content = &exchange->own_content;
    address(context, exchange);
    exchange_add_header(exchange, "content-type", "application/json");
    exchange_add_header(exchange, "x-upload-content-type", "application/octet-stream");
    return true;
}

// Only the id is taken from the reply, so that the token goes to no other host.
static bool take_start(void *context, size_t index, const Exchange *exchange, Bytes body,
                       Error *error) {
    (void)index, (void)body;
    Session *session = context;
    const char *location = exchange_header(exchange, "Location");
    const char *id = location ? strstr(location, ID_PARAMETER) : NULL;
    if (!id)
        return fail(error, "the store gave the upload no id");
    id += strlen(ID_PARAMETER);
    Buffer decoded = {0};
    text_percent_decode((Bytes){(const uint8_t *)id, strcspn(id, "&")}, &decoded);
    session->id =
        decoded.failed ? NULL : arena_copy(&session->bucket->memory, buffer_bytes(&decoded));
    buffer_free(&decoded);
    return session->id || fail_no_memory(error);
}

static uint64_t end_of(const Parts *parts, size_t index) {
    return size_min((index + 1) * parts_size_of_each(parts), parts->size);
}

// Without the last header, the store answers each part but the last with the status 308.
static bool describe_part(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)error;
    const Session *session = context;
    const Parts *parts = session->parts;
    char range[80];
    snprintf(range, sizeof range, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
             index * parts_size_of_each(parts), end_of(parts, index) - 1, parts->size);
    exchange->method = "PUT";
    address(session, exchange);
    parts_give(parts, index, exchange);
    exchange_add_header(exchange, "content-range", range);
    exchange_add_header(exchange, "x-guploader-no-308", "yes");
    return true;
}

static bool check_size(const Session *session, Bytes object, Error *error) {
    JsonMember member = {"size"};
    uint64_t size;
    return json_members_read(object, &member, 1, &session->bucket->memory, error) &&
           ((member.text && text_to_u64(bytes_of_text(member.text), &size) &&
             size == session->parts->size) ||
            fail(error, "the store gave the object another size"));
}

// The store may keep only the start of a part. It passes over that when the part comes again.
static bool take_part(void *context, size_t index, const Exchange *exchange, Bytes body,
                      Error *error) {
    const Session *session = context;
    const Parts *parts = session->parts;
    bool is_open = same_text(exchange_header(exchange, "X-HTTP-Status-Code-Override"), "308");
    const char *kept = exchange_header(exchange, "Range");
    char whole[48];
    snprintf(whole, sizeof whole, "bytes=0-%" PRIu64, end_of(parts, index) - 1);
    if (index + 1 == parts_count(parts) && !is_open)
        return check_size(session, body, error);
    return (is_open && index + 1 < parts_count(parts) && same_text(kept, whole)) ||
           fail(error, "the store did not keep all of a part");
}

// There is no abort: the service itself discards an upload that is never finished.
bool google_upload_in_parts(Bucket *bucket, const char *key, Parts *parts, Error *error) {
    Session session = {bucket, arena_printf(&bucket->memory, "%s%s", bucket->prefix, key), parts};
    return (session.name || fail_no_memory(error)) &&
           calls_run(&(Calls){bucket, 1, describe_start, take_start, &session}, error) &&
           parts_send(parts,
                      (Calls){bucket, 0, describe_part, take_part, &session, .in_turn = true},
                      error);
}
