// One signed HTTP request and its reply.
#pragma once

#include "store/s3/bucket.h"
#include "util/rope.h"

#define TOKEN_HEADER "x-amz-meta-lance-sqlite-token"

typedef struct {
    // The request: a PUT if it has content, otherwise a HEAD or a GET.
    Buffer url;
    const Rope *content;
    const char *token; // marks a PUT's object
    bool conditional;
    // A large PUT waits for "100 Continue". That costs a round trip, but a refusal then comes
    // before the content, and cannot be lost when the store resets the connection.
    bool waits_for_consent;
    bool head, deletes;
    char range[48]; // "first-last" or "-count"; empty for everything
    Buffer *body;   // takes the body of a successful reply; NULL drops it
    uint64_t body_limit;

    // The reply
    CURLcode result;
    long status; // 0 if none came
    // libcurl sends a request again by itself when a connection that it reused dies.
    unsigned times_sent;
    uint64_t refused_size; // not 0 if the body was cut off for passing body_limit
    Buffer complaint;      // the start of the body of any other reply
    char detail[CURL_ERROR_SIZE];

    char region[REGION_SIZE]; // that it was signed for
    CURL *handle;
    struct curl_slist *headers;
    uint64_t received;
    size_t part, part_offset; // how much of the content has gone
} Exchange;

// Makes `handle`, for the caller to run. The caller frees the exchange whatever the outcome.
MUST_USE bool exchange_prepare(Exchange *exchange, const Bucket *bucket, Error *error);
void exchange_finish(Exchange *exchange, CURLcode result);
// Leaves it zeroed.
void exchange_free(Exchange *exchange);

// A header of the reply, or NULL. It lasts until the next call.
const char *exchange_header(const Exchange *exchange, const char *name);

static inline bool exchange_succeeded(const Exchange *exchange) {
    return exchange->result == CURLE_OK && exchange->status / 100 == 2;
}
