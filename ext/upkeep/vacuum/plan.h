// What a vacuum would do to one shard. lance_garbage shows a plan, and lance_vacuum carries it out.
#pragma once

#include "memwal/shard/manifest.h"
#include "memwal/sstable/receipt.h"
#include "upkeep/vacuum/grace.h"
#include "util/vector.h"

typedef enum {
    GARBAGE_SSTABLE, // compacted, or no longer listed
    GARBAGE_WAL,     // flushed
    GARBAGE_SHARD_MANIFEST,
    GARBAGE_LEFTOVER, // a temporary file, or the directory of a flush that was never published
    GARBAGE_KIND_COUNT
} GarbageKind;

typedef struct {
    const char *key;
    StoreInfo info;  // of a directory: the sum of its files' sizes, and the newest of their times
    uint64_t number; // its generation, position or version; 0 for a temporary file
    const char *reason; // why it stays; NULL if it is collectable
    bool is_directory;
    size_t file_count;
    const char **files; // the keys of the files in a collectable directory

    // A WAL entry whose place must stay taken, for this reason, but whose rows need not stay. Where
    // nothing else keeps it, a fence of its epoch replaces it.
    const char *holds_a_place;
    uint64_t epoch;
    uint64_t freed_by_emptying; // 0 unless that is planned
} Garbage;

typedef VECTOR(Garbage) GarbageList;

typedef struct {
    Store *store;
    Grace grace;
    ShardManifest latest;
    uint64_t mark;       // the last compacted generation, or 0
    bool hint_is_behind; // or missing
    // Beside the latest version of the base table, a tagged or recent one counts.
    bool needs_other_versions;

    GarbageList garbage[GARBAGE_KIND_COUNT]; // each by rising number
    size_t entries_to_trim;                  // the first so many of the latest manifest
    // The pending SSTables that were read through, and so stand in for collectable WAL entries.
    VECTOR(const char *) sstables_read;
    ReceiptList receipts;    // to write
    const char *passed_over; // why the whole shard is left alone, or NULL
    Arena memory;
} ShardPlan;

void shard_plan_free(ShardPlan *plan);

// Adds the file or directory of that name in `directory`, as collectable. NULL with the error set.
MUST_USE Garbage *shard_plan_add(ShardPlan *plan, GarbageKind kind, const char *directory,
                                 const StoreEntry *entry, uint64_t number, Error *error);
// Keeps everything. The first reason stands, and a NULL one means that memory ran out.
MUST_USE bool shard_plan_pass_over(ShardPlan *plan, const char *reason, Error *error);
// True if a vacuum would trim, delete or empty anything.
bool shard_plan_has_work(const ShardPlan *plan);

// Gives a reason to what has none yet.
static inline void garbage_keep(Garbage *garbage, const char *reason) {
    if (!garbage->reason)
        garbage->reason = reason;
}
