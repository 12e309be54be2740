// lance_garbage: what lance_vacuum would delete, and why it would keep the rest.
#include "sqlite/options.h"
#include "sqlite/tables/doctor/tables.h"
#include "upkeep/vacuum/planner.h"

enum {
    PATH,
    KIND,
    SHARD_ID,
    SIZE_BYTES,
    COLLECTABLE,
    REASON,
    FILE_COUNT,
    MODIFIED_AT
};

static const ScanColumn columns[] = {
    [PATH] = {"path", "TEXT"},
    [KIND] = {"kind", "TEXT"},
    [SHARD_ID] = {"shard_id", "TEXT"},
    [SIZE_BYTES] = {"size_bytes", "INTEGER"},
    [COLLECTABLE] = {"collectable", "INTEGER"},
    [REASON] = {"reason", "TEXT"},
    [FILE_COUNT] = {"file_count", "INTEGER"},
    [MODIFIED_AT] = {"modified_at", "TEXT"},
};

static const char *const kind_names[] = {
    [GARBAGE_SSTABLE] = "sstable",
    [GARBAGE_WAL] = "wal",
    [GARBAGE_SHARD_MANIFEST] = "shard_manifest",
    [GARBAGE_LEFTOVER] = "leftover",
};

typedef struct {
    const Scan *scan;
    Planner *planner;
    const ShardPlan *plan;
    size_t kind;
    size_t rows_of_kind; // given so far, the current one included
} State;

static bool read_age(const char *argument, uint64_t *seconds, Error *error) {
    static const Option older_than = {"older_than", OPTION_AGE, VACUUM_DEFAULT_AGE};
    OptionValue age;
    bool ok = option_read(&older_than, argument, &age, error);
    *seconds = age.number;
    return ok;
}

static bool check_age(const char *argument, Error *error) {
    return read_age(argument, &(uint64_t){0}, error);
}

static bool start(void *opaque, const Scan *scan, Error *error) {
    State *state = opaque;
    Snapshot *snapshot = NULL;
    PlannerOptions options = {.is_dry_run = true,
                              .inventory_only =
                                  !scan_uses(scan, COLLECTABLE) && !scan_uses(scan, REASON)};
    state->scan = scan;
    bool ok = read_age(scan->argument, &options.older_than, error) &&
              snapshot_open(scan->store, NULL, TABLE_READ, &snapshot, error) &&
              planner_open(snapshot, options, &state->planner, error);
    snapshot_release(snapshot);
    return ok;
}

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    for (;;) {
        for (; state->plan && state->kind < GARBAGE_KIND_COUNT; state->kind++) {
            *found = state->rows_of_kind++ < state->plan->garbage[state->kind].count;
            if (*found)
                return true;
            state->rows_of_kind = 0;
        }
        state->kind = 0;
        if (planner_next(state->planner, &state->plan, error)) {
            if (!state->plan)
                return true;
        } else if (!scan_skips(state->scan, error)) {
            return false;
        }
    }
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    const State *state = opaque;
    const Garbage *garbage = &state->plan->garbage[state->kind].items[state->rows_of_kind - 1];
    (void)error;
    switch (index) {
    case PATH:
        return cell_text(cell, garbage->key);
    case KIND:
        return cell_text(cell, kind_names[state->kind]);
    case SHARD_ID:
        return cell_text(cell, shard_id_format(state->plan->latest.shard.id).text);
    case SIZE_BYTES:
        return cell_unsigned(cell, garbage->info.size);
    case COLLECTABLE:
        return cell_integer(cell, !garbage->reason);
    case REASON:
        return cell_text(cell, garbage->reason);
    case FILE_COUNT:
        return cell_unsigned(cell, garbage->file_count);
    default:
        return !garbage->file_count || cell_instant(cell, garbage->info.modified);
    }
}

static void stop(void *opaque) {
    State *state = opaque;
    planner_close(state->planner);
}

const ScanTable garbage_table = {
    .name = "lance_garbage",
    SCAN_COLUMNS(columns),
    .argument = "older_than",
    .check_argument = check_age,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .stop = stop,
};
