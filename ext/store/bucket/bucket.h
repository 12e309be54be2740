// Opens a bucket for one batch of requests, and remembers what the process learns about it.
#pragma once

#include "store/bucket/service.h"

// Completes a Bucket that has its service, name, prefix and interrupt, from the environment alone.
// The caller closes it whatever the outcome.
MUST_USE bool bucket_configure(Bucket *bucket, Error *error);
void bucket_close(Bucket *bucket);

// Gets the credentials that must be fetched, or others in place of those that were refused.
MUST_USE bool bucket_fetch_credentials(Bucket *bucket, Error *error);

// Keeps its facts for later batches. They may be forgotten at any time.
void bucket_remember(const Bucket *bucket);

// Whether a store can keep writers apart: it must honour put-if-absent, and keep the token by which
// a writer knows its own object after a lost reply.
// `key` is about to be created or deleted. A bucket that passes is not tested again.
MUST_USE bool bucket_check_fitness(Bucket *bucket, const char *key, Error *error);
