// How to reach one store's objects, for the length of one batch of requests.
#pragma once

#include "store/s3/shared.h"
#include "util/buffer.h"

typedef struct {
    const char *name;
    const char *prefix; // of every key: empty, or ending in a slash
    Interrupt interrupt;
    S3Settings settings;
    const char *identity; // the endpoint and the name
    BucketFacts facts;
} Bucket;

// Completes a Bucket that has its first three members. It may run credential_process.
// The caller closes it whatever the outcome.
MUST_USE bool bucket_open(Bucket *bucket, Error *error);
void bucket_close(Bucket *bucket);

const char *bucket_region(const Bucket *bucket);

// Both are in the canonical form of SigV4, since libcurl 7.88 signs a URL as it stands.
void bucket_object_url(const Bucket *bucket, const char *key, Buffer *url);
// `prefix` is whole, with the bucket's own. `token` is empty for the first page.
void bucket_listing_url(const Bucket *bucket, const char *prefix, bool recursive, Bytes token,
                        Buffer *url);
