// What a failed exchange means, and how to say it.
#pragma once

#include "store/s3/exchange.h"
#include "store/s3/xml.h"

typedef enum {
    FAILURE_FINAL,
    FAILURE_TRANSIENT, // the same request may work in a moment
    FAILURE_ABSENT,    // the store says that there is no such key
    FAILURE_EXPIRED,   // fresh credentials may work
    FAILURE_REGION,    // the bucket is in `region`
} FailureKind;

typedef struct {
    FailureKind kind;
    char region[REGION_SIZE];
} Failure;

// Always fills `error`, in words that name the cause and hold no secret.
Failure s3_explain_failure(const Exchange *exchange, const Bucket *bucket, Error *error);
