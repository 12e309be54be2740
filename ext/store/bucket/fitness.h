// Whether a store can keep writers apart: it must honour put-if-absent, and keep the token by which
// a writer knows its own object after a lost reply.
#pragma once

#include "store/bucket/service.h"

// `key` is about to be created or deleted. A bucket that passes is not tested again.
MUST_USE bool bucket_check_fitness(Bucket *bucket, const char *key, Error *error);
