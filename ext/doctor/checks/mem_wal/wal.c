// Whether a new writer could replay a shard's unflushed WAL entries.
#include "doctor/checks/checks.h"

#include <stdio.h>

bool check_wal_reaches(Findings *findings, WalGaps *gaps, uint64_t position, Error *error) {
    if (position <= gaps->reached)
        return true;
    char path[LIMIT_PATH_BYTES];
    Finding gap = {CODE_WAL_GAP, path, .first = gaps->reached + 1, .last = position - 1};
    gaps->reached = position;
    if (gap.first > gap.last)
        return true;
    snprintf(path, sizeof path, "%s%s", gaps->root, wal_entry_key(gaps->shard, gap.first).text);
    if (gap.first == gap.last)
        return report_finding(error, findings, gap,
                              "WAL entry %" PRIu64 " is not flushed and not there", gap.first);
    return report_finding(error, findings, gap,
                          "WAL entries %" PRIu64 " to %" PRIu64 " are not flushed and not there",
                          gap.first, gap.last);
}

// The unflushed entries of one dataset's shards, so that they can be read together.
typedef struct {
    Findings *findings;
    Store *store;
    Nodes entries;
    VECTOR(const CensusShard *) owners; // of each entry
    BaseTable base;
    bool has_base;
    ReplayCheck replay;
    uint64_t earlier_bytes; // of the shards before this one that can be replayed
} WalCheck;

// A writer may have claimed or flushed the shard since its manifest was listed, so that is read
// again.
static bool check_against_manifest(const WalCheck *check, const CensusShard *shard,
                                   const Node *file, const WalEntry *entry, Error *error) {
    if ((entry->epoch <= shard->latest->writer_epoch && !entry->is_emptied) ||
        shard->dataset->branch)
        return true;
    Arena memory = {0};
    ShardManifest latest;
    uint64_t position = 0;
    bool ok = wal_entry_name_parse(file->name, &position) &&
              shard_manifest_read(check->store, shard->shard, SHARD_MANIFEST_LATEST, &memory,
                                  &latest, error);
    uint64_t claimed = ok && latest.message ? latest.message->writer_epoch : entry->epoch;
    uint64_t flushed = ok && latest.message ? latest.message->replay_after : position;
    arena_free(&memory);
    if (entry->is_emptied && position > flushed)
        return check_wal_reaches(check->findings, &(WalGaps){"", shard->shard, position - 1},
                                 position + 1, error);
    if (entry->epoch <= claimed)
        return ok || !error_ends_query(error);
    return report(error, check->findings, CODE_WAL_EPOCH_AHEAD, shard->directory->path,
                  "%s is from the writer of epoch %" PRIu64
                  ", but the latest manifest has epoch %" PRIu64,
                  file->path, entry->epoch, claimed);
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
    return report(error, check->findings, CODE_WAL_OVER_LIMIT, mem_wal->path,
                  "the unflushed rows of all shards together are over the limit of %zu GiB for one "
                  "read",
                  LIMIT_UNFLUSHED_BYTES / GIB);
}

static bool check_entry(void *context, Node *file, size_t index, StoreRequest *request,
                        Error *error) {
    WalCheck *check = context;
    const CensusShard *shard = check->owners.items[index];
    if (index == 0 || shard != check->owners.items[index - 1])
        start_shard(check);
    if (request->error.kind != ERROR_NONE)
        return request->error.kind == ERROR_ABSENT ||
               report(error, check->findings, CODE_WAL_ENTRY_UNREADABLE, file->path, "%s",
                      request->error.message);
    WalEntry entry;
    Code code;
    return replay_check_entry(&check->replay, buffer_bytes(&request->data), &entry, &code, error) ||
                   entry.is_emptied
               ? check_against_manifest(check, shard, file, &entry, error)
               : report_error(check->findings, code, file->path, error);
}

static bool gather_entries(WalCheck *check, const CensusShard *shard, Error *error) {
    for (size_t i = 0; i < shard->wal.count; i++) {
        Node *entry = shard->wal.items[i].node;
        if (entry->state == STATE_LIVE &&
            !(VECTOR_APPEND(&check->entries, entry) && VECTOR_APPEND(&check->owners, shard)))
            return fail_no_memory(error);
    }
    return true;
}

// The table is opened anew, so that its schema is no older than the entries. Why it may not open
// has been reported.
static bool open_base(WalCheck *check, const Dataset *dataset, Error *error) {
    char at[sizeof "branch:" + LIMIT_REF_NAME_BYTES];
    snprintf(at, sizeof at, "branch:%s", dataset->branch ? dataset->branch : "main");
    Snapshot *snapshot = NULL;
    bool ok = snapshot_open(check->store, at, TABLE_EXPLAIN, &snapshot, error) &&
              base_table_init(&check->base, snapshot, error);
    snapshot_release(snapshot);
    check->has_base =
        ok && dataset->head_is_latest && check->base.wal_schema &&
        strcmp(check->base.mem_wal.directory.name, dataset->mem_wal.directory.name) == 0;
    return ok || !error_ends_query(error);
}

bool check_wal_contents(Findings *findings, const Census *census, Error *error) {
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_WAL_ENTRY_BYTES};
    bool ok = true;
    for (size_t next = 0; ok && next < census->shards.count;) {
        const Dataset *dataset = census->shards.items[next].dataset;
        WalCheck check = {findings, census->store};
        while (ok && next < census->shards.count && census->shards.items[next].dataset == dataset)
            ok = gather_entries(&check, &census->shards.items[next++], error);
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
