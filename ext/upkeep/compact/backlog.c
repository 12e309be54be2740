// Lists the SSTables of every shard, and plans passes from their sizes.
#include "upkeep/compact/backlog.h"

#include "memwal/shard/cut_off.h"
#include "memwal/shard/routed.h"
#include "memwal/shard/walk.h"
#include "memwal/sstable/hidden.h"
#include "memwal/sstable/receipt.h"
#include "memwal/sstable/sstable_rows.h"
#include "store/turns.h"
#include "table/fragments.h"
#include "table/paths.h"

#include <inttypes.h>

enum {
    BYTES_PER_KEY = 80, // beside its own: in the set of keys, and for its row's place and lineage
};

static uint64_t saturating_sum(uint64_t a, uint64_t b) {
    return checked_add(a, b, &a) ? a : UINT64_MAX;
}

static uint64_t saturating_product(uint64_t a, uint64_t b) {
    return checked_multiply(a, b, &a) ? a : UINT64_MAX;
}

static uint64_t memory_for(const Schema *schema, uint64_t bytes, uint64_t rows,
                           uint64_t key_bytes) {
    if (!key_bytes)
        key_bytes = saturating_product(rows, schema->key_count * sizeof(uint64_t));
    uint64_t keys = saturating_sum(key_bytes, saturating_product(rows, BYTES_PER_KEY));
    return size_max(saturating_sum(bytes, schema->key_count ? keys : 0), 1);
}

static bool list_sstables(ListedShard *shard, const Pb__ShardManifest *manifest,
                          const Schema *schema, Arena *arena, Error *error) {
    shard->sstables = ARENA_ARRAY(arena, ListedSstable, manifest->n_sstables + 1);
    if (!shard->sstables)
        return fail_no_memory(error);
    for (; shard->count < manifest->n_sstables; shard->count++) {
        const Pb__Sstable *entry = manifest->sstables[shard->count];
        ListedSstable *sstable = &shard->sstables[shard->count];
        *sstable = (ListedSstable){shard, entry->generation,
                                   sstable_directory_key(shard->shard, entry->path, arena, error)};
        if (!sstable->directory)
            return false;
        if (entry->in_memory_bytes && entry->physical_rows)
            sstable->bytes = memory_for(schema, entry->in_memory_bytes, entry->physical_rows,
                                        entry->primary_key_bytes);
    }
    return true;
}

static bool check_generations(Generations listed, uint64_t mark, Error *error) {
    if (mark > listed.last && !listed.is_backup)
        return fail(error,
                    "damaged: the base table marks generation %" PRIu64
                    " as compacted, but the shard has flushed only %" PRIu64,
                    mark, listed.last);
    return listed.is_ordered ||
           fail(error, "damaged: generation %" PRIu64 " is listed twice, or out of turn",
                listed.misplaced);
}

static bool is_chosen(const CompactRequest *request, ShardId shard) {
    return !request->only || shard_id_equal(*request->only, shard);
}

static bool add_shard(Backlog *backlog, const ShardManifest *manifest, const Snapshot *snapshot,
                      const MemWalIndex *index, const CompactRequest *request, Error *error) {
    ListedShard *shard = ARENA_ARRAY(&backlog->memory, ListedShard, 1);
    if (!shard || !VECTOR_APPEND(&backlog->shards, shard))
        return fail_no_memory(error);
    *shard = (ListedShard){manifest->shard, manifest->version, generations_of(manifest->message),
                           request->preferred &&
                               shard_id_equal(*request->preferred, manifest->shard.id)};
    return (list_sstables(shard, manifest->message, &snapshot->schema, &backlog->memory, error) &&
            (!is_chosen(request, shard->shard.id) ||
             check_generations(shard->generations, mark_of(index, shard), error))) ||
           fail_in_object(error, snapshot->store, shard_key(shard->shard).text);
}

// Our commit would let Lance's cleanup remove the versions that show them to be hidden. Whoever
// accepts a gap also vouches for an SSTable that nothing else can prove compacted.
static bool check_none_hidden(Backlog *backlog, const HiddenSearch *search,
                              const CompactRequest *request, Error *error) {
    Store *store = search->latest->file.store;
    const Pb__Sstable *unproved;
    if (!sstables_check_none_hidden(search, &unproved, error))
        return request->accept_gap && error->kind == ERROR_HIDDEN_ROWS
                   ? shard_note_hidden(store, search->shard->shard, error)
                   : fail_in_object(error, store, shard_key(search->shard->shard).text);
    if (!unproved || !request->accept_gap || !is_chosen(request, search->shard->shard.id))
        return true;
    const char *directory =
        sstable_directory_key(search->shard->shard, unproved->path, &backlog->memory, error);
    return directory && receipt_write(store, directory, error);
}

typedef struct {
    Backlog *backlog;
    Snapshot *snapshot;
    const MemWalIndex *index;
    const CompactRequest *request;
    ShardWalk walk;
    Inheritance inheritance;
} Loading;

static bool take_shard(void *context, size_t item, Error *error) {
    Loading *loading = context;
    const ShardManifest *manifest = &loading->walk.batch[item];
    HiddenSearch search = {&loading->inheritance, &loading->snapshot->manifest, manifest,
                           mem_wal_mark(loading->index, manifest->shard.id)};
    return add_shard(loading->backlog, manifest, loading->snapshot, loading->index,
                     loading->request, error) &&
           check_none_hidden(loading->backlog, &search, loading->request, error);
}

static int compare_shards(const void *left, const void *right) {
    const ListedShard *a = *(ListedShard *const *)left, *b = *(ListedShard *const *)right;
    return a->is_preferred != b->is_preferred ? a->is_preferred - b->is_preferred
                                              : shard_id_compare(a->shard.id, b->shard.id);
}

static bool check_exists(const Backlog *backlog, const Store *store, const ShardId *id,
                         Error *error) {
    for (size_t i = 0; id && i < backlog->shards.count; i++)
        if (shard_id_equal(backlog->shards.items[i]->shard.id, *id))
            return true;
    return !id || fail(error, "%s: there is no shard %s", store->uri, shard_id_format(*id).text);
}

static bool has_work(const Backlog *backlog, const MemWalIndex *index) {
    for (size_t i = 0; i < backlog->shards.count; i++)
        if (backlog->shards.items[i]->generations.last > mark_of(index, backlog->shards.items[i]))
            return true;
    return false;
}

// pylance lets its caller name any shard, whatever the sharding. Ids that no routing gives show it.
static bool find_if_disjoint(Backlog *backlog, Snapshot *snapshot, const ShardList *listed,
                             Error *error) {
    RoutedShards routed = {0};
    Sharding sharding;
    bool disjoint = sharding_read(snapshot->mem_wal, &snapshot->schema, &sharding, error) &&
                    sharding.source && sharding.is_by_key;
    bool ok = !disjoint ||
              (shard_values_init(&routed.values, &snapshot->manifest, snapshot->mem_wal, error) &&
               routed_shards_vet(&routed, snapshot->store, listed, error));
    for (size_t i = 0; disjoint && i < backlog->shards.count; i++)
        disjoint = shard_is_routed(&routed, backlog->shards.items[i]->shard.id);
    backlog->keys_are_disjoint = disjoint;
    routed_shards_free(&routed);
    return ok;
}

bool backlog_load(Backlog *backlog, Snapshot *snapshot, const MemWalIndex *index,
                  const CompactRequest *request, Error *error) {
    ShardList listed = {0};
    Loading loading = {backlog, snapshot, index, request};
    ShardWalk *walk = &loading.walk;
    backlog_free(backlog);
    backlog->directory = index->directory;
    // Our commit would renew the index's entry, whose time shows which rows were cut off.
    bool ok = shard_list_whole(snapshot->store, snapshot_version(snapshot), index->directory,
                               &(CutOffCheck){0}, &listed, error) &&
              shard_walk_start(walk, snapshot->store, index->directory, (ShardSelection){0}, error);
    while (ok && (ok = shard_walk_next(walk, error)) && walk->count)
        ok = store_run_tasks(
            snapshot->store,
            &(StoreTasks){take_shard, &loading, walk->count, index->directory.name}, error);
    inheritance_free(&loading.inheritance);
    shard_walk_free(walk);
    VECTOR_SORT(&backlog->shards, compare_shards);
    // Whoever names a winner expects overlaps, whatever the sharding says.
    backlog->is_loaded = ok && check_exists(backlog, snapshot->store, request->only, error) &&
                         check_exists(backlog, snapshot->store, request->preferred, error) &&
                         (request->preferred || !has_work(backlog, index) ||
                          find_if_disjoint(backlog, snapshot, &listed, error));
    VECTOR_FREE(&listed);
    return backlog->is_loaded;
}

void backlog_free(Backlog *backlog) {
    VECTOR_FREE(&backlog->shards);
    arena_free(&backlog->memory);
    *backlog = (Backlog){0};
}

static bool measure_files(Store *store, const ListedSstable *sstable, Arena *arena, uint64_t *bytes,
                          Error *error) {
    StoreRequest list = {.operation = STORE_LIST,
                         .key = arena_printf(arena, "%s/" DATA_DIRECTORY, sstable->directory),
                         .recursive = true,
                         .details = true};
    bool ok = list.key ? store_run_all(store, &list, 1, error) : fail_no_memory(error);
    *bytes = 0;
    for (size_t i = 0; ok && i < list.listing.count; i++)
        *bytes = saturating_sum(*bytes, list.listing.entries[i].info.size);
    store_request_free(&list);
    return ok;
}

// Files are compressed, so the fixed part of each row may well take more than they do.
static bool measure(const Snapshot *snapshot, ListedSstable *sstable, Error *error) {
    const Schema *schema = &snapshot->schema;
    OpenSstable open = {0};
    FragmentTotals totals;
    bool ok = sstable_open(snapshot->store, sstable->directory, schema, &open, error) &&
              fragments_total(&open.manifest, &totals, error) &&
              (!totals.data_bytes.unknown ||
               measure_files(snapshot->store, sstable, &open.manifest.memory,
                             &totals.data_bytes.value, error));
    sstable_close(&open);
    if (!ok)
        return false;
    uint64_t rows = saturating_sum(totals.live_rows.value, totals.deleted_rows.value),
             row_bytes = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        row_bytes += field_slot_bytes(&schema->fields[i]);
    sstable->bytes = memory_for(
        schema, size_max(totals.data_bytes.value, saturating_product(rows, row_bytes)), rows, 0);
    return true;
}

static bool check_no_gap(const Store *store, const ListedShard *shard, uint64_t mark,
                         Error *error) {
    GenerationGap gap = generation_gap_above(shard->generations.gap, mark);
    return !gap.first ||
           fail_as(error, ERROR_ABSENT,
                   "%s: shard %s has a gap: generations %" PRIu64 " to %" PRIu64
                   " are neither compacted nor listed, as after restoring a version whose SSTables "
                   "were vacuumed. Restore a later version to get their rows back, or give them up "
                   "with the option accept_gap=true",
                   store->uri, shard_id_format(shard->shard.id).text, gap.first, gap.last);
}

typedef struct {
    PassPlan *plan;
    const Snapshot *snapshot;
    uint64_t room;
    bool is_full;
} Planner;

// The first SSTable of a pass is taken whatever its size.
static bool offer(Planner *planner, ListedSstable *sstable, Error *error) {
    if (!planner->is_full && !sstable->bytes && !measure(planner->snapshot, sstable, error))
        return false;
    planner->is_full |= sstable->bytes > planner->room && planner->plan->taken.count > 0;
    planner->room -= size_min(sstable->bytes, planner->room);
    return true;
}

static bool plan_shard(Planner *planner, ListedShard *shard, uint64_t mark, bool chosen,
                       Error *error) {
    PassPlan *plan = planner->plan;
    RaisedMark raised = {shard, mark, mark};
    for (ListedSstable *each = shard->sstables; each < shard->sstables + shard->count; each++) {
        if (each->generation <= mark)
            continue;
        if (chosen && !offer(planner, each, error))
            return false;
        bool taken = chosen && !planner->is_full;
        if (!VECTOR_APPEND(taken ? &plan->taken : &plan->left, each))
            return fail_no_memory(error);
        if (taken)
            raised.to = each->generation;
    }
    // This differs from the last SSTable only past a gap that was accepted.
    if (chosen && !planner->is_full)
        raised.to = shard->generations.last;
    return raised.to <= mark || VECTOR_APPEND(&plan->marks, raised) || fail_no_memory(error);
}

bool pass_plan(PassPlan *plan, Backlog *backlog, Snapshot *snapshot, const MemWalIndex *index,
               const CompactRequest *request, Error *error) {
    Planner planner = {plan, snapshot, request->max_bytes};
    for (size_t i = 0; i < backlog->shards.count; i++) {
        ListedShard *shard = backlog->shards.items[i];
        uint64_t mark = mark_of(index, shard);
        bool chosen = is_chosen(request, shard->shard.id);
        if ((chosen && !request->accept_gap &&
             !check_no_gap(snapshot->store, shard, mark, error)) ||
            !plan_shard(&planner, shard, mark, chosen, error))
            return false;
    }
    plan->is_last = !planner.is_full;
    return true;
}

void pass_plan_free(PassPlan *plan) {
    VECTOR_FREE(&plan->taken);
    VECTOR_FREE(&plan->left);
    VECTOR_FREE(&plan->marks);
}
