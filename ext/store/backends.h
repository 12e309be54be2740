// The stores that store_open chooses among.
#pragma once

#include "store/store.h"
#include "store/uri.h"

// The store on a local file system.
MUST_USE bool local_store_open(const char *path, Store **store, Error *error);

// The store on any object storage service.
typedef struct Service Service;
extern const Service S3_SERVICE, AZURE_SERVICE, GCS_SERVICE;

// Touches neither the network nor any credentials; the first request does.
MUST_USE bool bucket_store_open(const Service *service, const Uri *uri, Store **store,
                                Error *error);
