// AWS Signature Version 4.
#pragma once

#include "store/http/credentials.h"
#include "store/http/exchange.h"
#include "util/calendar.h"

typedef struct {
    const Credentials *credentials;
    const char *region;
    const char *service;
    bool covers_content; // which costs a pass over it
    Instant now;
} Signer;

// Signs all the headers that the exchange has, and adds its own. The URL must have a path, and be
// canonical already: encoded as store/http/encoding.h does it, with a sorted query in which each
// name has an equals sign.
MUST_USE bool signature_add(const Signer *signer, Exchange *exchange, Error *error);
