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

    // What sharding_read adds.
    const Field *source; // BUCKET, IDENTITY: a top-level column
    size_t column;       // its place in the schema
    size_t member;       // its place in the key, if it has one
    bool is_by_key;      // the table has a key, which alone says where a row goes
} Sharding;

// Both fail for a sharding that we do not understand, and then leave MANUAL. The first looks only
// at the spec, which is enough to know the ids of shards.
MUST_USE bool sharding_parse(const Pb__MemWalDetails *details, Sharding *sharding, Error *error);
MUST_USE bool sharding_read(const Pb__MemWalDetails *details, const Schema *schema,
                            Sharding *sharding, Error *error);
// Fails unless Lance can shard by a column of that type.
MUST_USE bool sharding_check_source(const Sharding *sharding, const Field *source, Error *error);

uint32_t sharding_hash(const Column *column, size_t slot);
uint32_t sharding_bucket(const Sharding *sharding, const Column *column, size_t slot);

ShardId sharding_unsharded_id(void);
ShardId sharding_bucket_id(uint32_t bucket);
// The shard of a value of the source column, or of any row where there is no such column. Not for
// manual sharding, nor for a NULL under identity sharding.
MUST_USE bool sharding_route(const Sharding *sharding, const Column *values, size_t slot,
                             ShardId *id, Error *error);
