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
        each[i] =
            (Call){{ask, answer, .error = &each[i].error, .next = next}, calls, calls->first + i};
    }
    http_run(
        &(HttpBatch){&calls->bucket->http, &each->task, calls->in_turn ? 1 : CALLS_AT_ONCE, true});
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

// All but the last have one size, which some stores demand. Google's are whole quarters of a MiB.
uint64_t parts_size_of_each(const Parts *parts) {
    return size_max(PART_BYTES, (parts->size / MOST_PARTS / MIB + 1) * MIB);
}

size_t parts_count(const Parts *parts) {
    return (parts->size + parts_size_of_each(parts) - 1) / parts_size_of_each(parts);
}

bool parts_send(Parts *parts, Calls calls, Error *error) {
    PieceReader *reader = &parts->reader;
    calls.count = parts_count(parts);
    if (!reader->object)
        return calls_run(&calls, error);
    reader->piece_size = parts_size_of_each(parts);
    bool ok = true;
    for (; ok && calls.first < parts_count(parts); calls.first += calls.count) {
        ok = piece_reader_next(reader, error);
        calls.count = reader->count;
        ok = ok && calls_run(&calls, error);
    }
    piece_reader_free(reader);
    return ok;
}

void parts_give(const Parts *parts, size_t index, Exchange *exchange) {
    exchange->content = &exchange->own_content;
    if (parts->reader.object) {
        rope_borrow(&exchange->own_content,
                    buffer_bytes(&parts->reader.pieces[index % PIECES_AT_ONCE].data));
        return;
    }
    RopeReader reader = {parts->rope};
    size_t wanted = parts_size_of_each(parts);
    rope_read(&reader, index * wanted, NULL);
    for (Bytes piece; (piece = rope_take(&reader, wanted)).size; wanted -= piece.size)
        rope_borrow(&exchange->own_content, piece);
}
