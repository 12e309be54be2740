// Gathers the settings of S3 from the environment and the chosen profile.
#include "store/s3/s3.h"

#include "util/text.h"

static bool load_transport(Bucket *bucket, const Profile *profile, Error *error) {
    const Environment *environment = &bucket->environment;
    HttpOptions *http = &bucket->http;
    const char *bundle = setting_or(environment, "AWS_CA_BUNDLE", profile->ca_bundle);
    if (bundle)
        http->ca_bundle = bundle;
    http->trust_variable = "AWS_CA_BUNDLE";
    http->allow_variable = "AWS_ALLOW_HTTP";
    return setting_count("AWS_MAX_ATTEMPTS",
                         setting_or(environment, "AWS_MAX_ATTEMPTS", profile->max_attempts),
                         MOST_ATTEMPTS, &http->max_attempts, error);
}

static bool load_identity(Bucket *bucket, const Profile *profile, Identity *identity,
                          Error *error) {
    if (setting_is_on(&bucket->environment, "aws_skip_signature skip_signature")) {
        bucket->denial = "access denied to an unsigned request (AWS_SKIP_SIGNATURE is set)";
        return true;
    }
    if (!identity_choose(&bucket->environment, profile, identity, error))
        return false;
    if (identity->kind == IDENTITY_NONE)
        bucket->denial =
            "access denied, and no credentials were found in the environment or a profile "
            "(AWS_EC2_METADATA_DISABLED=false lets us ask for an instance's role)";
    bucket->credentials = identity->keys;
    bucket->renewable = identity->kind != IDENTITY_NONE && identity->kind != IDENTITY_KEYS;
    return true;
}

bool s3_configure(Bucket *bucket, Error *error) {
    const Environment *environment = &bucket->environment;
    S3Settings *settings = ARENA_ARRAY(&bucket->memory, S3Settings, 1);
    if (!(bucket->settings = settings))
        return fail_no_memory(error);
    Profile profile;
    if (!profile_load(environment,
                      setting_or(environment, "AWS_PROFILE AWS_DEFAULT_PROFILE", "default"),
                      &profile, error) ||
        !load_transport(bucket, &profile, error) ||
        !endpoints_load(&settings->endpoints, bucket, &profile, error) ||
        !protection_load(&settings->protection, environment, error) ||
        !load_identity(bucket, &profile, &settings->identity, error))
        return false;
    const char *payer = setting_or(environment, "aws_request_payer request_payer", "");
    settings->requester_pays = means_true(payer) || text_is_word(bytes_of_text(payer), "requester");
    settings->deletes_singly =
        setting_is_on(environment, "aws_disable_bulk_delete disable_bulk_delete");
    const char *endpoint = settings->endpoints.s3;
    bucket->identity =
        arena_printf(&bucket->memory, "s3 %s/%s", endpoint ? endpoint : "", bucket->name);
    return true;
}
