// Where requests to S3 and STS go.
#pragma once

#include "store/bucket/service.h"
#include "store/s3/profile.h"

typedef enum {
    ADDRESSING_AUTO,
    ADDRESSING_PATH,
    ADDRESSING_VIRTUAL,
} Addressing;

typedef struct {
    const char *region;   // where to ask first; may be NULL
    bool region_is_fixed; // otherwise the bucket is followed to its own
    const char *s3;       // scheme://host[:port][/path]; NULL for AWS itself
    const char *sts;      // the same, and not checked yet
    Addressing addressing;
    bool fips, dual_stack, accelerate;
} Endpoints;

MUST_USE bool endpoints_load(Endpoints *endpoints, const Bucket *bucket, const Profile *profile,
                             Error *error);

bool region_is_valid(const char *region);
// The one to sign for.
const char *endpoints_region(const Endpoints *endpoints, const Bucket *bucket);

// Appends the URL of an object, or with a NULL key that of the bucket, ready for a query.
void endpoints_s3_url(const Endpoints *endpoints, const Bucket *bucket, const char *key,
                      Buffer *url);

MUST_USE bool endpoints_sts_url(const Endpoints *endpoints, const Bucket *bucket, const char **url,
                                Error *error);
