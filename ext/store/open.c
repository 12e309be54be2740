// From a uri to the backend that serves it.
#include "store/local/local.h"
#include "store/roots.h"
#include "store/s3/s3.h"
#include "store/uri.h"

#include <stdlib.h>

bool store_uri_needs_network(const char *uri) {
    return uri_scheme(uri) == URI_S3;
}

static bool open_backend(const Uri *uri, Store **store, Error *error) {
    if (uri->scheme != URI_S3)
        return roots_check_climbs(uri->path, error) && local_store_open(uri->path, store, error);
#if LANCE_SQLITE_S3
    return s3_store_open(uri, store, error);
#else
    return fail(error, "this build has no S3 support (it was made with S3=0)");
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
