// From a uri to the backend that serves it.
#include "store/backends.h"
#include "store/roots.h"
#include "util/text.h"

#include <stdlib.h>
#include <unistd.h>

bool store_uri_needs_network(const char *uri) {
    return uri_is_in_bucket(uri_scheme(uri));
}

// What exists under the path as it is written wins, so that no table which opened once is hidden.
static bool open_local(Uri *uri, Store **store, Error *error) {
    bool has_two_readings = uri->path[0] == '~' || strstr(uri->path, "..") ||
                            (uri->scheme == URI_FILE && strpbrk(uri->shown, "?#"));
    return roots_check_climbs(uri->path, error) &&
           (!has_two_readings || access(uri->path, F_OK) == 0 || uri_read_as_lance(uri, error)) &&
           local_store_open(uri->path, store, error);
}

static bool open_backend(Uri *uri, Store **store, Error *error) {
    if (!uri_is_in_bucket(uri->scheme))
        return open_local(uri, store, error);
#if LANCE_SQLITE_S3
    static const Service *const services[] = {
        [URI_S3] = &S3_SERVICE, [URI_AZURE] = &AZURE_SERVICE, [URI_GCS] = &GCS_SERVICE};
    return bucket_store_open(services[uri->scheme], uri, store, error);
#else
    return fail(
        error, "this build has no S3 support, nor any for Azure or Google (it was made with S3=0)");
#endif
}

bool store_open(const char *text, Interrupt interrupt, Store **store, Error *error) {
    *store = NULL;
    Uri uri;
    if (!uri_parse(text, &uri, error))
        return false;
    if (!open_backend(&uri, store, error))
        return fail_within(error, "%s", uri.shown);
    (*store)->interrupt = interrupt;
    (*store)->uri = strdup(uri.shown);
    if ((*store)->uri)
        return true;
    store_close(*store);
    *store = NULL;
    return fail_no_memory(error);
}
