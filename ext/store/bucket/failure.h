// What a failed exchange means, how to say it, and what to do about it.
#pragma once

#include "store/bucket/service.h"
#include "store/http/batch.h"

// What one task has tried. It starts zeroed.
typedef struct {
    unsigned signed_after;    // that many changes of the bucket
    bool renewed, redirected; // each is tried once
    bool upload_broke;        // perhaps because the store refused it and hung up
} Attempts;

// The last step of describing an exchange.
MUST_USE bool bucket_sign(const Bucket *bucket, Attempts *attempts, Exchange *exchange,
                          Error *error);

// Always fills `error`, in words that name the cause and hold no secret. It may renew credentials
// or follow the bucket to its region. `absent` tells whether the store said that there is no such
// key.
HttpStep bucket_handle_failure(Bucket *bucket, Attempts *attempts, const Exchange *exchange,
                               bool *absent, Error *error);
