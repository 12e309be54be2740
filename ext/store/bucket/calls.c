// Runs a service's own requests with the retries of all others, and cuts a content into parts.
#include "store/bucket/calls.h"

#include "store/bucket/failure.h"
#include "util/limits.h"

#include <stdlib.h>

enum {
    CALLS_AT_ONCE = 8,
    MOST_PARTS = 10 * 1000, // S3's bound
};

#define PART_BYTES (16 * MIB)

typedef struct {
    HttpTask task;
    Calls *calls;
    size_t index;
    Attempts attempts;
    Buffer reply;
    long status;
    Error error;
} Call;

static bool ask(HttpTask *task, Exchange *exchange) {
    Call *call = (Call *)task;
    const Calls *calls = call->calls;
    exchange->body = &call->reply;
    exchange->body_limit = LIMIT_REPLY_BYTES;
    call->status = 0;
    return calls->describe(calls->context, call->index, exchange, &call->error) &&
           bucket_sign(calls->bucket, &call->attempts, exchange, &call->error);
}

static HttpStep answer(HttpTask *task, Exchange *exchange) {
    Call *call = (Call *)task;
    const Calls *calls = call->calls;
    call->status = exchange->status;
    if (exchange_succeeded(exchange)) {
        Bytes body = buffer_bytes(&call->reply);
        Complaint complaint;
        if (!calls->take ||
            calls->take(calls->context, call->index, exchange, body, &call->error) ||
            error_ends_query(&call->error) || !complaint_parse(body, &complaint, &call->error))
            return HTTP_DONE;
        if (!complaint.code[0])
            return HTTP_RETRIES;
        buffer_append(&exchange->complaint, body.data, body.size);
    }
    bool absent;
    return bucket_handle_failure(calls->bucket, &call->attempts, exchange, &absent, &call->error);
}

bool calls_run(Calls *calls, Error *error) {
    Call *each = calloc(calls->count, sizeof *each);
    if (!each)
        return fail_no_memory(error);
    for (size_t i = 0; i < calls->count; i++) {
        HttpTask *next = i + 1 < calls->count ? &each[i + 1].task : NULL;
        each[i] = (Call){{ask, answer, .error = &each[i].error, .next = next}, calls, i};
    }
    http_run(&(HttpBatch){&calls->bucket->http, &each->task, CALLS_AT_ONCE, true});
    bool ok = true;
    for (Call *call = each; call < each + calls->count; call++) {
        if (call->error.kind != ERROR_NONE && (ok || error_ends_query(&call->error))) {
            *error = call->error;
            calls->failed_status = call->status;
            ok = false;
        }
        buffer_free(&call->reply);
    }
    free(each);
    return ok;
}

// All but the last have one size, which some stores demand.
static size_t part_size(const Rope *content) {
    return size_max(PART_BYTES, content->size / MOST_PARTS + 1);
}

size_t upload_part_count(const Rope *content) {
    return (content->size + part_size(content) - 1) / part_size(content);
}

void upload_part(const Rope *content, size_t index, Exchange *exchange) {
    RopeReader reader = {content};
    size_t wanted = part_size(content);
    rope_read(&reader, index * wanted, NULL);
    for (Bytes piece; (piece = rope_take(&reader, wanted)).size; wanted -= piece.size)
        rope_borrow(&exchange->own_content, piece);
    exchange->content = &exchange->own_content;
}
