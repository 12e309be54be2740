// One HTTP request and its reply.
#pragma once

#include "store/http/libraries.h"
#include "store/http/options.h"
#include "util/rope.h"
#include "util/vector.h"

typedef struct {
    const char *name; // in lower case
    const char *value;
} Header;

// A zeroed Exchange is a GET with nothing set.
typedef struct {
    // The request
    const char *method;
    Buffer url;
    VECTOR(Header) headers; // sorted by name, as signatures want them
    const Rope *content;
    Rope own_content; // for `content` to point to, if it is made for this exchange
    // An upload waits for "100 Continue". That costs a round trip, but a refusal then comes before
    // the content, and cannot be lost when the server resets the connection.
    bool waits_for_consent;
    char range[48]; // "first-last" or "-count"; empty for everything
    Buffer *body;   // takes the body of a successful reply; NULL leaves it to `complaint`
    uint64_t body_limit;
    Arena memory;
    bool lacks_memory;

    // The reply
    CURLcode result;
    long status; // 0 if none came
    // libcurl sends a request again by itself when a connection that it reused dies.
    unsigned times_sent;
    uint64_t refused_size; // not 0 if the body was cut off for passing body_limit
    Buffer complaint;      // the start of the body of any other reply
    char detail[CURL_ERROR_SIZE];

    CURL *handle;
    struct curl_slist *header_lines;
    uint64_t received;
    RopeReader unsent; // of the content
} Exchange;

// Copies the value. NULL adds nothing. A lack of memory shows when the exchange is prepared.
void exchange_add_header(Exchange *exchange, const char *name, const char *value);
// Adds the bytes in base64.
void exchange_add_base64_header(Exchange *exchange, const char *name, Bytes value);
// Adds an OAuth token, unless it is NULL.
void exchange_add_bearer(Exchange *exchange, const char *token);
// A header of the request, or "".
const char *exchange_sent_header(const Exchange *exchange, const char *name);

static inline const char *exchange_method(const Exchange *exchange) {
    return exchange->method ? exchange->method : "GET";
}

static inline bool exchange_is_head(const Exchange *exchange) {
    return strcmp(exchange_method(exchange), "HEAD") == 0;
}

// Makes `handle`, for the caller to run. The caller frees the exchange whatever the outcome.
MUST_USE bool exchange_prepare(Exchange *exchange, const HttpOptions *options, Error *error);
void exchange_finish(Exchange *exchange, CURLcode result);
// Leaves it zeroed.
void exchange_free(Exchange *exchange);

// A header of the reply, or NULL. It lasts until the next call.
const char *exchange_header(const Exchange *exchange, const char *name);

static inline bool exchange_succeeded(const Exchange *exchange) {
    return exchange->result == CURLE_OK && exchange->status / 100 == 2;
}

// Fills `error` for an exchange whose result is not CURLE_OK. True if another attempt may work.
bool exchange_explain_transport(const Exchange *exchange, const HttpOptions *options, Error *error);
