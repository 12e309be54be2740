#include "store/uri.h"

#include "store/store.h"
#include "util/text.h"

#include <strings.h>

static bool has_prefix(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

UriScheme uri_scheme(const char *text) {
    if (has_prefix(text, "file:/"))
        return URI_FILE;
    if (has_prefix(text, "s3://"))
        return URI_S3;
    size_t length = strcspn(text, ":/");
    return length > 0 && has_prefix(text + length, "://") ? URI_OTHER : URI_PATH;
}

static bool refuse_scheme(const char *text, Error *error) {
    static const char google[] = "; Google Cloud Storage can be read as s3:// with HMAC keys and "
                                 "AWS_ENDPOINT_URL=https://storage.googleapis.com";
    static const char compatible[] = "; this service can be reached as s3:// with "
                                     "AWS_ENDPOINT_URL set to its S3-compatible endpoint";
    static const char azure[] = "; Azure Blob Storage has no S3-compatible endpoint";
    static const struct {
        const char *prefix, *advice;
    } known[] = {{"gs:", google},      {"gcs:", google},     {"az:", azure},
                 {"abfs", azure},      {"wasb", azure},      {"r2:", compatible},
                 {"oss:", compatible}, {"cos:", compatible}, {"tos:", compatible}};
    const char *advice = "";
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (has_prefix(text, known[i].prefix))
            advice = known[i].advice;
    return fail(error, "the scheme %.*s:// is not supported; use a path, file:// or s3://%s",
                (int)strcspn(text, ":"), text, advice);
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

static bool parse_file(Uri *uri, Error *error) {
    const char *path = uri->shown + strlen("file:");
    if (has_prefix(path, "//localhost/"))
        path += strlen("//localhost");
    else if (has_prefix(path, "///"))
        path += 2;
    else if (has_prefix(path, "//"))
        return fail(error, "%s: a file uri names no host; write file:///absolute/path", uri->shown);
    return decode_path(uri, *path ? path : "/", error);
}

// Lance decodes the prefix once too. What it would drop or resolve, we refuse.
static bool parse_s3(Uri *uri, Error *error) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";
    const char *path = uri->shown + strlen("s3://");
    // These two do not show the uri, which may be someone's attempt to pass a secret.
    if (strpbrk(path, "?#"))
        return fail(error, "an s3:// uri takes no options; write ? in a key as %%3F, # as %%23");
    size_t bucket = strspn(path, allowed);
    if (bucket == 0 || path[0] == '.' || (path[bucket] && path[bucket] != '/'))
        return fail(error, "an s3:// uri must start with a bucket name of letters, digits, dots "
                           "and hyphens; credentials come from the environment");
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
        return fail(error, "the uri is over the path limit of %zu bytes", LIMIT_PATH_BYTES);
    uri->scheme = uri_scheme(text);
    if (uri->scheme == URI_OTHER)
        return refuse_scheme(text, error);
    size_t shortest = uri->scheme == URI_S3 ? strlen("s3://") : 1;
    while (length > shortest && text[length - 1] == '/')
        length--;
    memcpy(uri->shown, text, length);
    uri->shown[length] = 0;
    if (uri->scheme != URI_PATH)
        return uri->scheme == URI_S3 ? parse_s3(uri, error) : parse_file(uri, error);
    memcpy(uri->path, uri->shown, length + 1);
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

const char *uri_s3_location(const Uri *uri, Arena *arena) {
    return join_escaped("s3://", "", uri->path, arena);
}

const char *uri_join(const char *base, const char *key, Arena *arena) {
    const char *separator = !*key || text_ends_with(base, "/") ? "" : "/";
    return uri_scheme(base) == URI_PATH ? arena_printf(arena, "%s%s%s", base, separator, key)
                                        : join_escaped(base, separator, key, arena);
}
