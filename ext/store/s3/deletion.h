// Deletes up to a thousand objects with each request.
#pragma once

#include "store/bucket/service.h"

// The `delete_many` of the service.
MUST_USE bool s3_delete_many(Bucket *bucket, const char *const *keys, size_t count, bool *gone,
                             Error *error);
