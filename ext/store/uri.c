#include "store/uri.h"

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

static bool decode_file_path(Uri *uri, Error *error) {
    const char *path = uri->shown + strlen("file:");
    if (has_prefix(path, "//localhost/"))
        path += strlen("//localhost");
    else if (has_prefix(path, "///"))
        path += 2;
    else if (has_prefix(path, "//"))
        return fail(error, "%s: a file uri names no host; write file:///absolute/path", uri->shown);
    Buffer decoded = {0};
    text_percent_decode(bytes_of_text(*path ? path : "/"), &decoded);
    const char *text = buffer_text(&decoded);
    bool ok = text || fail_no_memory(error);
    if (ok && strlen(text) != decoded.size)
        ok = fail(error, "%s: a path cannot hold %%00", uri->shown);
    if (ok)
        memcpy(uri->path, text, decoded.size + 1);
    buffer_free(&decoded);
    return ok;
}

bool uri_parse(const char *text, Uri *uri, Error *error) {
    size_t length = strlen(text);
    if (length == 0)
        return fail(error, "the uri is empty");
    if (length >= LIMIT_PATH_BYTES)
        return fail(error, "the uri is over the path limit of %zu bytes", LIMIT_PATH_BYTES);
    uri->scheme = uri_scheme(text);
    if (uri->scheme == URI_OTHER)
        return fail(error, "the scheme %.*s:// is not supported; use a path, file:// or s3://",
                    (int)strcspn(text, ":"), text);
    size_t skipped = uri->scheme == URI_S3 ? strlen("s3://") : 0;
    while (length > size_max(skipped, 1) && text[length - 1] == '/')
        length--;
    memcpy(uri->shown, text, length);
    uri->shown[length] = 0;
    if (uri->scheme == URI_FILE)
        return decode_file_path(uri, error);
    memcpy(uri->path, uri->shown + skipped, length - skipped + 1);
    return true;
}
