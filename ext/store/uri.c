// Takes uris apart as Lance does, and refuses what could mean another place than it seems to.
#include "store/uri.h"

#include "store/store.h"
#include "util/text.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool has_prefix(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

UriScheme uri_scheme(const char *text) {
    static const struct {
        const char *prefix;
        UriScheme scheme;
    } known[] = {
        {"file:/", URI_FILE}, {"file+uring://", URI_FILE}, {"file-object-store://", URI_FILE},
        {"s3://", URI_S3},    {"az://", URI_AZURE},        {"abfss://", URI_AZURE},
        {"gs://", URI_GCS}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (has_prefix(text, known[i].prefix))
            return known[i].scheme;
    size_t length = strcspn(text, ":/");
    return length > 0 && has_prefix(text + length, "://") ? URI_OTHER : URI_PATH;
}

static bool refuse_scheme(const char *text, Error *error) {
    static const char compatible[] = "; this service can be reached as s3:// with "
                                     "AWS_ENDPOINT_URL set to its S3-compatible endpoint";
    static const char dynamo[] =
        "; DynamoDB knows this table's latest version, so s3:// may show an "
        "older one and must not be committed to";
    static const struct {
        const char *prefix, *advice;
    } known[] = {{"s3+ddb:", dynamo},
                 {"r2:", compatible},
                 {"oss:", compatible},
                 {"cos:", compatible},
                 {"tos:", compatible}};
    const char *advice = "";
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (has_prefix(text, known[i].prefix))
            advice = known[i].advice;
    return fail_unsupported(
        error,
        "the scheme %.*s:// is not supported; use a path, file://, s3://, az://, abfss:// "
        "or gs://%s",
        (int)strcspn(text, ":"), text, advice);
}

// 1 for ".", 2 for "..", and otherwise 0. In a uri a dot may be written %2E.
static size_t dots_in(const char *part, size_t length, bool encoded) {
    size_t dots = 0;
    for (size_t at = 0; at < length; dots++) {
        if (part[at] == '.')
            at++;
        else if (encoded && has_prefix(part + at, "%2e"))
            at += strlen("%2e");
        else
            return 0;
    }
    return dots <= 2 ? dots : 0;
}

// Works in place, on a path that is empty or starts with a slash. At the top, ".." does nothing.
static void remove_dot_parts(char *path, bool encoded) {
    char *end = path;
    for (const char *part = path; *part;) {
        size_t length = 1 + strcspn(part + 1, "/"), dots = dots_in(part + 1, length - 1, encoded);
        if (dots == 0) {
            memmove(end, part, length);
            end += length;
        }
        while (dots == 2 && end > path && *--end != '/') {
        }
        part += length;
    }
    *end = 0;
}

static bool decode_path(Uri *uri, const char *path, Error *error) {
    Buffer decoded = {0};
    text_percent_decode(bytes_of_text(path), &decoded);
    const char *text = buffer_text(&decoded);
    bool ok = text || fail_no_memory(error);
    if (ok && strlen(text) != decoded.size)
        ok = fail(error, "%s: a path cannot hold %%00", uri->shown);
    if (ok)
        memcpy(uri->path, text, decoded.size + 1);
    buffer_free(&decoded);
    return ok;
}

static bool parse_file(Uri *uri, const char *text, Error *error) {
    const char *path = text + strcspn(text, ":") + 1;
    if (has_prefix(path, "//localhost/"))
        path += strlen("//localhost");
    else if (has_prefix(path, "///"))
        path += 2;
    else if (has_prefix(path, "//"))
        return fail(error, "%s: a file uri names no host; write file:///absolute/path", uri->shown);
    return decode_path(uri, *path ? path : "/", error);
}

// Requests carry credentials, so a uri cannot send them to any host but Microsoft's.
static size_t azure_host_length(const char *host) {
    static const char *const domains[] = {".dfs.core.windows.net", ".blob.core.windows.net",
                                          ".dfs.fabric.microsoft.com",
                                          ".blob.fabric.microsoft.com"};
    size_t account = strspn(host, LETTERS_AND_DIGITS "-");
    for (size_t i = 0; account && i < COUNT_OF(domains); i++)
        if (text_starts_with(host + account, domains[i]))
            return account + strlen(domains[i]);
    return 0;
}

// Lance decodes the prefix once too. Neither error about the start shows the uri, which may be
// someone's attempt to pass a secret.
static bool parse_bucket(Uri *uri, Error *error) {
    int scheme = (int)strcspn(uri->shown, ":");
    char path[LIMIT_PATH_BYTES];
    snprintf(path, sizeof path, "%s", uri->shown + scheme + strlen("://"));
    if (strpbrk(path, "?#"))
        return fail(error,
                    "a uri with %.*s:// takes no options; write ? in a key as %%3F, # as %%23",
                    scheme, uri->shown);
    bool in_azure = uri->scheme == URI_AZURE;
    size_t length = strspn(path, in_azure ? LETTERS_AND_DIGITS "-_$" : LETTERS_AND_DIGITS "-._");
    if (in_azure && length && path[length] == '@' && azure_host_length(path + length + 1))
        length += 1 + azure_host_length(path + length + 1);
    if (length == 0 || path[0] == '.' || (path[length] && path[length] != '/'))
        return fail(error,
                    "a uri with %.*s:// must start with %s; credentials come from the environment",
                    scheme, uri->shown,
                    in_azure ? "a container name, or container@account.dfs.core.windows.net"
                             : "a bucket name of letters, digits, dots and hyphens");
    remove_dot_parts(path + length, true);
    if (!decode_path(uri, path, error))
        return false;
    if (!store_key_is_safe(uri->path) || text_ends_with(uri->path, "/"))
        return fail(error, "%s: a prefix cannot hold '.', '..' or an empty part", uri->shown);
    return text_is_utf8(bytes_of_text(uri->path)) ||
           fail(error, "%s: a prefix must be UTF-8", uri->shown);
}

bool uri_parse(const char *text, Uri *uri, Error *error) {
    size_t length = strlen(text);
    if (length == 0)
        return fail(error, "the uri is empty");
    if (length >= LIMIT_PATH_BYTES)
        return fail_over_limit(error, "the uri is over the path limit of %zu bytes",
                               LIMIT_PATH_BYTES);
    uri->scheme = uri_scheme(text);
    if (uri->scheme == URI_OTHER)
        return refuse_scheme(text, error);
    size_t shortest = uri_is_in_bucket(uri->scheme) ? strcspn(text, ":") + strlen("://") : 1;
    while (length > shortest && text[length - 1] == '/')
        length--;
    memcpy(uri->shown, text, length);
    uri->shown[length] = 0;
    if (uri->scheme != URI_PATH)
        return uri->scheme == URI_FILE ? parse_file(uri, uri->shown, error)
                                       : parse_bucket(uri, error);
    memcpy(uri->path, uri->shown, length + 1);
    return true;
}

static bool start_at_home(const char *rest, char path[LIMIT_PATH_BYTES], Error *error) {
    const char *home = getenv("HOME");
    struct passwd entry, *user = NULL;
    char memory[4 * KIB];
    if ((!home || !*home) && getpwuid_r(getuid(), &entry, memory, sizeof memory, &user) == 0 &&
        user)
        home = user->pw_dir;
    if (!home || !*home)
        return fail(error, "~ stands for the home directory, and HOME is not set");
    return (size_t)snprintf(path, LIMIT_PATH_BYTES, "%s%s", home, rest) < LIMIT_PATH_BYTES ||
           fail_over_limit(error, "over the path limit of %zu bytes", LIMIT_PATH_BYTES);
}

// A doubled slash is no name for ".." to undo.
static void remove_doubled_slashes(char *path) {
    char *end = path;
    for (const char *at = path; *at; at++)
        if (*at != '/' || at[1] != '/')
            *end++ = *at;
    *end = 0;
}

bool uri_read_as_lance(Uri *uri, Error *error) {
    char path[LIMIT_PATH_BYTES], directory[LIMIT_PATH_BYTES];
    if (uri->scheme == URI_FILE) {
        snprintf(path, sizeof path, "%.*s", (int)strcspn(uri->shown, "?#"), uri->shown);
        if (!parse_file(uri, path, error))
            return false;
    } else if (uri->path[0] == '~' && (uri->path[1] == '/' || !uri->path[1])) {
        if (!start_at_home(uri->path + 1, path, error))
            return false;
        memcpy(uri->path, path, strlen(path) + 1);
    }
    if (uri->path[0] != '/') {
        // Where the working directory cannot be put in front, the path stays as it is.
        if (!getcwd(directory, sizeof directory) ||
            (size_t)snprintf(path, sizeof path, "%s/%s", directory, uri->path) >= sizeof path)
            return true;
        memcpy(uri->path, path, strlen(path) + 1);
    }
    remove_doubled_slashes(uri->path);
    remove_dot_parts(uri->path, false);
    size_t length = strlen(uri->path);
    if (length > 1 && uri->path[length - 1] == '/')
        uri->path[length - 1] = 0;
    if (length == 0)
        memcpy(uri->path, "/", 2);
    return true;
}

static const char *join_escaped(const char *base, const char *separator, const char *key,
                                Arena *arena) {
    Buffer text = {0};
    buffer_printf(&text, "%s%s", base, separator);
    for (; *key; key++) {
        if (strchr("%?#", *key))
            buffer_printf(&text, "%%%02X", (unsigned)*key);
        else
            buffer_append(&text, key, 1);
    }
    const char *joined = text.failed ? NULL : arena_copy(arena, buffer_bytes(&text));
    buffer_free(&text);
    return joined;
}

// The environment's own account is left out, so that az:// and abfss:// name the same places.
static const char *azure_location(const char *path, Arena *arena) {
    int container = (int)strcspn(path, "@/");
    if (path[container] != '@')
        return join_escaped("az://", "", path, arena);
    const char *host = path + container + 1, *usual = getenv("AZURE_STORAGE_ACCOUNT_NAME");
    Bytes account = {(const uint8_t *)host, strcspn(host, ".")};
    const char *domain = host + account.size + 1;
    domain += strcspn(domain, ".") + 1;
    bool is_usual =
        usual && bytes_equal(account, bytes_of_text(usual)) && text_starts_with(domain, "core.");
    const char *start = is_usual ? arena_printf(arena, "az://%.*s", container, path)
                                 : arena_printf(arena, "abfss://%.*s.dfs.",
                                                container + 1 + (int)account.size, path);
    return start ? join_escaped(start, "", is_usual ? domain + strcspn(domain, "/") : domain, arena)
                 : NULL;
}

const char *uri_bucket_location(const Uri *uri, Arena *arena) {
    if (uri->scheme == URI_AZURE)
        return azure_location(uri->path, arena);
    return join_escaped(uri->scheme == URI_S3 ? "s3://" : "gs://", "", uri->path, arena);
}

const char *uri_join(const char *base, const char *key, Arena *arena) {
    const char *separator = !*key || text_ends_with(base, "/") ? "" : "/";
    return uri_scheme(base) == URI_PATH ? arena_printf(arena, "%s%s%s", base, separator, key)
                                        : join_escaped(base, separator, key, arena);
}
