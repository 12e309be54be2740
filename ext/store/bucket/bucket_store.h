// The store on any object storage service.
#pragma once

#include "store/store.h"
#include "store/uri.h"

typedef struct Service Service;

// Touches neither the network nor any credentials; the first request does.
MUST_USE bool bucket_store_open(const Service *service, const Uri *uri, Store **store,
                                Error *error);
