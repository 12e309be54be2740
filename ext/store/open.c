// From a uri to the backend that serves it.
#include "store/local.h"
#include "store/uri.h"

#include <stdlib.h>

bool store_uri_is_remote(const char *uri) {
    return uri_scheme(uri) == URI_S3;
}

static bool open_backend(const Uri *uri, Store **store, Error *error) {
    if (uri->scheme == URI_S3)
        return fail(error, "this build has no S3 support");
    return local_store_open(uri->path, store, error);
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
