// What the environment and the shared files say about S3.
#pragma once

#include "store/s3/endpoints.h"
#include "store/s3/identity.h"
#include "store/s3/protection.h"

typedef struct {
    Endpoints endpoints;
    Identity identity;
    Protection protection;
    bool requester_pays;
    bool deletes_singly;
} S3Settings;

// The `configure` of the service.
MUST_USE bool s3_configure(Bucket *bucket, Error *error);

static inline const S3Settings *s3_settings(const Bucket *bucket) {
    return bucket->settings;
}

// Appends the URL of an object, or with a NULL key that of the bucket.
static inline void s3_url(const Bucket *bucket, const char *key, Exchange *exchange) {
    endpoints_s3_url(&s3_settings(bucket)->endpoints, bucket, key, &exchange->url);
}
