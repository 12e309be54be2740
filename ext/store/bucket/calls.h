// Requests that only one service has, such as the steps of an upload in parts.
#pragma once

#include "store/bucket/service.h"

// Each call must be safe to repeat.
typedef struct {
    Bucket *bucket;
    size_t count;
    // Describes call number `index`, but does not sign it.
    bool (*describe)(void *context, size_t index, Exchange *exchange, Error *error);
    // Takes a successful reply. If it fails, the call is tried again. May be NULL.
    bool (*take)(void *context, size_t index, const Exchange *exchange, Bytes body, Error *error);
    void *context;
    long failed_status; // of the reply that ended them, or 0
} Calls;

// Runs a few at a time, and starts no more once one has failed.
MUST_USE bool calls_run(Calls *calls, Error *error);

// A content that is larger than this is uploaded in parts, where the service can.
#define LARGEST_WHOLE_UPLOAD (64 * MIB)

size_t upload_part_count(const Rope *content);
// Makes that part the content of the exchange, without copying it.
void upload_part(const Rope *content, size_t index, Exchange *exchange);
