// Goes round until a version without MemWAL stands and no shard has a row that it lacks.
#include "upkeep/disable/disable.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/cut_off.h"
#include "memwal/writer/shard/shard_writer.h"
#include "table/commit/commit.h"
#include "upkeep/seal/seal.h"

enum {
    MOST_ROUNDS = 32
};

typedef struct {
    Store *store;
    const CompactRequest *request;
    CompactResult *result;
    bool is_drained; // as the last version that was looked at has it
} Disabling;

// Other runs may flush beside this one, and each SSTable then takes one generation.
static bool flush_sealed(void *context, Shard shard, Error *error) {
    const WriteRules *rules = context;
    ShardWriter writer = {rules->snapshot->store, rules, shard, .may_be_sealed = true};
    WalTail tail = {0};
    FlushedSstable flushed;
    bool ok = shard_writer_inspect(&writer, &tail, error) &&
              shard_writer_check_claimable(&writer, &tail.manifest, error) &&
              shard_writer_claim(&writer, tail.manifest, error);
    uint64_t end = writer.last_position;
    while (ok && writer.memtable.row_count > 0 && writer.memtable.after < end)
        ok = shard_writer_flush(&writer, &flushed, error) && shard_writer_catch_up(&writer, error);
    shard_writer_release(&writer);
    wal_tail_free(&tail);
    return ok;
}

// The version is read after the entries, so it has every column that they do. Rows that we cannot
// flush are found by a run without `flushes`, before any writer is fenced.
static bool flush_all(Store *store, MemWalDirectory directory, bool flushes, Error *error) {
    Stock stock = {0};
    Snapshot *latest = NULL;
    WriteRules rules = {0};
    bool ok =
        stock_take(&stock, store, directory, error) &&
        (!stock.unlisted.text[0] || fail(error, "%s/%s: the shard has SSTables, but no manifest",
                                         store->uri, stock.unlisted.text)) &&
        (!stock.unflushed_rows || (snapshot_open(store, NULL, TABLE_WRITE, &latest, error) &&
                                   write_rules_read(latest, &rules, error)));
    ShardList due = {0};
    for (size_t i = 0; ok && flushes && i < stock.shards.count; i++)
        ok = !stock.shards.items[i].unflushed_rows ||
             VECTOR_APPEND(&due, stock.shards.items[i].manifest.shard) || fail_no_memory(error);
    ok = ok && shards_run_tasks(store, &due, flush_sealed, &rules, error);
    VECTOR_FREE(&due);
    write_rules_free(&rules);
    snapshot_release(latest);
    stock_free(&stock);
    return ok;
}

static bool compact_all(Disabling *disabling, Error *error) {
    CompactResult done, *total = disabling->result;
    bool ok = compact(disabling->store, disabling->request, &done, error);
    total->passes += done.passes;
    total->sstables += done.sstables;
    total->rows_written += done.rows_written;
    total->rows_removed += done.rows_removed;
    return ok;
}

// A shard may have come since the others were sealed, or a restore have taken the marks back.
static bool prepare(void *context, Snapshot *base, Error *error) {
    Disabling *disabling = context;
    MemWalIndex index;
    Stock stock = {0};
    bool ok = mem_wal_require(base, &index, error) &&
              stock_take(&stock, base->store, index.directory, error);
    disabling->is_drained = ok && !stock.unflushed_rows;
    for (size_t i = 0; ok && i < stock.shards.count; i++) {
        const ShardManifest *shard = &stock.shards.items[i].manifest;
        disabling->is_drained &=
            shard_is_sealed_by_us(shard->message) &&
            generations_of(shard->message).last <= mem_wal_mark(&index, shard->shard.id);
    }
    stock_free(&stock);
    return ok;
}

static bool apply(void *context, NextVersion *next, Error *error) {
    return !((Disabling *)context)->is_drained ||
           (next_version_remove_index(next, MEM_WAL_INDEX_NAME, error) &&
            next_version_as_create_index(next, error));
}

static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    (void)context, (void)error;
    *found = !later->mem_wal;
    return true;
}

// Nothing would tell of rows that an older Lance cut off, once MemWAL is off.
static bool check_none_cut_off(Snapshot *base, const MemWalIndex *index, Error *error) {
    ShardList shards = {0};
    bool ok = shard_list_whole(base->store, snapshot_version(base), index->directory,
                               &(CutOffCheck){0}, &shards, error);
    VECTOR_FREE(&shards);
    return ok;
}

// Another run may have turned MemWAL off, and its shards must stay sealed.
static void reopen_after_failure(Store *store, MemWalDirectory directory) {
    Interrupt usual = store->interrupt;
    Snapshot *latest = NULL;
    Error ignored;
    store->interrupt = (Interrupt){0};
    if (snapshot_open(store, NULL, TABLE_READ, &latest, &ignored) && latest->mem_wal)
        (void)!shards_unseal(store, directory, &ignored);
    snapshot_release(latest);
    store->interrupt = usual;
}

// The first compaction keeps short the time in which nobody can write.
static bool turn_off(Disabling *disabling, Snapshot *base, Error *error) {
    Store *store = disabling->store;
    Operation operation = {disabling, prepare, NULL,
                           apply,     is_in,   .no_catalog = disabling->request->no_catalog};
    Committed committed = {0};
    MemWalIndex index;
    if (!commit_check(&base->manifest, operation.no_catalog, error) ||
        !mem_wal_require(base, &index, error) || !check_none_cut_off(base, &index, error) ||
        !flush_all(store, index.directory, false, error) || !compact_all(disabling, error))
        return false;
    if (shards_seal(store, &index, error) && flush_all(store, index.directory, true, error) &&
        compact_all(disabling, error) && commit(store, &operation, &committed, error))
        return true;
    if (!committed.may_exist)
        reopen_after_failure(store, index.directory);
    return false;
}

// These say that another got in between, which the next round takes into account.
static bool is_worth_another_round(const Error *error) {
    return error->kind == ERROR_NO_MEM_WAL || error->kind == ERROR_CLAIM_LOST ||
           error->kind == ERROR_SCHEMA_CHANGED;
}

bool mem_wal_disable(Store *store, const CompactRequest *request, CompactResult *result,
                     Error *error) {
    Disabling disabling = {store, request, result};
    *result = (CompactResult){0};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        Snapshot *latest;
        bool goes_on = true;
        if (!snapshot_open(store, NULL, TABLE_WRITE, &latest, error))
            return false;
        result->version = snapshot_version(latest);
        bool ok = snapshot_check_mem_wal(latest, error) &&
                  (latest->mem_wal
                       ? turn_off(&disabling, latest, error) || is_worth_another_round(error)
                       : mem_wal_revive_for_strays(latest, request->no_catalog, &goes_on, error));
        snapshot_release(latest);
        if (!ok || !goes_on)
            return ok;
    }
    return fail(error, "%s: writers keep making new shards. Stop them, and run this again",
                store->uri);
}
