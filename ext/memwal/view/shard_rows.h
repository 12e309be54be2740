// Where the rows of one shard lay at one moment, above one version of the base table.
#pragma once

#include "memwal/sstable/sstable_rows.h"
#include "memwal/view/base_table.h"
#include "memwal/view/row_log.h"
#include "memwal/wal/tail.h"

// It is counted, and its files are opened when they are first needed.
typedef struct {
    size_t references;
    uint64_t generation;
    uint32_t estimated_rows;
    OpenSstable files;
    KeyFinder *finder;
    HighestKey highest;
    char directory[];
} PendingSstable;

typedef VECTOR(PendingSstable *) PendingSstables;

// Opens the one at `place`. Where requests are dear it opens those that follow in the same round,
// and `for_look_up` their indexes in one more.
MUST_USE bool pending_sstables_open(const PendingSstables *sstables, size_t place,
                                    const BaseTable *base, bool for_look_up, Error *error);

typedef struct {
    ShardId id;
    bool loaded;
    bool is_backup; // no writer has claimed it, so it may be a backup's
    uint64_t next_generation;
    PendingSstables sstables; // newest first
    LogPrefix wal;
    bool owns_wal; // a copy, with rows that the connection has committed since
    uint64_t wal_end;
    LogPrefix transaction;
} ShardRows;

void shard_rows_free(ShardRows *rows);

// What earlier statements read of a shard. A zeroed one is empty.
typedef struct {
    WalTail tail; // its rows are moved to `wal`
    RowLog *wal;
    PendingSstables sstables;
    RowLog *transaction;
    uint64_t vetted; // a hash of the newest SSTable below the mark, once none is known to be hidden
} ShardCache;

void shard_cache_free(ShardCache *cache);
uint64_t shard_cache_estimate_rows(const ShardCache *cache);
// Takes its open SSTables' memory off `*room`, and closes those that do not fit. No view may have
// them.
void shard_cache_trim(ShardCache *cache, size_t *room);

typedef struct {
    bool wal, sstables;
} ShardParts;

// Reads the shard whose id `rows` has. ERROR_ABSENT if a generation above the base table's mark is
// not listed; a newer version of the base table may have it.
MUST_USE bool shard_rows_load(ShardRows *rows, ShardCache *cache, const BaseTable *base,
                              ShardParts parts, Error *error);
