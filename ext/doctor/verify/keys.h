// The steps that compare keys. They pass over what cannot be read, which other steps report.
#pragma once

#include "doctor/verify/context.h"
#include "memwal/shard/manifest.h"

// Looks for a key that several rows of the base table have.
MUST_USE bool verify_base_keys(VerifyContext *context, Error *error);

// Looks for a key that is pending or unflushed in two shards.
MUST_USE bool verify_keys(VerifyContext *context, const ShardList *shards, Error *error);
