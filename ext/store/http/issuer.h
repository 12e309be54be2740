// One request to a service that issues credentials, and the reply that OAuth defines.
#pragma once

#include "store/http/credentials.h"
#include "store/http/exchange.h"

typedef struct {
    const char *method; // NULL: POST with content, and otherwise GET
    const char *url;
    Header headers[2];        // those with a value
    Buffer content;           // issuer_ask frees it
    const char *content_type; // NULL: a form
    const char *secrets[2];   // in the request, and so to be kept out of messages
    bool (*sign)(const void *context, Exchange *exchange, Error *error); // may be NULL
    const void *context;
} IssuerRequest;

// Gives the body of a successful reply, with a NUL after it. Any other reply is an error.
MUST_USE bool issuer_ask(IssuerRequest *request, const HttpOptions *options, Arena *arena,
                         Bytes *reply, Error *error);

// The same for a reply with an access_token and its lifetime.
MUST_USE bool issuer_ask_for_token(IssuerRequest *request, const HttpOptions *options, Arena *arena,
                                   Credentials *credentials, Error *error);
