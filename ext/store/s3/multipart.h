// Uploads a large object to S3 in parts.
#pragma once

#include "store/bucket/service.h"

// The `upload_in_parts` of the service. An upload that fails is aborted, so that no parts are left.
MUST_USE bool s3_upload_in_parts(Bucket *bucket, const char *key, const Rope *content,
                                 Error *error);
