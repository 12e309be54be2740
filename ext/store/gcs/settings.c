// Finds the credentials in Lance's order, and the endpoint.
#include "store/gcs/gcs.h"

#define USUAL_FILE "~/.config/gcloud/application_default_credentials.json"

static bool find_account(const Environment *environment, bool takes_default,
                         GoogleSettings *settings, Error *error) {
    const char *path = setting(
        environment,
        "google_service_account google_service_account_path service_account service_account_path");
    const char *key = setting(environment, "google_service_account_key service_account_key");
    if (path && key)
        return fail(error, "GOOGLE_SERVICE_ACCOUNT and GOOGLE_SERVICE_ACCOUNT_KEY are both set");
    if (key) {
        settings->account = bytes_of_text(key);
        settings->source = "GOOGLE_SERVICE_ACCOUNT_KEY";
        return true;
    }
    if (!path && !takes_default)
        return true;
    const char *variable = path ? "GOOGLE_SERVICE_ACCOUNT" : "GOOGLE_APPLICATION_CREDENTIALS";
    if (!path)
        path = setting(environment, "google_application_credentials application_credentials");
    // An error would show the path, and this one is the key itself.
    if (path && strchr(path, '{'))
        return fail(error, "%s must name a file; JSON goes into GOOGLE_SERVICE_ACCOUNT_KEY",
                    variable);
    settings->source = path ? path : USUAL_FILE;
    if (environment_read_file(environment, settings->source, !path, &settings->account, error))
        return true;
    return path ? fail_within(error, "%s", variable) : error->kind == ERROR_ABSENT;
}

static bool read_account(Bucket *bucket, bool only_endpoint, GoogleSettings *settings,
                         Error *error) {
    enum {
        TYPE,
        BASE_URL,
        DISABLE_OAUTH,
        UNIVERSE
    };
    JsonMember members[] = {{"type"}, {"gcs_base_url"}, {"disable_oauth"}, {"universe_domain"}};
    if (!json_members_read(settings->account, members, COUNT_OF(members), &bucket->memory, error))
        return false;
    settings->endpoint = members[BASE_URL].text;
    if (!settings->endpoint && members[UNIVERSE].text &&
        !(settings->endpoint =
              arena_printf(&bucket->memory, "https://storage.%s", members[UNIVERSE].text)))
        return fail_no_memory(error);
    if (only_endpoint)
        return true;
    const char *type = members[TYPE].text;
    if (bytes_equal(members[DISABLE_OAUTH].source, bytes_of_text("true")))
        bucket->denial =
            "access denied to a request without a token (the account has disable_oauth)";
    else if (!type || strcmp(type, "service_account") == 0)
        settings->method = GOOGLE_SERVICE_ACCOUNT;
    else if (strcmp(type, "authorized_user") == 0)
        settings->method = GOOGLE_USER;
    else if (strcmp(type, "external_account") == 0)
        settings->method = GOOGLE_EXTERNAL_ACCOUNT;
    else
        return fail_unsupported(error, "credentials of the type '%.64s' are not supported", type);
    return true;
}

// There is no default metadata server, so none is asked unless the host names it.
static bool load_credentials(Bucket *bucket, GoogleSettings *settings, Error *error) {
    const Environment *environment = &bucket->environment;
    if (!find_account(environment, true, settings, error))
        return false;
    if (settings->account.data)
        return read_account(bucket, false, settings, error) ||
               fail_within(error, "%s", settings->source);
    settings->source = setting(environment, "GCE_METADATA_HOST GCE_METADATA_ROOT GCE_METADATA_IP");
    if (settings->source)
        settings->method = GOOGLE_INSTANCE;
    else
        bucket->denial = "access denied, and no credentials were found in the environment "
                         "(GCE_METADATA_HOST=metadata.google.internal lets us ask the instance)";
    return true;
}

// A service account's key may name the endpoint, even when its credentials are not used.
static bool load_endpoint_of_key(Bucket *bucket, GoogleSettings *settings, Error *error) {
    return find_account(&bucket->environment, false, settings, error) &&
           (!settings->account.data || read_account(bucket, true, settings, error) ||
            fail_within(error, "%s", settings->source));
}

bool google_configure(Bucket *bucket, Error *error) {
    const Environment *environment = &bucket->environment;
    GoogleSettings *settings = ARENA_ARRAY(&bucket->memory, GoogleSettings, 1);
    if (!(bucket->settings = settings))
        return fail_no_memory(error);
    bucket->http.allow_variable = "GOOGLE_ALLOW_HTTP";
    const char *token =
        setting(environment, "google_storage_token google_bearer_token bearer_token");
    const char *url = setting(environment, "google_base_url");
    bool is_unsigned = setting_is_on(environment, "google_skip_signature skip_signature");
    if (is_unsigned)
        bucket->denial = "access denied to an unsigned request (GOOGLE_SKIP_SIGNATURE is set)";
    else
        bucket->credentials.token = token;
    if (is_unsigned || token ? !url && !load_endpoint_of_key(bucket, settings, error)
                             : !load_credentials(bucket, settings, error))
        return false;
    bucket->renewable = settings->method != GOOGLE_NOTHING_TO_FETCH;
    url = url ? url : settings->endpoint;
    if ((!url && !setting_refuse_vague(environment, "BASE_URL", "GOOGLE_BASE_URL", error)) ||
        !http_check_endpoint(&bucket->http, url ? url : "https://storage.googleapis.com",
                             "GOOGLE_BASE_URL", &bucket->memory, &settings->endpoint, error))
        return false;
    bucket->identity = arena_printf(&bucket->memory, "gcs %s/%s", settings->endpoint, bucket->name);
    return true;
}
