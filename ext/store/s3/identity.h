// Who we are to AWS: which source of credentials the environment and the profiles choose.
#pragma once

#include "store/http/credentials.h"
#include "store/s3/profile.h"

typedef enum {
    IDENTITY_NONE, // requests go unsigned
    IDENTITY_KEYS,
    IDENTITY_PROCESS,
    IDENTITY_CONTAINER,
    IDENTITY_INSTANCE,
    IDENTITY_WEB,  // a role, assumed with a token from a file
    IDENTITY_ROLE, // a role, assumed with other credentials
} IdentityKind;

typedef struct Identity Identity;
struct Identity {
    IdentityKind kind;
    Credentials keys;
    const char *where; // the command, the URL of the service, or the file of the token
    const char *role_arn, *session_name, *external_id, *duration_seconds;
    Identity *source; // of a role
};

// Reads files, but runs and sends nothing.
MUST_USE bool identity_choose(const Environment *environment, const Profile *profile,
                              Identity *identity, Error *error);
