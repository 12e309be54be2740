// Credentials that must be fetched, kept for the whole process until shortly before they expire.
#pragma once

#include "util/arena.h"
#include "util/buffer.h"
#include "util/interrupt.h"

// A member is NULL where the service has no such thing.
typedef struct {
    const char *key_id;
    const char *secret;
    const char *token;
    int64_t expires; // in seconds since 1970; INT64_MAX if they last
} Credentials;

typedef struct {
    // All that the result depends on. credentials_obtain frees it.
    Buffer identity;
    bool (*fetch)(const void *context, Credentials *credentials, Error *error);
    const void *context;
    Interrupt interrupt;
} CredentialSource;

// Adds a text, which may be NULL, to the identity.
void credentials_depend_on(CredentialSource *source, const char *text);

// `credentials` is zeroed, or holds those that the store has just refused, and changes only on
// success. One thread fetches while the others wait for its result, each still interruptible. If a
// renewal fails, the old ones serve until they expire.
MUST_USE bool credentials_obtain(CredentialSource *source, Arena *arena, Credentials *credentials,
                                 Error *error);

// Refuses what could not stand in a header, without showing it.
MUST_USE bool credentials_check(const Credentials *credentials, Error *error);
