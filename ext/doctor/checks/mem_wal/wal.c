// Whether a new writer could replay a shard's unflushed WAL entries.
#include "doctor/checks/mem_wal/replay.h"
#include "doctor/checks/mem_wal/shard.h"
#include "doctor/inventory/verdicts.h"
#include "memwal/shard/manifest.h"

#include <stdio.h>

static bool report_gap(Inventory *inventory, const SurveyedShard *shard, uint64_t first,
                       uint64_t last, Error *error) {
    ShardKey key = wal_entry_key((Shard){shard->dataset->mem_wal.directory}, first);
    const Node *entry = inventory_node(inventory, shard->directory->path, SHARD_WAL_DIRECTORY,
                                       strrchr(key.text, '/'), error);

    if (!entry)
        return false;
    if (first == last)
        return report(error, inventory, CODE_WAL_GAP, entry->path,
                      "WAL entry %" PRIu64 " is not flushed and not there", first);
    return report(error, inventory, CODE_WAL_GAP, entry->path,
                  "WAL entries %" PRIu64 " to %" PRIu64 " are not flushed and not there", first,
                  last);
}

static bool walk_entries(Inventory *inventory, const SurveyedShard *shard,
                         const Pb__ShardManifest *manifest, const NumberedNodes *entries,
                         Error *error) {
    uint64_t reached = manifest->replay_after;
    for (size_t i = 0; i < entries->count; i++) {
        NumberedNode entry = entries->items[i];
        bool is_flushed = entry.number <= manifest->replay_after;
        node_claim(entry.node, KIND_WAL, is_flushed ? STATE_HISTORY : STATE_LIVE);
        if (is_flushed)
            continue;

        if (entry.number - reached > 1 &&
            !report_gap(inventory, shard, reached + 1, entry.number - 1, error))
            return false;
        reached = entry.number;
    }
    return manifest->last_seen <= reached ||
           report_gap(inventory, shard, reached + 1, manifest->last_seen, error);
}

bool check_wal_positions(Inventory *inventory, const SurveyedShard *shard,
                         const Pb__ShardManifest *manifest, Error *error) {
    const Node *wal = file_tree_find(&inventory->tree, shard->directory, SHARD_WAL_DIRECTORY "/");
    NumberedNodes entries = {0};

    suspect_temporary_files(wal);
    bool ok = numbered_children(wal, wal_entry_name_parse, &entries, error) &&
              walk_entries(inventory, shard, manifest, &entries, error);
    VECTOR_FREE(&entries);
    return ok;
}

// The unflushed entries of one dataset's shards, so that they can be read together.
typedef struct {
    Inventory *inventory;
    Nodes entries;
    VECTOR(const SurveyedShard *) owners; // of each entry
    BaseTable base;
    bool has_base;
    ReplayCheck replay;
    uint64_t earlier_bytes; // of the shards before this one that can be replayed
} WalCheck;

// A writer may have claimed the shard since its manifest was listed, so that is read again.
static bool check_epoch(Inventory *inventory, const SurveyedShard *shard, const Node *file,
                        uint64_t epoch, Error *error) {
    if (epoch <= shard->writer_epoch || shard->dataset->branch)
        return true;
    Arena memory = {0};
    ShardManifest latest;
    bool ok =
        shard_manifest_read(inventory->store, (Shard){shard->dataset->mem_wal.directory, shard->id},
                            SHARD_MANIFEST_LATEST, &memory, &latest, error);
    uint64_t claimed = ok && latest.message ? latest.message->writer_epoch : epoch;
    arena_free(&memory);
    if (epoch <= claimed)
        return ok || !error_ends_query(error);
    return report(error, inventory, CODE_WAL_EPOCH_AHEAD, shard->directory->path,
                  "%s is from the writer of epoch %" PRIu64
                  ", but the latest manifest has epoch %" PRIu64,
                  file->path, epoch, claimed);
}

// A shard that is over the limit by itself has been reported.
static void start_shard(WalCheck *check) {
    check->earlier_bytes += check->replay.is_over_limit ? 0 : check->replay.bytes;
    check->replay = (ReplayCheck){check->has_base ? &check->base : NULL};
}

// A merged read holds the unflushed rows of every shard at once.
static bool check_total(WalCheck *check, Error *error) {
    start_shard(check);
    if (check->earlier_bytes <= LIMIT_UNFLUSHED_BYTES)
        return true;
    const Node *mem_wal = check->owners.items[0]->directory->parent;
    return report(error, check->inventory, CODE_WAL_OVER_LIMIT, mem_wal->path,
                  "the unflushed rows of all shards together are over the limit of %zu GiB for one "
                  "read",
                  LIMIT_UNFLUSHED_BYTES / GIB);
}

static bool check_entry(void *context, Node *file, size_t index, StoreRequest *request,
                        Error *error) {
    WalCheck *check = context;
    const SurveyedShard *shard = check->owners.items[index];
    if (index == 0 || shard != check->owners.items[index - 1])
        start_shard(check);
    if (request->error.kind != ERROR_NONE)
        return request->error.kind == ERROR_ABSENT ||
               report(error, check->inventory, CODE_WAL_ENTRY_UNREADABLE, file->path, "%s",
                      request->error.message);
    WalEntry entry;
    Code code;
    return replay_check_entry(&check->replay, buffer_bytes(&request->data), &entry, &code, error)
               ? check_epoch(check->inventory, shard, file, entry.epoch, error)
               : report_error(check->inventory, code, file->path, error);
}

static bool gather_entries(WalCheck *check, const SurveyedShard *shard, Error *error) {
    const Node *wal =
        file_tree_find(&check->inventory->tree, shard->directory, SHARD_WAL_DIRECTORY "/");
    NumberedNodes entries = {0};
    bool ok = numbered_children(wal, wal_entry_name_parse, &entries, error);
    for (size_t i = 0; ok && i < entries.count; i++)
        ok = entries.items[i].node->state != STATE_LIVE ||
             (VECTOR_APPEND(&check->entries, entries.items[i].node) &&
              VECTOR_APPEND(&check->owners, shard)) ||
             fail_no_memory(error);
    VECTOR_FREE(&entries);
    return ok;
}

// The table is opened anew, so that its schema is no older than the entries. Why it may not open
// has been reported.
static bool open_base(WalCheck *check, const Dataset *dataset, Error *error) {
    char at[sizeof "branch:" + LIMIT_REF_NAME_BYTES];
    snprintf(at, sizeof at, "branch:%s", dataset->branch ? dataset->branch : "main");
    Snapshot *snapshot = NULL;
    bool ok = snapshot_open(check->inventory->store, at, TABLE_EXPLAIN, &snapshot, error) &&
              base_table_init(&check->base, snapshot, error);
    snapshot_release(snapshot);
    check->has_base =
        ok && dataset->head_is_latest && check->base.wal_schema &&
        strcmp(check->base.mem_wal.directory.name, dataset->mem_wal.directory.name) == 0;
    return ok || !error_ends_query(error);
}

bool check_wal_contents(Inventory *inventory, const SurveyedShards *shards, Error *error) {
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_WAL_ENTRY_BYTES};
    bool ok = true;
    for (size_t next = 0; ok && next < shards->count;) {
        const Dataset *dataset = shards->items[next].dataset;
        WalCheck check = {inventory};
        while (ok && next < shards->count && shards->items[next].dataset == dataset)
            ok = gather_entries(&check, &shards->items[next++], error);
        ok = ok && (!check.entries.count ||
                    (open_base(&check, dataset, error) &&
                     nodes_request_each(&check.entries, &shape, check_entry, &check, error) &&
                     check_total(&check, error)));
        VECTOR_FREE(&check.entries);
        VECTOR_FREE(&check.owners);
        base_table_free(&check.base);
    }
    return ok;
}
