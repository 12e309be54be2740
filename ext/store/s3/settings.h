// What the environment and the shared files say. They are read again for each batch of requests,
// which costs microseconds, so a host that rotates its keys needs to tell us nothing.
#pragma once

#include "util/arena.h"

enum {
    REGION_SIZE = 64
};

typedef struct {
    const char *access_key; // NULL: requests go unsigned
    const char *secret_key;
    const char *session_token; // may be NULL
} Credentials;

typedef enum {
    ADDRESSING_AUTO,
    ADDRESSING_PATH,
    ADDRESSING_VIRTUAL,
} Addressing;

typedef struct {
    const char *scheme;   // "https://" or "http://"
    const char *endpoint; // host[:port][/path]; empty for AWS itself
    const char *region;   // NULL: ask the bucket
    Addressing addressing;
    const char *ca_bundle; // NULL: the system's
    long timeout_seconds;
    long max_attempts;
    bool unsigned_by_choice;
    Credentials credentials;
    const char *credential_process; // if not NULL, where `credentials` must come from
    Arena memory;
} S3Settings;

// The caller frees `settings->memory` whatever the outcome.
MUST_USE bool s3_settings_load(S3Settings *settings, Error *error);

bool s3_region_is_valid(const char *region);
// Refuses what could not stand in a header, without showing it.
MUST_USE bool s3_credentials_check(const Credentials *credentials, Error *error);
