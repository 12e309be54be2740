// Which shard a row belongs to. The ids are lancedb's, so that both writers put a key in one shard.
#pragma once

#include "columnar/column.h"
#include "mem_wal.pb-c.h"
#include "memwal/layout.h"

enum {
    MOST_BUCKETS = 1024
};

typedef enum {
    SHARDING_MANUAL,
    SHARDING_UNSHARDED,
    SHARDING_BUCKET,
    SHARDING_IDENTITY,
} ShardingKind;

typedef struct {
    ShardingKind kind;
    uint32_t spec_id;
    int32_t source_id;     // BUCKET, IDENTITY: the field whose value decides
    uint32_t bucket_count; // BUCKET
} Sharding;

// Fails for a spec that we do not understand.
MUST_USE bool sharding_parse(const Pb__MemWalDetails *details, Sharding *sharding, Error *error);
// Fails unless Lance can shard by a column of that type.
MUST_USE bool sharding_check_source(const Sharding *sharding, const Field *source, Error *error);

uint32_t sharding_hash(const Column *column, size_t slot);
uint32_t sharding_bucket(const Sharding *sharding, const Column *column, size_t slot);

ShardId sharding_unsharded_id(void);
ShardId sharding_bucket_id(uint32_t bucket);
// The slot must not be null.
MUST_USE bool sharding_identity_id(const Column *column, size_t slot, ShardId *id, Error *error);
