// The sharding value that a shard stands for. Lance's writers seldom record it, so it is mostly
// found by matching the shard's id against the ids that lancedb derives from values.
#pragma once

#include "columnar/key_set.h"
#include "memwal/shard/sharding.h"
#include "memwal/wal/summary.h"
#include "table/manifest.h"

typedef enum {
    SHARD_VALUE_UNKNOWN,
    SHARD_VALUE_SIGNED,
    SHARD_VALUE_UNSIGNED,
    SHARD_VALUE_TEXT,
} ShardValueKind;

typedef struct {
    ShardValueKind kind;
    uint64_t integer;    // sign-extended when SIGNED
    Bytes text;          // valid until the next call
    bool contradicts_id; // a row has a value from which lancedb would derive another id
} ShardValue;

typedef struct {
    const Pb__MemWalDetails *details;
    Sharding sharding; // MANUAL also for a spec that we do not understand
    KeySet derived;    // the ids of the buckets in their order, or that of the one shard
    Schema source;     // the identity column alone; no fields if there is none that we can read
    Arena memory;
    Buffer text;
} ShardValues;

// `values` starts zeroed and lives no longer than the table's manifest.
MUST_USE bool shard_values_init(ShardValues *values, Manifest *table,
                                const Pb__MemWalDetails *details, Error *error);
void shard_values_free(ShardValues *values);

// From the manifest, or else the id, which for an identity shard tells nothing.
ShardValue shard_value_of(const ShardValues *values, const ShardManifest *manifest);

// An identity shard's id is a hash, so its value has to be read from one of its rows.
static inline bool shard_values_are_in_rows(const ShardValues *values) {
    return values->source.field_count != 0;
}

// It leaves `value` as it is where the entry does not tell.
MUST_USE bool shard_value_from_entry(ShardValues *values, Bytes entry, ShardId shard,
                                     ShardValue *value, Error *error);
MUST_USE bool shard_value_from_wal(ShardValues *values, const WalListing *wal, ShardValue *value,
                                   Error *error);
