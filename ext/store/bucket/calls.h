// Requests that only one service has, such as the steps of an upload in parts.
#pragma once

#include "store/bucket/service.h"
#include "store/copy.h"

// Each call must be safe to repeat.
typedef struct {
    Bucket *bucket;
    size_t count;
    // Describes call number `index`, but does not sign it.
    bool (*describe)(void *context, size_t index, Exchange *exchange, Error *error);
    // Takes a successful reply. If it fails, the call is tried again. May be NULL.
    bool (*take)(void *context, size_t index, const Exchange *exchange, Bytes body, Error *error);
    void *context;
    size_t first;       // the index of the first call
    bool in_turn;       // each waits for the one before
    long failed_status; // of the reply that ended them, or 0
} Calls;

// Runs a few at a time, and starts no more once one has failed.
MUST_USE bool calls_run(Calls *calls, Error *error);

// A content that is larger than this is uploaded in parts, where one request has a limit.
#define LARGEST_WHOLE_UPLOAD (64 * MIB)

// The content of an upload: a rope, or else an object of another store, of which only a few parts
// are in memory at a time.
struct Parts {
    uint64_t size;
    const Rope *rope;
    PieceReader reader;
};

// The last may be smaller.
uint64_t parts_size_of_each(const Parts *parts);
size_t parts_count(const Parts *parts);
// Makes one call for each part. `calls` needs no count.
MUST_USE bool parts_send(Parts *parts, Calls calls, Error *error);
// For such a call: makes its part the content of the exchange, without copying it.
void parts_give(const Parts *parts, size_t index, Exchange *exchange);
