// The steps that move rows on: from the WAL to SSTables, the base table, large fragments and
// indexes.
#include "upkeep/maintain/maintain.h"

#include "memwal/mem_wal_index.h"
#include "memwal/shard/walk.h"
#include "memwal/wal/summary.h"
#include "memwal/writer/writer.h"

// Adds advice that is ours unless the table takes no commit from us.
static bool add_commit(Upkeep *upkeep, Advice advice, Error *error) {
    const char *obstacle;
    return upkeep_find_obstacle(upkeep, true, &obstacle, error) &&
           upkeep_add(upkeep, advice, obstacle, error);
}

// ---- Flush

typedef struct {
    uint64_t rows, shards;
} Unflushed;

// `counts` is indexed by whether a shard is shared.
static bool count_unflushed(Store *store, const ShardWalk *walk, Unflushed counts[2],
                            Error *error) {
    Prefetch listings = {0};
    WalListing wal = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < walk->count; i++) {
        const Pb__ShardManifest *manifest = walk->batch[i].message;
        Unflushed *count = &counts[manifest_is_shared(manifest)];
        uint64_t rows = 0;
        ok = wal_listing_load(&wal, &listings, store, walk->batch, i, walk->count, false, error) &&
             wal_listing_rows_after(&wal, manifest->replay_after, &rows, error);
        *count = (Unflushed){count->rows + rows, count->shards + (rows > 0)};
    }
    wal_listing_free(&wal);
    prefetch_free(&listings);
    return ok;
}

static Advice flush_advice(Upkeep *upkeep, Unflushed count) {
    return (Advice){ACTION_FLUSH, upkeep_text(upkeep, "The WAL has %s to flush, in %s",
                                              phrase_count(count.rows, "row").text,
                                              phrase_count(count.shards, "shard").text)};
}

static bool plan_flush(Upkeep *upkeep, Error *error) {
    if (!upkeep->latest->mem_wal)
        return true;
    MemWalIndex index;
    ShardWalk walk = {0};
    Unflushed counts[2] = {0};
    const char *obstacle;
    bool ok = mem_wal_require(upkeep->latest, &index, error) &&
              shard_walk_start(&walk, upkeep->store, index.directory,
                               (ShardSelection){.version = SHARD_MANIFEST_LATEST}, error);
    while (ok && (ok = shard_walk_next(&walk, error)) && walk.count)
        ok = count_unflushed(upkeep->store, &walk, counts, error);
    shard_walk_free(&walk);
    return ok && upkeep_find_obstacle(upkeep, false, &obstacle, error) &&
           (!counts[true].rows ||
            upkeep_add(upkeep, flush_advice(upkeep, counts[true]), obstacle, error)) &&
           (!counts[false].rows || upkeep_add(upkeep, flush_advice(upkeep, counts[false]),
                                              "a flush from here would evict their writer", error));
}

static bool run_flush(Upkeep *upkeep, Error *error) {
    Store *store;
    if (!store_open(upkeep->store->uri, upkeep->store->interrupt, &store, error))
        return false;
    Writer *writer = writer_create(store);
    FlushedSstables flushed = {0};
    bool ok = writer ? writer_flush(writer, TAKE_SHARED, (ShardId){0}, &flushed, error)
                     : fail_no_memory(error);
    upkeep->flushed_sstables = flushed.count;
    VECTOR_FREE(&flushed);
    if (writer)
        writer_free(writer);
    return ok;
}

const UpkeepStep flush_step = {"flush", plan_flush, run_flush};

// ---- Compact

static bool plan_compact(Upkeep *upkeep, Error *error) {
    const Schema *schema = &upkeep->latest->schema;
    CompactWork work = {0};
    upkeep->compacted.version = snapshot_version(upkeep->latest);
    if (!upkeep->latest->mem_wal)
        return true;
    if (!compact_measure(upkeep->latest, &work, error))
        return false;
    if (!work.sstables)
        return true;
    Advice advice = {ACTION_COMPACT,
                     upkeep_text(upkeep, "The base table lacks the rows of %s, of %s",
                                 phrase_count(work.sstables, "SSTable").text,
                                 phrase_bytes(work.bytes).text)};
    for (size_t i = 0; i < schema->field_count; i++)
        if (field_has_blobs(&schema->fields[i]))
            return upkeep_add(upkeep, advice, "we cannot write a blob column", error);
    return add_commit(upkeep, advice, error);
}

static bool run_compact(Upkeep *upkeep, Error *error) {
    CompactRequest request = {upkeep->options.max_bytes, .no_catalog = upkeep->options.no_catalog,
                              .show_values = upkeep->options.show_values};
    return compact(upkeep->store, &request, &upkeep->compacted, error);
}

const UpkeepStep compact_step = {"compact", plan_compact, run_compact};

// ---- Optimize

static OptimizeOptions optimize_options(const Upkeep *upkeep) {
    return (OptimizeOptions){.max_bytes = upkeep->options.max_bytes,
                             .no_catalog = upkeep->options.no_catalog};
}

static const char *describe_merging(Upkeep *upkeep, const OptimizePlan *plan) {
    if (!plan->rows_dropped)
        return upkeep_text(upkeep, "%s with %s can be merged",
                           phrase_count(plan->fragments.count, "small fragment").text,
                           phrase_count(plan->rows, "row").text);
    return upkeep_text(upkeep, "Rewriting %s with %s drops %s",
                       phrase_count(plan->fragments.count, "fragment").text,
                       phrase_count(plan->rows, "live row").text,
                       phrase_count(plan->rows_dropped, "deleted row").text);
}

static bool advise_merging(Upkeep *upkeep, const OptimizePlan *plan, Error *error) {
    const PassedOver *stuck = &plan->passed_over;
    if (plan->fragments.count &&
        !add_commit(upkeep, (Advice){ACTION_OPTIMIZE, describe_merging(upkeep, plan)}, error))
        return false;
    return !stuck->fragments ||
           upkeep_add(upkeep,
                      (Advice){ACTION_OPTIMIZE,
                               upkeep_text(upkeep, "It would pay to rewrite %s",
                                           phrase_count(stuck->fragments, "fragment").text)},
                      stuck->reason, error);
}

static bool plan_optimize(Upkeep *upkeep, Error *error) {
    OptimizeOptions options = optimize_options(upkeep);
    OptimizePlan plan = {0};
    upkeep->optimized.version = snapshot_version(upkeep->latest);
    bool ok = optimize_plan(upkeep->latest, &options, &plan, error) &&
              advise_merging(upkeep, &plan, error);
    upkeep->optimized.passed_over = plan.passed_over;
    optimize_plan_free(&plan);
    return ok;
}

static bool run_optimize(Upkeep *upkeep, Error *error) {
    OptimizeOptions options = optimize_options(upkeep);
    return optimize(upkeep->store, &options, &upkeep->optimized, error);
}

const UpkeepStep optimize_step = {"optimize", plan_optimize, run_optimize};

// ---- Index

static Advice index_advice(Upkeep *upkeep, const char *name, uint64_t rows) {
    return (Advice){
        ACTION_INDEX,
        rows ? upkeep_text(upkeep, "The index '%s' lacks %s", name, phrase_count(rows, "row").text)
             : upkeep_text(upkeep, "The index '%s' does not say which rows it has", name),
        .index = upkeep_text(upkeep, "%s", name)};
}

static bool plan_index(Upkeep *upkeep, Error *error) {
    IndexPlan plan = {0};
    upkeep->indexed.version = snapshot_version(upkeep->latest);
    bool ok = index_plan(upkeep->latest, true, &plan, error);
    for (size_t i = 0; ok && i < plan.btrees.count; i++) {
        const BtreePlan *btree = &plan.btrees.items[i];
        Advice advice = index_advice(upkeep, btree->name, btree->uncovered_rows);
        advice.column = upkeep_text(upkeep, "%s", btree->column);
        ok = advice.column && advice.index ? add_commit(upkeep, advice, error)
                                           : fail_no_memory(error);
    }
    for (size_t i = 0; ok && i < plan.lagging.count; i++)
        ok = upkeep_add(
            upkeep,
            index_advice(upkeep, plan.lagging.items[i].name, plan.lagging.items[i].uncovered_rows),
            "only Lance's optimize_indices can extend it", error);
    index_plan_free(&plan);
    return ok;
}

static bool run_index(Upkeep *upkeep, Error *error) {
    IndexOptions options = {upkeep->options.max_bytes, upkeep->options.no_catalog,
                            .may_wait = true};
    return index_extend_all(upkeep->store, options, &upkeep->indexed, error);
}

const UpkeepStep index_step = {"index", plan_index, run_index};
