// Takes the pending rows to the WAL: checks, claims, appends and checks again.
#include "memwal/writer/state.h"

typedef struct {
    Writer *writer;
    CommitCondition *condition;
    OpenShards shards; // those with pending rows, the ones that we hold first
    size_t held_count;
    VECTOR(CommitTarget) targets; // the same shards, for the condition
    VECTOR(WalTail) tails;        // of the others
    WaveEntries entries;
    VECTOR(Append) appends; // of one wave
    OpenShards appended;    // their shards
} Commit;

static int compare_held_first(const void *a, const void *b) {
    const ShardWriter *left = &(*(OpenShard *const *)a)->writer;
    const ShardWriter *right = &(*(OpenShard *const *)b)->writer;
    int order = (right->claim == CLAIM_HELD) - (left->claim == CLAIM_HELD);
    return order ? order : shard_id_compare(left->shard.id, right->shard.id);
}

static bool gather(Commit *commit, Error *error) {
    const OpenShards *touched = &commit->writer->shards.touched;
    for (size_t i = 0; i < touched->count; i++) {
        OpenShard *shard = touched->items[i];
        if (shard->pending.row_count == 0)
            continue;
        if (!VECTOR_APPEND(&commit->shards, shard))
            return fail_no_memory(error);
        commit->held_count += shard->writer.claim == CLAIM_HELD;
    }
    VECTOR_SORT(&commit->shards, compare_held_first);
    return true;
}

static bool list_targets(Commit *commit, Error *error) {
    for (size_t i = 0; commit->condition && i < commit->shards.count; i++) {
        CommitTarget target = {commit->shards.items[i]->writer.shard.id};
        if (!VECTOR_APPEND(&commit->targets, target))
            return fail_no_memory(error);
    }
    return true;
}

static bool check_targets(Commit *commit, Error *error) {
    for (size_t i = 0; i < commit->shards.count; i++) {
        OpenShard *shard = commit->shards.items[i];
        shard->read_to = commit->targets.items[i].read_to;
        if (!shard_writer_find_end(&shard->writer, error) ||
            !shard_writer_check_unchanged(&shard->writer, &shard->read_to, error))
            return false;
    }
    return true;
}

// Rows that another writer has added matter only if they are among those that were read.
static bool check_condition(Commit *commit, Error *error) {
    CommitCondition *condition = commit->condition;
    for (bool afresh = false; condition; afresh = true) {
        if (!condition->holds(condition, commit->writer->rules.snapshot, commit->targets.items,
                              commit->targets.count, afresh, error))
            return false;
        if (check_targets(commit, error))
            break;
        if (afresh || error->kind != ERROR_CONFLICT)
            return false;
    }
    return true;
}

// Every shard is inspected before any is claimed, so that a refusal evicts nobody.
static bool inspect_unclaimed(Commit *commit, Error *error) {
    for (size_t i = commit->held_count; i < commit->shards.count; i++) {
        ShardWriter *shard = &commit->shards.items[i]->writer;
        if (shard->claim == CLAIM_LOST)
            return shard_writer_fail_fenced(shard, error);
        WalTail *tail = VECTOR_PUSH(&commit->tails);
        if (!tail)
            return fail_no_memory(error);
        if (!shard_writer_inspect(shard, tail, error) ||
            !shard_writer_check_claimable(shard, &tail->manifest, error))
            return false;
    }
    return true;
}

static bool claim_inspected(Commit *commit, Error *error) {
    for (size_t i = 0; i < commit->tails.count; i++) {
        ShardWriter *shard = &commit->shards.items[commit->held_count + i]->writer;
        if (!shard_writer_claim(shard, commit->tails.items[i].manifest, error))
            return false;
    }
    return true;
}

// Whoever flushes our rows, Lance included, must do so above the compaction mark.
static bool pass_marks(Commit *commit, Error *error) {
    for (size_t i = 0; i < commit->shards.count; i++)
        if (!shard_writer_pass_mark(&commit->shards.items[i]->writer, error))
            return false;
    return true;
}

// Until a shard is claimed another writer can add to it, so the condition is checked again.
static bool prepare(Commit *commit, Error *error) {
    Writer *writer = commit->writer;
    bool has_read = commit->condition != NULL;
    if (!gather(commit, error) || !list_targets(commit, error) ||
        ((has_read || writer_should_look_first(writer)) &&
         !writer_verify(writer, commit->shards.items, commit->held_count, error)) ||
        !inspect_unclaimed(commit, error) || !check_condition(commit, error) ||
        !claim_inspected(commit, error) || !pass_marks(commit, error))
        return false;
    return !has_read || commit->tails.count == 0 ||
           (writer_verify(writer, NULL, 0, error) && check_condition(commit, error));
}

// Moves `next` over the entries of one wave.
static bool append_wave(Commit *commit, size_t *next, bool *wrote, Error *error) {
    size_t wave = commit->entries.items[*next].wave;
    commit->appends.count = commit->appended.count = 0;
    for (; *next < commit->entries.count && commit->entries.items[*next].wave == wave; ++*next) {
        WaveEntry *entry = &commit->entries.items[*next];
        OpenShard *shard = entry->shard;
        Append append = {&shard->writer, entry->part.columns ? &entry->part : &shard->pending,
                         commit->condition ? &shard->read_to : NULL};
        if (!VECTOR_APPEND(&commit->appends, append) || !VECTOR_APPEND(&commit->appended, shard))
            return fail_no_memory(error);
    }
    // A later wave must not outlive this one, even in a power cut.
    bool sync = commit->writer->pending.needs_sync || *next < commit->entries.count;
    return shard_writers_append(commit->appends.items, commit->appends.count, sync, wrote, error);
}

static bool append_all(Commit *commit, bool *wrote, Error *error) {
    Writer *writer = commit->writer;
    const OpenShards *last_wave = &commit->appended;
    bool ok = waves_plan(&commit->shards, &writer->pending.moves, &commit->entries, error);
    for (size_t next = 0; ok && next < commit->entries.count;)
        ok = (next == 0 ||
              writer_verify_claims(writer, last_wave->items, last_wave->count, error)) &&
             append_wave(commit, &next, wrote, error);
    return ok;
}

static void commit_free(Commit *commit) {
    for (size_t i = 0; i < commit->tails.count; i++)
        wal_tail_free(&commit->tails.items[i]);
    VECTOR_FREE(&commit->tails);
    VECTOR_FREE(&commit->shards);
    VECTOR_FREE(&commit->targets);
    VECTOR_FREE(&commit->appends);
    VECTOR_FREE(&commit->appended);
}

static bool commit_rows(Writer *writer, CommitCondition *condition, bool *wrote, Error *error) {
    Commit commit = {writer, condition};
    bool ok = prepare(&commit, error) && append_all(&commit, wrote, error);
    waves_free(&commit.entries); // before a refresh can free their schema
    ok = ok && writer_verify(writer, commit.appended.items, commit.appended.count, error);
    commit_free(&commit);
    return ok;
}

bool writer_commit(Writer *writer, CommitCondition *condition, bool *wrote, Error *error) {
    uint64_t mark = writer_mark(writer);
    bool ok = !writer_has_pending_rows(writer) || commit_rows(writer, condition, wrote, error);
    pending_drop(writer);
    writer->rows_done = mark;
    return ok;
}
