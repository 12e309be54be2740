// Takes the pending rows to the WAL: checks, claims, appends and checks again.
#include "memwal/writer/state.h"
#include "store/turns.h"

enum {
    ATTEMPTS = 16
};

typedef struct {
    Writer *writer;
    CommitCondition *condition;
    bool afresh;       // an earlier attempt met rows that the condition had not seen
    bool is_final;     // another attempt would fail as this one has
    OpenShards shards; // those with pending rows, the ones that we hold first
    size_t held_count;
    VECTOR(CommitTarget) targets; // the same shards, for the condition
    VECTOR(WalTail) tails;        // of the others
    WaveEntries entries;
    VECTOR(Append) appends; // of one wave
    bool is_one_entry;
    OpenShards appended; // their shards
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

static bool for_shards(Commit *commit, bool (*task)(void *, size_t, Error *), size_t count,
                       Error *error) {
    const Writer *writer = commit->writer;
    return store_run_tasks(writer->store,
                           &(StoreTasks){task, commit, count, writer->rules.index.directory.name},
                           error);
}

// One entry checks its own guard as it takes its place. Of several, none may be written unless all
// can be.
static bool check_target(void *context, size_t index, Error *error) {
    const Commit *commit = context;
    CommitCondition *condition = commit->condition;
    OpenShard *shard = commit->shards.items[index];
    ShardWriter *writer = &shard->writer;
    shard->guard =
        (ShardGuard){commit->targets.items[index].read_to, condition->is_touched_by, condition};
    bool may_be_behind = writer->end_in_doubt || shard->guard.read_to > writer->last_position ||
                         (writer->is_joined && commit->shards.count > 1);
    return (writer->claim != CLAIM_HELD ||
            (may_be_behind ? shard_writer_reach_end : shard_writer_catch_up)(writer, error)) &&
           shard_writer_check_unchanged(writer, &shard->guard, error);
}

static bool check_condition(Commit *commit, Error *error) {
    CommitCondition *condition = commit->condition;
    if (!condition)
        return true;
    commit->is_final =
        !condition->holds(condition, commit->writer->rules.snapshot, commit->targets.items,
                          commit->targets.count, commit->afresh, error);
    return !commit->is_final && for_shards(commit, check_target, commit->shards.count, error);
}

// A shard that was lost is ours again once another of our writers has claimed it.
static bool inspect_shard(void *context, size_t index, Error *error) {
    Commit *commit = context;
    ShardWriter *shard = &commit->shards.items[commit->held_count + index]->writer;
    WalTail *tail = &commit->tails.items[index];
    if (!shard_writer_inspect(shard, tail, error))
        return false;
    if (shard->claim != CLAIM_LOST || manifest_is_shared(tail->manifest.message))
        return shard_writer_check_claimable(shard, &tail->manifest, error);
    commit->is_final = true;
    return shard_writer_fail_fenced(shard, error);
}

// Every shard is inspected before any is claimed, so that a refusal evicts nobody.
static bool inspect_unclaimed(Commit *commit, Error *error) {
    for (size_t i = commit->held_count; i < commit->shards.count; i++)
        if (!VECTOR_PUSH(&commit->tails))
            return fail_no_memory(error);
    return for_shards(commit, inspect_shard, commit->tails.count, error);
}

static bool claim_shard(void *context, size_t index, Error *error) {
    const Commit *commit = context;
    return shard_writer_claim(&commit->shards.items[commit->held_count + index]->writer,
                              commit->tails.items[index].manifest, error);
}

// Whoever flushes our rows, Lance included, must do so above the compaction mark.
static bool pass_marks(Commit *commit, Error *error) {
    for (size_t i = 0; i < commit->shards.count; i++)
        if (!shard_writer_pass_mark(&commit->shards.items[i]->writer,
                                    commit->writer->pending.needs_sync, error))
            return false;
    return true;
}

// Until a shard is claimed another writer can add to it, so the condition is checked again.
static bool prepare(Commit *commit, Error *error) {
    Writer *writer = commit->writer;
    bool has_read = commit->condition != NULL;
    if (!gather(commit, error) || !list_targets(commit, error) ||
        ((has_read || commit->afresh || writer_should_look_first(writer)) &&
         !writer_verify(writer, commit->shards.items, commit->held_count, error)) ||
        !inspect_unclaimed(commit, error) || !check_condition(commit, error) ||
        !for_shards(commit, claim_shard, commit->tails.count, error) || !pass_marks(commit, error))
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
        Append append = {&shard->writer,
                         entry->part.columns ? &entry->part : &shard->pending,
                         commit->condition ? &shard->guard : NULL,
                         {.ends_move = wave > 0}};
        if (!VECTOR_APPEND(&commit->appends, append) || !VECTOR_APPEND(&commit->appended, shard))
            return fail_no_memory(error);
    }
    // A later wave must not outlive this one, even in a power cut.
    bool is_last = *next == commit->entries.count;
    return shard_writers_append(commit->appends.items, commit->appends.count,
                                commit->writer->pending.needs_sync || !is_last, is_last, wrote,
                                error);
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

// Rows that nobody replays were not written. Any other failure leaves that open.
static bool confirm(Commit *commit, bool *wrote, Error *error) {
    Writer *writer = commit->writer;
    if (writer_verify(writer, commit->appended.items, commit->appended.count, error))
        return true;
    if (error->kind == ERROR_CONFLICT && commit->is_one_entry)
        *wrote = !commit->shards.items[0]->writer.wrote_ghost;
    return false;
}

static bool is_worth_another_attempt(const Commit *commit, const Error *error) {
    return !commit->is_final && writer_has_pending_rows(commit->writer) &&
           (error->kind == ERROR_CONFLICT || error->kind == ERROR_CLAIM_LOST ||
            error->kind == ERROR_SCHEMA_CHANGED);
}

static bool commit_rows(Writer *writer, CommitCondition *condition, bool *wrote, Error *error) {
    for (int attempt = 1;; attempt++) {
        Commit commit = {writer, condition, attempt > 1};
        bool written = false, ok = prepare(&commit, error) && append_all(&commit, &written, error);
        bool goes_on =
            !ok && !written && attempt < ATTEMPTS && is_worth_another_attempt(&commit, error);
        commit.is_one_entry = commit.entries.count == 1;
        waves_free(&commit.entries); // before a refresh can free their schema
        ok = ok && confirm(&commit, &written, error);
        commit_free(&commit);
        *wrote |= written;
        if (!goes_on)
            return ok;
    }
}

bool writer_has_company(const Writer *writer) {
    const OpenShards *touched = &writer->shards.touched;
    for (size_t i = 0; i < touched->count; i++)
        if (touched->items[i]->writer.has_company)
            return true;
    return false;
}

void writer_stage(Writer *writer) {
    const OpenShards *touched = &writer->shards.touched;
    if (writer->store->stage && writer->store->held == STORE_UNLOCKED &&
        writer->pending.needs_sync && touched->count == 1 && writer_has_company(writer) &&
        writer_has_pending_rows(writer))
        shard_writer_stage(&touched->items[0]->writer, &touched->items[0]->pending);
}

bool writer_commit(Writer *writer, CommitCondition *condition, bool *wrote, Error *error) {
    uint64_t mark = writer_mark(writer);
    bool ok = !writer_has_pending_rows(writer) || commit_rows(writer, condition, wrote, error);
    pending_drop(writer);
    writer->rows_done = mark;
    return ok;
}
