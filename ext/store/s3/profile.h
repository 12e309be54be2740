// One profile of the files that AWS tools share, ~/.aws/config and ~/.aws/credentials.
#pragma once

#include "store/http/environment.h"

// A member is NULL where no file sets it.
typedef struct {
    const char *name;
    bool found;
    const char *access_key, *secret_key, *session_token;
    const char *credential_process;
    const char *unsupported_source; // a setting such as sso_session, which only AWS's tools follow
    const char *role_arn, *role_session_name, *external_id, *duration_seconds, *mfa_serial;
    const char *source_profile, *credential_source, *web_identity_token_file;
    const char *metadata_endpoint, *metadata_mode;
    const char *region, *endpoint_url, *ca_bundle, *max_attempts, *addressing_style;
    const char *use_fips, *use_dual_stack, *use_accelerate, *ignore_endpoints;
    const char *services; // names a section of the config file, which gives the next three
    bool services_found;
    const char *s3_endpoint_url, *sts_endpoint_url;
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
MUST_USE bool profile_load(const Environment *environment, const char *name, Profile *profile,
                           Error *error);
