// The store on S3, and on services that speak its protocol.
#pragma once

#include "store/store.h"
#include "store/uri.h"

// Touches neither the network nor the AWS settings; the first request does.
MUST_USE bool s3_store_open(const Uri *uri, Store **store, Error *error);
