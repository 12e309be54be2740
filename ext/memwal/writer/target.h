// What the latest version of a base table tells a shard writer.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "memwal/mem_wal_index.h"
#include "memwal/shard/sharding.h"
#include "memwal/wal/schema.h"
#include "memwal/writer/watch.h"

typedef struct {
    Manifest manifest;
    Watch watch;
    WalSchema *schema;
    MemWalIndex index;

    // Set by target_check_writable.
    Sharding sharding;
    size_t sharding_column; // BUCKET, IDENTITY
    DataFileVersion data_file_version;
    uint64_t max_rows;
    uint64_t max_bytes;
    uint64_t max_batches;
} Target;

// Enough to read the WAL. The caller frees the target whatever the outcome.
MUST_USE bool target_load(Store *store, Target *target, Error *error);
void target_free(Target *target);

// Refuses a table where Lance could not use our rows, or would silently miss them.
MUST_USE bool target_check_writable(Store *store, Target *target, Error *error);
// Refuses a schema other than the one that a SQL table was declared with.
MUST_USE bool target_check_schema(const Store *store, const Target *target,
                                  const WalSchema *declared, Error *error);

// Whether every row would go to the same shard in both.
bool target_has_same_shards(const Target *target, const Target *other);
