// DeleteObjects. Only a key that the reply names as deleted counts as gone.
#include "store/s3/s3.h"

#include "store/bucket/calls.h"
#include "store/http/batch.h"
#include "store/http/encoding.h"
#include "store/http/xml.h"
#include "util/text.h"

enum {
    KEYS_AT_ONCE = 1000
};

typedef struct {
    const Bucket *bucket;
    const char *const *keys;
    size_t count;
    bool *gone;
    size_t start, end; // the keys of the reply that is being read
} Deletion;

static void select_keys(Deletion *deletion, size_t index) {
    deletion->start = index * KEYS_AT_ONCE;
    deletion->end = size_min(deletion->start + KEYS_AT_ONCE, deletion->count);
}

// XML would change a line break, and a store may trim spaces, so that another object would go.
static bool survives_xml(const char *key) {
    return fits_in_header(key) && text_is_utf8(bytes_of_text(key)) && key[0] != ' ' &&
           !text_ends_with(key, " ");
}

// S3 wants one of the two, and not every store that imitates it knows both.
static bool add_digests(Exchange *exchange, Error *error) {
    Digest digest;
    Error without_md5;
    if (digest_of_rope(DIGEST_MD5, exchange->content, &digest, &without_md5))
        exchange_add_base64_header(exchange, "content-md5", digest_bytes(&digest));
    if (!digest_of_rope(DIGEST_SHA256, exchange->content, &digest, error))
        return false;
    exchange_add_base64_header(exchange, "x-amz-checksum-sha256", digest_bytes(&digest));
    return true;
}

static bool describe(void *context, size_t index, Exchange *exchange, Error *error) {
    Deletion *deletion = context;
    select_keys(deletion, index);
    Buffer xml = {0};
    buffer_append_text(&xml, "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = deletion->start; i < deletion->end; i++) {
        const char *key =
            arena_printf(&exchange->memory, "%s%s", deletion->bucket->prefix, deletion->keys[i]);
        exchange->lacks_memory |= !key;
        if (!key || !survives_xml(key))
            continue;
        buffer_append_text(&xml, "<Object>");
        xml_append_element(&xml, "Key", key);
        buffer_append_text(&xml, "</Object>");
    }
    buffer_append_text(&xml, "</Delete>");
    rope_adopt(&exchange->own_content, &xml);
    exchange->method = "POST";
    exchange->content = &exchange->own_content;
    s3_url(deletion->bucket, NULL, exchange);
    encode_query(&exchange->url, "delete", "");
    exchange_add_header(exchange, "content-type", "application/xml");
    return add_digests(exchange, error);
}

static bool visit_result(void *context, const char *path, const char *text, Error *error) {
    (void)error;
    const Deletion *deletion = context;
    if (strcmp(path, "Deleted/Key") != 0 || !text_starts_with(text, deletion->bucket->prefix))
        return true;
    text += strlen(deletion->bucket->prefix);
    for (size_t i = deletion->start; i < deletion->end; i++) {
        if (!deletion->gone[i] && strcmp(deletion->keys[i], text) == 0) {
            deletion->gone[i] = true;
            break;
        }
    }
    return true;
}

static bool take(void *context, size_t index, const Exchange *exchange, Bytes body, Error *error) {
    (void)exchange;
    select_keys(context, index);
    return xml_walk(body, "DeleteResult", visit_result, context, error) ||
           fail_within(error, "the store's reply");
}

bool s3_delete_many(Bucket *bucket, const char *const *keys, size_t count, bool *gone,
                    Error *error) {
    Deletion deletion = {bucket, keys, count};
    deletion.gone = gone;
    Calls calls = {bucket, (count + KEYS_AT_ONCE - 1) / KEYS_AT_ONCE, describe, take, &deletion};
    // Not every store that imitates S3 has this request.
    return s3_settings(bucket)->deletes_singly || calls_run(&calls, error) ||
           (calls.failed_status && !http_status_is_transient(calls.failed_status) &&
            !error_ends_query(error));
}
