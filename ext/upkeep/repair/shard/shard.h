// The repair of one shard. It works out the manifest that the shard should have, makes the SSTables
// for that, and publishes it. No WAL entry and no manifest is ever replaced.
#pragma once

#include "memwal/writer/rules.h"
#include "upkeep/repair/plan.h"

typedef enum {
    LOG_SOUND,
    LOG_GONE,    // stands for all the positions up to `last`
    LOG_EMPTIED, // by a vacuum
    LOG_CUT,
    LOG_MISFIT, // whole, but we cannot replay it
} LogState;

typedef struct {
    uint64_t position, last;
    LogState state;
    uint64_t rows, epoch;
    uint64_t generation; // that it names, or 0
    bool is_ours;
} LogEntry;

// Every position above `after`, up to the last that is known to have been written.
typedef struct {
    VECTOR(LogEntry) entries;
    uint64_t after, end;
} Log;

typedef enum {
    SSTABLE_SOUND,
    SSTABLE_INDEX_DAMAGED, // its rows are whole
    SSTABLE_ROWS_DAMAGED,
    SSTABLE_IN_DOUBT, // it cannot be read, but may be whole
} SstableState;

typedef enum {
    FATE_KEPT,
    FATE_REBUILT,
    FATE_GIVEN_UP,
} Fate;

// A generation that has rows which the base table lacks.
typedef struct {
    Pb__Sstable entry; // its path is empty if nothing lists it any longer
    Fate fate;
    uint64_t first, last; // the WAL entries to rebuild it from
} Pending;

struct ShardRepair {
    RepairPlan *plan;
    const CensusShard *files;
    Shard shard;
    ShardIdText id;
    uint64_t mark; // in the version that the table goes on from
    WriteRules rules;
    const char *no_sstables; // why we can make none, or NULL

    VECTOR(const Pb__ShardManifest *) history; // the manifests that were read, newest first
    size_t manifests_read;
    uint64_t last_version;   // that was ever made
    Pb__ShardManifest state; // the latest manifest, or what takes the place of lost ones
    Log log;
    VECTOR(Pending) pending;

    VECTOR(RepairStep) steps;
    const char *obstacle;         // with one, the shard is left alone
    uint64_t lowest_lost;         // generation that loses rows, or 0
    bool recovers, writes_hint;   // its manifests
    bool changes_list, renumbers; // its SSTables
    bool flushes;                 // the unflushed entries that are left
    bool compacts;
};

#define shard_text(shard, ...) plan_text((shard)->plan, __VA_ARGS__)
// The reason goes on from "In shard X, ", and is NULL if there was no memory for it.
MUST_USE bool shard_add_step(ShardRepair *shard, RepairStep step, Error *error);
// Leaves `*manifest` NULL after the oldest. It passes over those that cannot be read.
MUST_USE bool shard_history(ShardRepair *shard, size_t place, const Pb__ShardManifest **manifest,
                            Error *error);

// Does nothing if the log starts early enough already.
MUST_USE bool log_read(ShardRepair *shard, uint64_t after, Error *error);
// The place of the first entry that lies above `position`.
size_t log_above(const Log *log, uint64_t position);

typedef struct {
    uint64_t first, last, rows;
    bool has_holes;
    bool has_misfits;
    bool is_mixed; // with entries that Lance meant for another SSTable
} Run;

// `*run` has no rows if the WAL has none that are known to be the SSTable's.
MUST_USE bool run_find(ShardRepair *shard, const Pb__Sstable *entry, Run *run, Error *error);
bool run_is_whole(const Run *run, const Pb__Sstable *entry);

MUST_USE bool sstable_examine(ShardRepair *shard, const Pb__Sstable *entry, SstableState *state,
                              Error *error);

// The steps of a plan, in their order.
MUST_USE bool recovery_plan(ShardRepair *shard, Error *error);
MUST_USE bool hidden_plan(ShardRepair *shard, Error *error);
MUST_USE bool sstables_plan(ShardRepair *shard, Error *error);
MUST_USE bool log_plan(ShardRepair *shard, Error *error);

MUST_USE bool shard_mend(Repair *repair, ShardRepair *shard, Error *error);
