// All the upkeep that a table needs, from one planner. Advice is the plan of each step on the table
// as it is. Maintenance takes the steps in turn, and plans each on what the one before has left.
#pragma once

#include "upkeep/cleanup/cleanup.h"
#include "upkeep/compact/compact.h"
#include "upkeep/index/index.h"
#include "upkeep/optimize/optimize.h"
#include "upkeep/phrase.h"
#include "upkeep/vacuum/vacuum.h"

// In the order to do them.
typedef enum {
    ACTION_REPAIR, // only ever advised, since it may give up rows
    ACTION_FLUSH,
    ACTION_COMPACT,
    ACTION_OPTIMIZE,
    ACTION_INDEX,
    ACTION_VACUUM,
    ACTION_CLEANUP,
    ACTION_COUNT
} Action;

const char *action_name(Action action);

typedef struct {
    bool applies;
    uint64_t value;
} Figure;

// One thing that is worth doing.
typedef struct {
    Action action;
    const char *reason; // a sentence with the figures
    bool is_ours;       // otherwise we cannot do it, and the reason says why
    Figure freed_bytes, waiting_bytes, lost_rows;
    bool gives_up;              // of ACTION_REPAIR: it needs the user's consent
    const char *column, *index; // of ACTION_INDEX
} Advice;

typedef struct {
    uint64_t older_than; // in seconds, for the vacuum and the cleanup
    uint64_t max_bytes;
    bool no_catalog;
    bool show_values; // an error may quote a key
    Clones *clones;   // as in CleanupOptions
} UpkeepOptions;

// Set the first two members and zero the rest. It stays in place, and the caller frees it whatever
// the outcome.
typedef struct {
    Store *store;
    UpkeepOptions options;

    VECTOR(Advice) advice; // by action; after maintenance, the plans that it went by

    // What maintenance did.
    uint64_t flushed_sstables;
    CompactResult compacted;
    OptimizeResult optimized;
    IndexResult indexed;
    VacuumTotals vacuumed;
    CleanupPlan cleanup;
    CleanupTotals cleaned;

    Snapshot *latest; // NULL once a step has made a newer version
    bool is_dry_run;
    Arena memory;
} Upkeep;

// Only reads. A step that cannot be planned gives a piece of advice with the error for its reason.
MUST_USE bool upkeep_advise(Upkeep *upkeep, Error *error);
// A step that fails does not keep the others from their turn, since a full disk needs the last two.
// The error is that of the first.
MUST_USE bool upkeep_maintain(Upkeep *upkeep, Error *error);
void upkeep_free(Upkeep *upkeep);

// ---- Inside this folder

// A plan adds advice on `upkeep->latest`. The run follows if any of that is ours.
typedef struct {
    const char *name;
    bool (*plan)(Upkeep *upkeep, Error *error);
    bool (*run)(Upkeep *upkeep, Error *error);
} UpkeepStep;

extern const UpkeepStep repair_step, flush_step, compact_step, optimize_step, index_step,
    vacuum_step, cleanup_step;

// Its reason is NULL if there was no memory for it. With an `obstacle`, it is not ours.
MUST_USE bool upkeep_add(Upkeep *upkeep, Advice advice, const char *obstacle, Error *error);
#define upkeep_text(upkeep, ...) arena_printf(&(upkeep)->memory, __VA_ARGS__)
// Sets `*obstacle` to why we can make no version of the table, or with `commits` false why we can
// write nothing at all, or to NULL.
MUST_USE bool upkeep_find_obstacle(Upkeep *upkeep, bool commits, const char **obstacle,
                                   Error *error);
