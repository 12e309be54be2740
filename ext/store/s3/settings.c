#include "store/s3/settings.h"

#include "store/s3/profile.h"
#include "util/text.h"

#include <stdlib.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT_SECONDS = 30,
    LONGEST_TIMEOUT_SECONDS = 3600,
    DEFAULT_ATTEMPTS = 6,
    MOST_ATTEMPTS = 100,
};

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// An empty variable counts as unset.
static const char *variable_or(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

// The spellings that Lance takes for true.
static bool is_on(const char *name) {
    static const char *const words[] = {"1", "true", "on", "yes", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(variable_or(name, ""), words[i]) == 0)
            return true;
    return false;
}

static bool consists_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

bool s3_region_is_valid(const char *region) {
    return strlen(region) < REGION_SIZE && consists_of(region, LETTERS_AND_DIGITS "-_");
}

static bool has_no_controls(const char *text) {
    for (; text && *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return false;
    return true;
}

bool s3_credentials_check(const Credentials *credentials, Error *error) {
    if (!credentials->access_key != !credentials->secret_key)
        return fail(error, "an access key id and a secret access key must be given together");
    return (has_no_controls(credentials->access_key) && has_no_controls(credentials->secret_key) &&
            has_no_controls(credentials->session_token)) ||
           fail(error, "the credentials hold a line break or another control character");
}

static bool read_endpoint(S3Settings *settings, const Profile *profile, Error *error) {
    const char *url = variable_or(
        "AWS_ENDPOINT_URL_S3", variable_or("AWS_ENDPOINT_URL", variable_or("AWS_ENDPOINT", NULL)));
    // Going on would send requests that were meant for a private store to AWS.
    if (!url && profile->services && !profile->services_found)
        return fail(error, "the profile has services = %s, but the config file has no such section",
                    profile->services);
    if (!url)
        url = profile->s3_endpoint_url ? profile->s3_endpoint_url : profile->endpoint_url;
    bool plain = url && strncasecmp(url, "http://", strlen("http://")) == 0;
    settings->scheme = plain ? "http://" : "https://";
    settings->endpoint = "";
    if (!url)
        return true;
    // The URL is not shown, since a malformed one may hold a password.
    size_t skipped = strlen(settings->scheme);
    if (strncasecmp(url, settings->scheme, skipped) != 0 || url[skipped] == '/' ||
        !consists_of(url + skipped, LETTERS_AND_DIGITS "-._~:[]/"))
        return fail(error, "the endpoint (AWS_ENDPOINT_URL) must look like https://host[:port]");
    if (plain && !is_on("AWS_ALLOW_HTTP"))
        return fail(error, "the endpoint %s is not encrypted; set AWS_ALLOW_HTTP=true to use it",
                    url);
    Bytes rest = bytes_of_text(url + skipped);
    while (rest.data[rest.size - 1] == '/')
        rest.size--;
    settings->endpoint = arena_copy(&settings->memory, rest);
    return settings->endpoint || fail_no_memory(error);
}

static Addressing read_addressing(const Profile *profile) {
    const char *name = "AWS_VIRTUAL_HOSTED_STYLE_REQUEST";
    if (variable_or(name, NULL))
        return is_on(name) ? ADDRESSING_VIRTUAL : ADDRESSING_PATH;
    const char *style = profile->addressing_style ? profile->addressing_style : "auto";
    if (strcmp(style, "virtual") == 0)
        return ADDRESSING_VIRTUAL;
    return strcmp(style, "path") == 0 ? ADDRESSING_PATH : ADDRESSING_AUTO;
}

static bool read_count(const char *name, const char *otherwise, long most, long *count,
                       Error *error) {
    const char *text = variable_or(name, otherwise);
    uint64_t value;
    if (!text)
        return true;
    if (!text_to_u64(bytes_of_text(text), &value) || value < 1 || value > (uint64_t)most)
        return fail(error, "%s must be a whole number from 1 to %ld, not '%s'", name, most, text);
    *count = (long)value;
    return true;
}

static bool read_profile_credentials(S3Settings *settings, const Profile *profile, const char *name,
                                     Error *error) {
    if (!profile->found && strcmp(name, "default") != 0)
        return fail(error, "AWS_PROFILE: no profile '%s' in the config or credentials file", name);
    // Keys or a process beside a role_arn give another identity than the profile's. A process
    // beside the settings of SSO is how helpers serve that same identity to tools without SSO.
    const char *unsupported = profile->role_arn ? "role_arn" : profile->unsupported_source;
    if (profile->access_key && !unsupported)
        settings->credentials =
            (Credentials){profile->access_key, profile->secret_key, profile->session_token};
    else if (profile->credential_process && !profile->role_arn)
        settings->credential_process = profile->credential_process;
    else if (unsupported)
        return fail(error,
                    "the profile '%s' uses %s, which is not supported; use another profile with "
                    "credential_process = aws configure export-credentials --profile %s",
                    name, unsupported, name);
    return s3_credentials_check(&settings->credentials, error) ||
           fail_within(error, "the profile '%s'", name);
}

static bool read_credentials(S3Settings *settings, const Profile *profile, const char *name,
                             Error *error) {
    settings->unsigned_by_choice = is_on("AWS_SKIP_SIGNATURE");
    if (settings->unsigned_by_choice)
        return true;
    Credentials given = {variable_or("AWS_ACCESS_KEY_ID", NULL),
                         variable_or("AWS_SECRET_ACCESS_KEY", NULL),
                         variable_or("AWS_SESSION_TOKEN", NULL)};
    if (!given.access_key && !given.secret_key)
        return read_profile_credentials(settings, profile, name, error);
    settings->credentials = given;
    return s3_credentials_check(&given, error) ||
           fail_within(error, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

// What getenv returned may be gone by the time that a slow request is tried again.
static bool own_texts(S3Settings *settings, Error *error) {
    Credentials *credentials = &settings->credentials;
    const char **texts[] = {&settings->region, &settings->ca_bundle, &credentials->access_key,
                            &credentials->secret_key, &credentials->session_token};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_copy(&settings->memory, bytes_of_text(*texts[i]))))
            return fail_no_memory(error);
    return true;
}

bool s3_settings_load(S3Settings *settings, Error *error) {
    *settings =
        (S3Settings){.timeout_seconds = DEFAULT_TIMEOUT_SECONDS, .max_attempts = DEFAULT_ATTEMPTS};
    const char *name = variable_or("AWS_PROFILE", variable_or("AWS_DEFAULT_PROFILE", "default"));
    Profile profile;
    if (!profile_load(name, &profile, &settings->memory, error))
        return false;
    settings->region = variable_or("AWS_REGION", variable_or("AWS_DEFAULT_REGION", profile.region));
    if (settings->region && !s3_region_is_valid(settings->region))
        return fail(error, "'%s' is not the name of a region", settings->region);
    settings->ca_bundle = variable_or("AWS_CA_BUNDLE", profile.ca_bundle);
    settings->addressing = read_addressing(&profile);
    return read_endpoint(settings, &profile, error) &&
           read_count("AWS_MAX_ATTEMPTS", profile.max_attempts, MOST_ATTEMPTS,
                      &settings->max_attempts, error) &&
           read_count("LANCE_SQLITE_S3_TIMEOUT", NULL, LONGEST_TIMEOUT_SECONDS,
                      &settings->timeout_seconds, error) &&
           read_credentials(settings, &profile, name, error) && own_texts(settings, error);
}
