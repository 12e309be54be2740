// Whether a store can keep writers apart: it must honour If-None-Match, and keep the token by which
// a writer knows its own object after a lost reply.
#pragma once

#include "store/s3/bucket.h"
#include "store/store.h"

// `key` is about to be created. A bucket that passes is not tested again.
MUST_USE bool s3_check_fitness(Bucket *bucket, const Store *store, const char *key, Error *error);
