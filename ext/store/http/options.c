// Reads the settings that all object stores share, and checks endpoints.
#include "store/http/options.h"

#include "util/text.h"

#include <stdio.h>

enum {
    DEFAULT_TIMEOUT_SECONDS = 30,
    LONGEST_TIMEOUT_SECONDS = 3600,
    DEFAULT_ATTEMPTS = 6,
    NEARBY_TIMEOUT_SECONDS = 5,
    NEARBY_ATTEMPTS = 3,
};

// Lance takes the options of its HTTP client with the service's prefix and without.
static const char *client_option(const Environment *environment, const char *prefix,
                                 const char *name) {
    char names[128];
    snprintf(names, sizeof names, "%s%s %s", prefix, name, name);
    return setting(environment, names);
}

static bool read_timeout(HttpOptions *options, const Environment *environment, const char *name,
                         Error *error) {
    return setting_count(name, setting(environment, name), LONGEST_TIMEOUT_SECONDS,
                         &options->timeout_seconds, error);
}

bool http_options_load(HttpOptions *options, const Environment *environment, const char *prefix,
                       Error *error) {
    options->ca_bundle = setting(environment, "SSL_CERT_FILE");
    options->trust_variable = "SSL_CERT_FILE";
    options->proxy = client_option(environment, prefix, "proxy_url");
    options->proxy_excludes = client_option(environment, prefix, "proxy_excludes");
    options->allows_http =
        means_true(client_option(environment, prefix, "allow_http")) ||
        setting_is_on(environment,
                      "AWS_ALLOW_HTTP AZURE_STORAGE_USE_HTTP AZURE_STORAGE_ALLOW_HTTP");
    options->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    options->max_attempts = DEFAULT_ATTEMPTS;
    uint64_t retries;
    if (text_to_u64(bytes_of_text(setting_or(environment, "OBJECT_STORE_CLIENT_MAX_RETRIES", "")),
                    &retries))
        options->max_attempts = 1 + (long)size_min(retries, MOST_ATTEMPTS - 1);
    if (client_option(environment, prefix, "proxy_ca_certificate"))
        return fail_unsupported(
            error, "PROXY_CA_CERTIFICATE is not supported; add that certificate to the file "
                   "that SSL_CERT_FILE names");
    if (means_true(client_option(environment, prefix, "disable_system_certificates")) &&
        !setting(environment, "SSL_CERT_FILE"))
        return fail(error, "DISABLE_SYSTEM_CERTIFICATES needs SSL_CERT_FILE to name others");
    return read_timeout(options, environment, "LANCE_SQLITE_S3_TIMEOUT", error) &&
           read_timeout(options, environment, "LANCE_SQLITE_STORE_TIMEOUT", error);
}

HttpOptions http_options_nearby(const HttpOptions *options) {
    HttpOptions nearby = *options;
    nearby.proxy = "";
    nearby.allows_http = true;
    nearby.timeout_seconds =
        (long)size_min((size_t)options->timeout_seconds, NEARBY_TIMEOUT_SECONDS);
    nearby.max_attempts = (long)size_min((size_t)options->max_attempts, NEARBY_ATTEMPTS);
    return nearby;
}

bool http_check_endpoint(const HttpOptions *options, const char *url, const char *source,
                         Arena *arena, const char **endpoint, Error *error) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~:[]/";
    Bytes scheme = {(const uint8_t *)url, strcspn(url, ":")};
    bool plain = text_is_word(scheme, "http");
    const char *rest = text_starts_with(url + scheme.size, "://") ? url + scheme.size + 3 : "";
    size_t length = strspn(rest, allowed);
    if (!(plain || text_is_word(scheme, "https")) || length == 0 || rest[length] || rest[0] == '/')
        return fail(error, "the endpoint (%s) must look like https://host[:port]", source);
    if (plain && !options->allows_http)
        return fail(error, "the endpoint %s is not encrypted; set %s=true to use it", url,
                    options->allow_variable);
    while (rest[length - 1] == '/')
        length--;
    *endpoint = arena_printf(arena, "%s://%.*s", plain ? "http" : "https", (int)length, rest);
    return *endpoint || fail_no_memory(error);
}

Bytes url_authority(const char *url) {
    const char *start = url + strcspn(url, ":") + strlen("://");
    return (Bytes){(const uint8_t *)start, strcspn(start, "/?")};
}

const char *url_target(const char *url) {
    Bytes authority = url_authority(url);
    return (const char *)authority.data + authority.size;
}
