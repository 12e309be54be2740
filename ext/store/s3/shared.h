// What outlives a Store, since each scan opens its own: connections, what credential_process
// printed, and facts about buckets. Safe on any thread, and in the child after a fork.
#pragma once

#include "store/s3/libraries.h"
#include "store/s3/settings.h"
#include "util/interrupt.h"

// A multi handle and the connections that it keeps open, in the hands of one thread.
typedef struct {
    CURLM *multi;
    size_t width; // the most that it keeps, to all hosts together
} Connections;

// `width` is the number of transfers that will run at once.
MUST_USE bool s3_connections_take(size_t width, Connections *connections, Error *error);
void s3_connections_return(Connections connections);

// Fills settings->credentials from its credential_process. That runs only if its last output is
// about to expire, or is what `settings` already holds, which means that the store refused it.
MUST_USE bool s3_credentials_obtain(S3Settings *settings, Interrupt interrupt, Error *error);

typedef struct {
    char region[REGION_SIZE]; // empty until the store has named it
    bool fit_for_writers;
} BucketFacts;

// `name` tells the bucket from those of other endpoints. Facts may be forgotten at any time.
BucketFacts s3_bucket_recall(const char *name);
void s3_bucket_remember(const char *name, const BucketFacts *facts);
