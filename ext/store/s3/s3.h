// The inside of S3's dialect: what the environment and the shared files say, and the calls that its
// files make of each other.
#pragma once

#include "store/bucket/service.h"
#include "store/s3/endpoints.h"
#include "store/s3/identity.h"
#include "store/s3/protection.h"
#include "util/buffer.h"
#include "util/interrupt.h"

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

// The `upload_in_parts` of the service. An upload that fails is aborted, so that no parts are left.
MUST_USE bool s3_upload_in_parts(Bucket *bucket, const char *key, Parts *content, Error *error);

// The `delete_many` of the service.
MUST_USE bool s3_delete_many(Bucket *bucket, const char *const *keys, size_t count, bool *gone,
                             Error *error);

// `credentials` is as credentials_obtain takes it.
MUST_USE bool provider_obtain(const Bucket *bucket, const Endpoints *endpoints,
                              const Identity *identity, Credentials *credentials, Error *error);

// The JSON that a process prints, or that an agent or the instance sends. No error quotes it.
MUST_USE bool provider_parse_json(Bytes json, bool from_process, Credentials *credentials,
                                  Arena *arena, Error *error);

// Errors show neither the command nor its output: both may hold secrets.
MUST_USE bool credential_process_run(const char *command, Interrupt interrupt, Buffer *output,
                                     Error *error);
