// Commits passes until the backlog is drained.
#include "upkeep/compact/compact.h"

#include "memwal/sstable/receipt.h"
#include "upkeep/compact/pass.h"

#include <inttypes.h>

typedef struct {
    const CompactRequest *request;
    Crew crew;
    Backlog backlog;
    Pass pass;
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

static bool start_pass(Compaction *compaction, Snapshot *base, Error *error) {
    const CompactRequest *request = compaction->request;
    Backlog *backlog = &compaction->backlog;
    Pass *pass = &compaction->pass;
    MemWalIndex index;
    new_files_remove(&pass->files, base->store);
    pass_free(pass);
    pass->origin = snapshot_retain(base);
    if (!mem_wal_require(base, &index, error))
        return false;
    bool is_listed =
        backlog->is_loaded && strcmp(backlog->directory.name, index.directory.name) == 0;
    if ((!is_listed && !backlog_load(backlog, base, &index, request, error)) ||
        !pass_plan(&pass->plan, backlog, base, &index, request, error))
        return false;
    pass->winners.expects_disjoint = backlog->keys_are_disjoint;
    return !pass->plan.marks.count ||
           (pass_check_schema(pass, error) &&
            (backlog->keys_are_disjoint || overlap_check(&compaction->crew, &base->schema, backlog,
                                                         &pass->plan, request, error)) &&
            pass_run(pass, &compaction->crew, request->max_bytes, error));
}

static bool prepare(void *context, Snapshot *base, Error *error) {
    Compaction *compaction = context;
    if (start_pass(compaction, base, error))
        return true;
    // Rows were put into shards against the sharding, so the keys have to be checked after all.
    if (compaction->pass.winners.met_overlap) {
        compaction->backlog.keys_are_disjoint = false;
        return prepare(compaction, base, error);
    }
    compaction->backlog.is_loaded = false; // a vacuum may have taken what it lists
    return false;
}

// The data files depend only on the SSTables and the schema. The rows to remove are found again.
static bool holds(void *context, Snapshot *latest, bool *holds, Error *error) {
    Compaction *compaction = context;
    const PassPlan *plan = &compaction->pass.plan;
    MemWalIndex index;
    if (!mem_wal_require(latest, &index, error))
        return false;
    *holds = strcmp(compaction->backlog.directory.name, index.directory.name) == 0;
    for (size_t i = 0; i < plan->marks.count; i++)
        *holds &= plan->marks.items[i].from == mark_of(&index, plan->marks.items[i].shard);
    return !*holds || pass_scan_base(&compaction->pass, &compaction->crew, latest, error);
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Pass *pass = &((Compaction *)context)->pass;
    return !pass->plan.marks.count || pass_apply(pass, next, error);
}

static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    const PassPlan *plan = &((Compaction *)context)->pass.plan;
    MemWalIndex index;
    *found = mem_wal_index_read(&later->manifest, &index, error);
    if (!*found)
        return false;
    for (size_t i = 0; i < plan->marks.count; i++)
        *found &= mark_of(&index, plan->marks.items[i].shard) >= plan->marks.items[i].to;
    return true;
}

// A table without MemWAL is told from others before anything refuses a commit to it.
static bool commit_pass(Compaction *compaction, Committed *committed, Error *error) {
    Store *store = compaction->crew.table;
    Operation operation = {compaction,
                           prepare,
                           holds,
                           apply,
                           is_in,
                           &compaction->pass.files,
                           .no_catalog = compaction->request->no_catalog};
    MemWalIndex index;
    if (!snapshot_open(store, NULL, TABLE_WRITE, &operation.base, error))
        return false;
    *committed = (Committed){snapshot_version(operation.base)};
    bool ok = mem_wal_require(operation.base, &index, error) &&
              commit(store, &operation, committed, error);
    snapshot_release(operation.base);
    return ok;
}

static bool drain(Compaction *compaction, CompactResult *result, Error *error) {
    const Pass *pass = &compaction->pass;
    do {
        Committed committed = {0};
        bool ok = commit_pass(compaction, &committed, error);
        if (committed.is_new || !result->passes)
            result->version = committed.version;
        if (!committed.is_new)
            return ok;
        leave_receipts(pass);
        result->passes++;
        result->sstables += pass->plan.taken.count;
        result->rows_written += pass->rows_written;
        result->rows_removed += pass->rows_removed;
    } while (!pass->plan.is_last);
    return true;
}

bool compact(Store *store, const CompactRequest *request, CompactResult *result, Error *error) {
    Compaction compaction = {request};
    *result = (CompactResult){0};
    bool ok = crew_start(&compaction.crew, store, error) && drain(&compaction, result, error);
    if (!ok && result->passes)
        fail_within(error,
                    "%" PRIu64 " SSTables were compacted, up to version %" PRIu64 ", but then",
                    result->sstables, result->version);
    pass_free(&compaction.pass);
    backlog_free(&compaction.backlog);
    crew_free(&compaction.crew);
    return ok;
}

bool compact_measure(Snapshot *snapshot, CompactWork *work, Error *error) {
    *work = (CompactWork){0};
    if (!snapshot->mem_wal)
        return true;
    CompactRequest request = {.max_bytes = UINT64_MAX};
    MemWalIndex index;
    Backlog backlog = {0};
    PassPlan plan = {0};
    bool ok = mem_wal_require(snapshot, &index, error) &&
              backlog_load(&backlog, snapshot, &index, &request, error) &&
              pass_plan(&plan, &backlog, snapshot, &index, &request, error);
    for (; ok && work->sstables < plan.taken.count; work->sstables++)
        work->bytes += size_min(plan.taken.items[work->sstables]->bytes, UINT64_MAX - work->bytes);
    pass_plan_free(&plan);
    backlog_free(&backlog);
    return ok;
}
