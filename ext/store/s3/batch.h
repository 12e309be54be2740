// Runs requests side by side, with retries.
#pragma once

#include "store/s3/bucket.h"
#include "store/store.h"

// True for a request that has no outcome yet and needs the network.
static inline bool s3_request_is_open(const StoreRequest *request) {
    return request->error.kind == ERROR_NONE && request->operation != STORE_SYNC &&
           request->operation != STORE_DELETE_DIRECTORY;
}

// Gives each open request its outcome. `probing` is that of a Job.
void s3_run_batch(Bucket *bucket, const Store *store, StoreRequest *requests, size_t count,
                  bool probing);

// Gives each open request this error.
void s3_fail_batch(const Store *store, StoreRequest *requests, size_t count, const Error *error);
