// The inside of Google's dialect: its settings, under the names that Lance takes, and its tokens.
#pragma once

#include "store/bucket/service.h"
#include "util/json_reader.h"

typedef enum {
    GOOGLE_NOTHING_TO_FETCH, // requests are anonymous, or have a token that was given
    GOOGLE_SERVICE_ACCOUNT,
    GOOGLE_USER,
    GOOGLE_EXTERNAL_ACCOUNT,
    GOOGLE_INSTANCE,
} GoogleMethod;

typedef struct {
    const char *endpoint;
    GoogleMethod method;
    Bytes account;      // the JSON of the credentials
    const char *source; // where that came from, or the host of the metadata server
} GoogleSettings;

// The `configure` of the service.
MUST_USE bool google_configure(Bucket *bucket, Error *error);

static inline const GoogleSettings *google_settings(const Bucket *bucket) {
    return bucket->settings;
}

// The `fetch_credentials` of the service.
MUST_USE bool google_fetch_token(Bucket *bucket, Error *error);

MUST_USE bool google_upload_in_parts(Bucket *bucket, const char *key, Parts *parts, Error *error);
