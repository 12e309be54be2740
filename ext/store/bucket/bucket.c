// The settings of a bucket, and the process's list of facts about buckets.
#include "store/bucket/bucket.h"

#include "store/http/shared.h"
#include "util/text.h"

#include <stdlib.h>

enum {
    KNOWN_BUCKETS = 64
};

typedef struct {
    char *identity;
    BucketFacts facts;
} KnownBucket;

static KnownBucket known_buckets[KNOWN_BUCKETS];
static size_t next_known;

// Needs the lock.
static KnownBucket *find_known(const Bucket *bucket) {
    for (size_t i = 0; i < KNOWN_BUCKETS; i++)
        if (same_text(known_buckets[i].identity, bucket->identity))
            return &known_buckets[i];
    return NULL;
}

static void recall(Bucket *bucket) {
    shared_lock();
    const KnownBucket *known = find_known(bucket);
    bucket->facts = known ? known->facts : (BucketFacts){0};
    shared_unlock();
}

void bucket_remember(const Bucket *bucket) {
    shared_lock();
    KnownBucket *known = find_known(bucket);
    if (!known) {
        known = &known_buckets[next_known++ % KNOWN_BUCKETS];
        free(known->identity);
        known->identity = strdup(bucket->identity);
    }
    known->facts = bucket->facts;
    shared_unlock();
}

// A file of credentials that is missing must not pass for a missing object.
static bool fail_as_setting(Error *error) {
    if (error->kind == ERROR_ABSENT)
        error->kind = ERROR_FAILED;
    return false;
}

bool bucket_configure(Bucket *bucket, Error *error) {
    const Service *service = bucket->service;
    bucket->denial = "access denied";
    if (!environment_load(&bucket->environment, &bucket->memory, error) ||
        !http_options_load(&bucket->http, &bucket->environment, service->variable_prefix, error) ||
        !service->configure(bucket, error) || !credentials_check(&bucket->credentials, error))
        return fail_as_setting(error);
    if (!bucket->identity)
        return fail_no_memory(error);
    recall(bucket);
    return true;
}

bool bucket_fetch_credentials(Bucket *bucket, Error *error) {
    return !bucket->renewable || bucket->service->fetch_credentials(bucket, error) ||
           fail_as_setting(error);
}

void bucket_close(Bucket *bucket) {
    arena_free(&bucket->memory);
}
