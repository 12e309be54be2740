#include "memwal/writer/writer.h"

enum {
    APPEND_ATTEMPTS = 1024,
    SYNCS_AT_ONCE = 16
};

typedef struct {
    Writer *writer;
    ShardWriter **shards; // those with pending rows, the ones that we hold first
    size_t count;
    size_t held_count;
    bool maybe_written;
    Arena memory;
} Commit;

static void gather(Commit *commit, bool held) {
    for (size_t i = 0; i < writer_shard_count(commit->writer); i++) {
        ShardWriter *shard = writer_shard_at(commit->writer, i);
        if (shard->pending.row_count > 0 && (shard->claim == CLAIM_HELD) == held)
            commit->shards[commit->count++] = shard;
    }
}

static bool plan(Commit *commit, Error *error) {
    Writer *writer = commit->writer;
    commit->shards = ARENA_ARRAY(&commit->memory, ShardWriter *, writer_shard_count(writer));
    if (!commit->shards)
        return fail_no_memory(error);
    gather(commit, true);
    commit->held_count = commit->count;
    gather(commit, false);
    return !writer_should_look_first(writer) ||
           writer_verify(writer, commit->shards, commit->held_count, error);
}

// Every shard is inspected before any is claimed, so that a refusal evicts nobody.
static bool claim_the_rest(Commit *commit, Error *error) {
    ShardWriter **shards = commit->shards + commit->held_count;
    size_t count = commit->count - commit->held_count;
    ShardManifest *manifests = ARENA_ARRAY(&commit->memory, ShardManifest, count);
    if (!manifests)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (shards[i]->claim == CLAIM_LOST)
            return shard_writer_fail_fenced(shards[i], error);
        if (!shard_writer_inspect(shards[i], &commit->memory, &manifests[i], error) ||
            !shard_writer_check_claimable(shards[i], &manifests[i], error))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!shard_writer_claim(shards[i], manifests[i], error))
            return false;
    return true;
}

// Lance does not sync its entries. If a power cut took one of them, replay would never reach ours.
static bool secure_earlier_entries(ShardWriter *shard, Error *error) {
    uint64_t position = size_max(shard->durable_through, shard->memtable.after);
    while (!shard->store->remote && position < shard->last_position) {
        ShardKey keys[SYNCS_AT_ONCE];
        StoreRequest syncs[SYNCS_AT_ONCE];
        size_t count = size_min(SYNCS_AT_ONCE, shard->last_position - position);
        for (size_t i = 0; i < count; i++) {
            keys[i] = wal_entry_key(shard->shard, ++position);
            syncs[i] = (StoreRequest){.operation = STORE_SYNC, .key = keys[i].text};
        }
        if (!store_run_all(shard->store, syncs, count, error))
            return shard_writer_blame_successor(shard, error);
    }
    shard->durable_through = position;
    return true;
}

typedef struct {
    ShardKey key;
    Rope content;
} Entry;

// A taken position holds a successor's fence, or a late entry that replay must not skip.
static bool append_further_on(ShardWriter *shard, Entry *entry, StoreRequest *create,
                              Error *error) {
    for (int attempt = 1; create->error.kind == ERROR_TAKEN && attempt < APPEND_ATTEMPTS;
         attempt++) {
        uint64_t taken = shard->last_position + 1;
        if (!shard_writer_still_ours(shard, error))
            return false;
        shard->last_position = size_max(shard->last_position, taken);
        if (!secure_earlier_entries(shard, error))
            return false;
        entry->key = wal_entry_key(shard->shard, shard->last_position + 1);
        store_run(shard->store, create, 1);
    }
    return true;
}

static bool settle(ShardWriter *shard, Entry *entry, StoreRequest *create, Error *error) {
    if (!append_further_on(shard, entry, create, error))
        return false;
    shard->end_in_doubt |= create->maybe_done;
    if (create->error.kind != ERROR_NONE) {
        *error = create->error;
        return false;
    }
    // Otherwise the MemTable trails, and gets these rows from the WAL when it needs them.
    Error ignored;
    MemTable *memtable = &shard->memtable;
    if (memtable->through == shard->last_position &&
        memtable_adopt(memtable, &shard->pending, &ignored))
        memtable->through++;
    shard->durable_through = ++shard->last_position;
    shard->end_in_doubt = false;
    return true;
}

static bool append_entries(Commit *commit, Entry *entries, StoreRequest *creates, Error *error) {
    for (size_t i = 0; i < commit->count; i++) {
        ShardWriter *shard = commit->shards[i];
        if (!secure_earlier_entries(shard, error) ||
            !wal_encode(&shard->pending, shard->epoch, &entries[i].content, error))
            return false;
        entries[i].key = wal_entry_key(shard->shard, shard->last_position + 1);
        creates[i].operation = STORE_CREATE;
        creates[i].key = entries[i].key.text;
        creates[i].content = &entries[i].content;
    }
    store_run(commit->writer->store, creates, commit->count);
    bool ok = true;
    for (size_t i = 0; i < commit->count; i++) {
        Error later;
        ok &= settle(commit->shards[i], &entries[i], &creates[i], ok ? error : &later);
        commit->maybe_written |= creates[i].error.kind == ERROR_NONE || creates[i].maybe_done;
    }
    return ok;
}

static bool append(Commit *commit, Error *error) {
    Entry *entries = ARENA_ARRAY(&commit->memory, Entry, commit->count);
    StoreRequest *creates = ARENA_ARRAY(&commit->memory, StoreRequest, commit->count);
    if (!entries || !creates)
        return fail_no_memory(error);
    bool ok = append_entries(commit, entries, creates, error);
    for (size_t i = 0; i < commit->count; i++)
        rope_free(&entries[i].content);
    return ok;
}

bool writer_commit(Writer *writer, bool *wrote, Error *error) {
    Commit commit = {.writer = writer};
    uint64_t mark = writer_mark(writer);
    // A free position proves nothing once flushed entries have been deleted, so the rows are
    // acknowledged only if the shards are still ours after the append.
    bool ok = writer->pending_rows == 0 ||
              (plan(&commit, error) && claim_the_rest(&commit, error) && append(&commit, error) &&
               writer_verify(writer, commit.shards, commit.count, error));
    arena_free(&commit.memory);
    writer_tidy(writer);
    writer->rows_done = mark;
    *wrote |= commit.maybe_written;
    return ok;
}
