// Gets the OAuth token that Google's requests carry.
#pragma once

#include "store/bucket/service.h"

// The `fetch_credentials` of the service.
MUST_USE bool google_fetch_token(Bucket *bucket, Error *error);
