// Decodes all that the latest version of main and its shards need, a fragment or a few shards
// at a time, and gives each problem as soon as that step is done.
#pragma once

#include "doctor/verify/steps.h"
#include "table/rows/fragments_ahead.h"

// A zeroed one has no problems.
typedef struct {
    VerifyContext context;
    enum {
        VERIFY_DONE,
        VERIFY_FRAGMENTS,
        VERIFY_INDEXES,
        VERIFY_SHARDS
    } stage;
    size_t given; // of the current step's problems

    FragmentPosition position;
    FragmentsAhead ahead;
    size_t next_index;
    ShardList shards;
    size_t next_shard;
    Arena memory; // of the fragment at hand
} Verification;

// `verification` starts zeroed and stays in place, and the caller frees it whatever the outcome.
// Without a store, `open_error` is its one problem.
MUST_USE bool verification_start(Verification *verification, Store *store, const Error *open_error,
                                 bool shows_values, Error *error);
// `*problem` is NULL at the end, and otherwise lasts until the next call.
MUST_USE bool verification_next(Verification *verification, const Problem **problem, Error *error);
void verification_free(Verification *verification);
