// Proves to Azure who we are: by a signature, a SAS, or a token from Microsoft Entra.
#pragma once

#include "store/bucket/service.h"

// The `fetch_credentials` of the service.
MUST_USE bool azure_fetch_token(Bucket *bucket, Error *error);

// The `sign` of the service. The query of the URL must be sorted.
MUST_USE bool azure_authorize(const Bucket *bucket, Exchange *exchange, Error *error);
