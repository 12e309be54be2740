// Runs passes until the backlog is drained, and starts over where another writer came first.
#include "upkeep/compact/compact.h"

#include "memwal/sstable/receipt.h"
#include "table/commit/commit.h"
#include "upkeep/compact/overlap.h"
#include "upkeep/compact/update.h"

#include <inttypes.h>

enum {
    MOST_FRESH_STARTS = 8
};

typedef struct {
    const CompactRequest *request;
    CompactResult *result;
    Crew crew;
    Backlog backlog;
    Pass pass;
    CompactResult unconfirmed; // of a pass whose commit later versions have yet to show
    unsigned lost_races, fresh_starts;
    bool is_drained;
} Compaction;

// A shard's first SSTable is the one that a clone's mark would hide, and the last of a pass dates
// all before it.
static void leave_receipts(const Pass *pass) {
    const SstableList *taken = &pass->plan.taken;
    VECTOR(const char *) directories = {0};
    for (size_t i = 0; i < taken->count; i++) {
        const ListedSstable *sstable = taken->items[i];
        bool is_last = i + 1 == taken->count || taken->items[i + 1]->shard != sstable->shard;
        if ((is_last || sstable->generation == 1) &&
            !VECTOR_APPEND(&directories, sstable->directory))
            break;
    }
    receipts_write(pass->origin->store, directories.items, directories.count);
    VECTOR_FREE(&directories);
}

static void count_pass(Compaction *compaction, CompactResult done) {
    leave_receipts(&compaction->pass);
    CompactResult *result = compaction->result;
    result->version = done.version;
    result->passes++;
    result->sstables += done.sstables;
    result->rows_written += done.rows_written;
    result->rows_removed += done.rows_removed;
    compaction->lost_races = compaction->fresh_starts = 0;
    compaction->is_drained = compaction->pass.plan.is_last;
    pass_free(&compaction->pass);
}

static bool has_marks(const MemWalIndex *index, const PassPlan *plan) {
    for (size_t i = 0; i < plan->marks.count; i++)
        if (mark_of(index, plan->marks.items[i].shard) < plan->marks.items[i].to)
            return false;
    return true;
}

static bool confirm_pass(Compaction *compaction, const MemWalIndex *index, Error *error) {
    CompactResult done = compaction->unconfirmed;
    compaction->unconfirmed = (CompactResult){0};
    if (!done.passes)
        return true;
    if (has_marks(index, &compaction->pass.plan)) {
        count_pass(compaction, done);
        return true;
    }
    // An old version now names the files of the pass, so a cleanup would take them at once.
    pass_free(&compaction->pass);
    return fail_as(error, ERROR_TAKEN, "another writer came first");
}

static bool start_pass(Compaction *compaction, Snapshot *latest, const MemWalIndex *index,
                       Error *error) {
    const CompactRequest *request = compaction->request;
    Backlog *backlog = &compaction->backlog;
    Pass *pass = &compaction->pass;
    pass_free(pass);
    pass->origin = snapshot_retain(latest);
    bool is_listed =
        backlog->is_loaded && strcmp(backlog->directory.name, index->directory.name) == 0;
    if ((!is_listed && !backlog_load(backlog, latest, index, request, error)) ||
        !pass_plan(&pass->plan, backlog, latest, index, request, error))
        return false;
    compaction->is_drained = pass->plan.marks.count == 0;
    pass->winners.expects_disjoint = backlog->keys_are_disjoint;
    return compaction->is_drained ||
           (pass_check_schema(pass, error) &&
            (backlog->keys_are_disjoint || overlap_check(&compaction->crew, &latest->schema,
                                                         backlog, &pass->plan, request, error)) &&
            pass_run(pass, &compaction->crew, request->max_bytes, error));
}

static bool commit_pass(Compaction *compaction, Snapshot *latest, Error *error) {
    CompactResult done;
    bool is_latest;
    if (!update_commit(&compaction->pass, latest, &done, &is_latest, error))
        return false;
    if (is_latest)
        count_pass(compaction, done);
    else
        compaction->unconfirmed = done;
    return true;
}

// After a lost race, the files of the pass serve again if they still hold and are still there.
static bool run_pass(Compaction *compaction, Snapshot *latest, const MemWalIndex *index,
                     Error *error) {
    if (!pass_holds_for(&compaction->pass, latest, index))
        return start_pass(compaction, latest, index, error);
    return pass_run_again(&compaction->pass, &compaction->crew, latest, error) ||
           (error->kind == ERROR_ABSENT && start_pass(compaction, latest, index, error));
}

// Takes every input from the one version.
static bool step(Compaction *compaction, Snapshot *latest, Error *error) {
    MemWalIndex index;
    if (!compaction->result->passes)
        compaction->result->version = snapshot_version(latest);
    if (!mem_wal_require(latest, &index, error) || !confirm_pass(compaction, &index, error))
        return false;
    return compaction->is_drained ||
           (commit_check(&latest->manifest, compaction->request->no_catalog, error) &&
            run_pass(compaction, latest, &index, error) &&
            (compaction->is_drained || commit_pass(compaction, latest, error)));
}

static bool is_outdated(const Snapshot *snapshot) {
    VersionList versions = {0};
    Error ignored;
    bool outdated = versions_require(snapshot->store, NULL, true, &versions, &ignored) &&
                    versions.items[versions.count - 1].number != snapshot_version(snapshot);
    versions_free(&versions);
    return outdated;
}

// True if the step that failed with `error` is worth another try.
static bool recover(Compaction *compaction, const Snapshot *latest, Error *error) {
    if (error->kind == ERROR_TAKEN)
        return commit_wait_to_retry(latest->store, &compaction->lost_races, error);
    // Rows were put into shards against the sharding, so the keys have to be checked after all.
    bool misrouted = compaction->pass.winners.met_overlap;
    // A vacuum or a cleanup may take what only a version that is no longer the latest needs.
    bool overtaken = error->kind == ERROR_ABSENT &&
                     compaction->fresh_starts++ < MOST_FRESH_STARTS && is_outdated(latest);
    pass_free(&compaction->pass);
    compaction->backlog.keys_are_disjoint &= !misrouted;
    if (overtaken)
        backlog_free(&compaction->backlog);
    return misrouted || overtaken;
}

bool compact(Store *store, const CompactRequest *request, CompactResult *result, Error *error) {
    Compaction compaction = {request, result};
    *result = (CompactResult){0};
    bool ok = crew_start(&compaction.crew, store, error);
    while (ok && !compaction.is_drained) {
        Snapshot *latest = NULL;
        ok = interrupt_check(store->interrupt, error) &&
             snapshot_open(store, NULL, TABLE_WRITE, &latest, error) &&
             (step(&compaction, latest, error) || recover(&compaction, latest, error));
        snapshot_release(latest);
    }
    if (!ok && result->passes)
        fail_within(error,
                    "%" PRIu64 " SSTables were compacted, up to version %" PRIu64 ", but then",
                    result->sstables, result->version);
    pass_free(&compaction.pass);
    backlog_free(&compaction.backlog);
    crew_free(&compaction.crew);
    return ok;
}
