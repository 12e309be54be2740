// One profile of the files that AWS tools share, ~/.aws/config and ~/.aws/credentials.
#pragma once

#include "util/arena.h"

// A member is NULL where no file sets it.
typedef struct {
    bool found;
    const char *access_key, *secret_key, *session_token;
    const char *credential_process;
    const char *unsupported_source; // a setting such as sso_session, which only AWS's tools follow
    const char *region, *endpoint_url, *ca_bundle, *max_attempts, *addressing_style;
    const char *role_arn;
    const char *services; // names a section of the config file, which gives the next two
    bool services_found;
    const char *s3_endpoint_url;
} Profile;

typedef enum {
    PROFILE_CONFIG_FILE,      // sections are [profile NAME] and [default]
    PROFILE_CREDENTIALS_FILE, // sections are [NAME]
    PROFILE_SERVICES,         // the config file again, for its sections [services NAME]
} ProfileFile;

// Lays the file's settings for `name` over `profile`. Lines that it does not know are passed over.
MUST_USE bool profile_parse(Bytes text, ProfileFile kind, const char *name, Profile *profile,
                            Arena *arena, Error *error);

// Reads both files from where the environment says they are. A missing file is empty.
MUST_USE bool profile_load(const char *name, Profile *profile, Arena *arena, Error *error);
