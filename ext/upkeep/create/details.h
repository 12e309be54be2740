// The details of a new MemWAL index, as Lance itself would write them.
#pragma once

#include "columnar/schema.h"
#include "mem_wal.pb-c.h"
#include "table.pb-c.h"

// Neither gives one shard, a column alone a shard for each of its values, and a count that many
// buckets. The column of the buckets may be left out where the key has just one.
typedef struct {
    const char *column; // or NULL
    uint64_t buckets;   // or 0
} ShardingChoice;

// They name no directory id, which Lance 13 would ignore and then erase. They maintain all indexes,
// since lancedb rejects a search by one that is not maintained. Refuses a key or a sharding that
// Lance could not write to. NULL with the error set.
MUST_USE Pb__MemWalDetails *mem_wal_details_create(const Schema *schema, ShardingChoice choice,
                                                   Arena *arena, Error *error);

// Whether the index may be named among the maintained ones. Naming any other would stop every
// writer of Lance 13 from opening.
bool mem_wal_can_name_index(const Schema *schema, const Pb__Index *index);
