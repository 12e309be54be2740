// Reads the shards in rounds, as memwal/view/load.c does, until they have held still. Where they
// never do, the entries that the last round finds are late, and count without their tombstones.
#include "upkeep/backup/parts.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/cut_off.h"
#include "memwal/wal/end.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "memwal/wal/late.h"
#include "memwal/wal/tail.h"
#include "store/turns.h"

enum {
    MOST_ROUNDS = 200
};

typedef struct {
    State *state;
    VECTOR(size_t) due; // the shards to read next
    ShardId last;       // the shard in which news was found last
    bool has_last;      // and after all others were read
    bool has_news;
    bool has_flush;  // of rows that no round had seen, whose tombstones cannot be left out
    bool has_backup; // news in a shard that a backup writes, in whatever order
} Round;

static uint64_t cursor_of(const ShardCopy *shard) {
    return shard->source.message ? shard->source.message->replay_after : 0;
}

static uint64_t end_of(const ShardCopy *shard) {
    return cursor_of(shard) + shard->entries.count;
}

// Only what lies above the cursor of a manifest that was read afterwards is sure to be no ghost.
static bool follow_manifest(State *state, ShardCopy *shard, Error *error) {
    Shard id = shard->source.shard;
    uint64_t cursor = cursor_of(shard);
    Lineage lineage;
    if (!shard_watch_latest(state->source, id, shard_watch_of(&shard->source), &state->memory,
                            &shard->source, &lineage, error))
        return false;
    if (!shard->source.message || cursor_of(shard) < cursor)
        return fail_as(error, ERROR_ABSENT, "%s/%s: the shard was deleted", state->source->uri,
                       shard_key(id).text);
    size_t flushed = size_min(cursor_of(shard) - cursor, shard->entries.count);
    for (size_t i = 0; i < shard->entries.count; i++) {
        if (i < flushed) {
            state->entry_bytes -= shard->entries.items[i].content.size;
            buffer_free(&shard->entries.items[i].content);
        } else {
            shard->entries.items[i - flushed] = shard->entries.items[i];
        }
    }
    shard->entries.count -= flushed;
    return true;
}

// An entry that has gone stays empty.
static bool fetch_entries(State *state, ShardCopy *shard, uint64_t end, Error *error) {
    uint64_t have = size_min(end_of(shard), end);
    WalRun run = {state->source, end - have, shard->source.shard, have + 1};
    Prefetch reads = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < run.count; i++) {
        StoreRequest *read = wal_fetch_or_absent(&reads, &run, i, error);
        ok = read &&
             (VECTOR_APPEND(&shard->entries, ((EntryCopy){read->data, read->info.modified})) ||
              fail_no_memory(error));
        if (!ok)
            break;
        state->entry_bytes += read->data.size;
        read->data = (Buffer){0};
        if (state->entry_bytes > LIMIT_UNFLUSHED_BYTES)
            ok = fail_over_limit(error, "%s: its unflushed rows are over %zu GiB; flush them first",
                                 state->source->uri, LIMIT_UNFLUSHED_BYTES / GIB);
    }
    prefetch_free(&reads);
    return ok;
}

// A directory that turns out to be no shard yet is left without a manifest.
static bool read_shard(void *context, size_t index, Error *error) {
    Round *round = context;
    State *state = round->state;
    ShardCopy *shard = &state->shards.items[round->due.items[index]];
    Shard id = shard->source.shard;
    WalTail tail = {0};
    bool ok = wal_tail_read(&tail, state->source, id, NULL, error);
    bool exists = shard->source.message || tail.manifest.message;
    uint64_t end = tail.end, seen = end_of(shard);
    wal_tail_free(&tail);
    if (!ok || !exists)
        return ok && (!end || fail_as(error, ERROR_ABSENT,
                                      "%s/%s: the shard has WAL entries, but no manifest",
                                      state->source->uri, shard_key(id).text));
    if (!follow_manifest(state, shard, error) || !fetch_entries(state, shard, end, error) ||
        !follow_manifest(state, shard, error))
        return false;
    shard->late = size_min(end_of(shard) - seen, shard->entries.count);
    round->has_flush |= cursor_of(shard) > seen;
    bool is_backup = shard_is_untouched_backup(shard->source.message);
    round->has_backup |= is_backup;
    if (is_backup || end_of(shard) > seen) {
        round->has_news = true;
        round->has_last = !is_backup && (!state->source->turns || round->due.count == 1);
        round->last = id.id;
    }
    return true;
}

static bool read_due(Round *round, Error *error) {
    State *state = round->state;
    StoreTasks reads = {read_shard, round, round->due.count, state->mem_wal.directory.name};
    bool ok = store_run_tasks(state->source, &reads, error);
    round->due.count = 0;
    return ok;
}

static bool read_known_shards(Round *round, Error *error) {
    State *state = round->state;
    ShardLooks looks = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < state->shards.count; i++) {
        ShardCopy *shard = &state->shards.items[i];
        for (; shard->late; shard->late--)
            buffer_free(&shard->entries.items[shard->entries.count - shard->late].stand_in);
        ShardLook look = {shard->source.shard, shard_watch_of(&shard->source), end_of(shard), i,
                          shard_is_untouched_backup(shard->source.message)};
        ok = (round->has_last && shard_id_equal(look.shard.id, round->last)) ||
             VECTOR_APPEND(&looks, look) || fail_no_memory(error);
    }
    ok = ok && shard_looks_run(state->source, &looks, error);
    for (size_t i = 0; ok && i < looks.count; i++)
        ok = !looks.items[i].has_moved || VECTOR_APPEND(&round->due, looks.items[i].item) ||
             fail_no_memory(error);
    VECTOR_FREE(&looks);
    return ok && read_due(round, error);
}

static int compare_shards(const void *a, const void *b) {
    return shard_copy_compare_id(&((const ShardCopy *)a)->source.shard.id, b);
}

static bool read_new_shards(Round *round, CutOffCheck *cut_off, Error *error) {
    State *state = round->state;
    ShardList listed = {0};
    bool ok = shard_list_whole(state->source, snapshot_version(state->latest),
                               state->mem_wal.directory, cut_off, &listed, error);
    size_t count = 0, kept = state->shards.count;
    for (size_t i = 0; ok && i < listed.count; i++)
        if (!VECTOR_SEARCH(&state->shards, &listed.items[i].id, shard_copy_compare_id))
            listed.items[count++] = listed.items[i];
    for (size_t i = 0; ok && i < count; i++)
        ok = (VECTOR_APPEND(&round->due, state->shards.count) &&
              VECTOR_APPEND(&state->shards, ((ShardCopy){.source.shard = listed.items[i]}))) ||
             fail_no_memory(error);
    VECTOR_FREE(&listed);
    if (!ok || !read_due(round, error))
        return false;
    for (size_t i = kept; i < state->shards.count; i++)
        if (state->shards.items[i].source.message)
            state->shards.items[kept++] = state->shards.items[i];
    state->shards.count = kept;
    VECTOR_SORT(&state->shards, compare_shards);
    return true;
}

static bool check_entries(const State *state, const ShardCopy *shard, Error *error) {
    Shard id = shard->source.shard;
    for (size_t i = 0; i < shard->entries.count; i++) {
        uint64_t position = cursor_of(shard) + 1 + i;
        const EntryCopy *copy = &shard->entries.items[i];
        WalEntry entry = {.is_emptied = true};
        if (copy->content.size &&
            !wal_entry_read(buffer_bytes(&copy->content), WAL_HEADER, NULL, NULL, &entry, error))
            return fail_in_object(error, state->source, wal_entry_key(id, position).text);
        if (entry.is_emptied)
            return wal_fail_at_gap(state->source, id, position, error);
        if (entry.is_tied_to_blobs) {
            fail_unsupported(error, "its rows are tied to blob files; have Lance flush them first");
            return fail_in_object(error, state->source, wal_entry_key(id, position).text);
        }
    }
    return true;
}

// Rows that were written under a later schema, or after a restore, do not belong on this version.
static bool check_version_fits(State *state, Error *error) {
    Snapshot *now;
    MemWalIndex index;
    if (!snapshot_open(state->source, NULL, TABLE_READ, &now, error))
        return false;
    const Pb__Manifest *a = state->latest->manifest.message, *b = now->manifest.message;
    bool ok = mem_wal_index_read(&now->manifest, &index, error);
    bool fits = ok && a->n_fields == b->n_fields && index.details &&
                strcmp(index.directory.name, state->mem_wal.directory.name) == 0;
    for (size_t i = 0; fits && i < a->n_fields; i++)
        fits = a->fields[i]->id == b->fields[i]->id &&
               strcmp(a->fields[i]->name, b->fields[i]->name) == 0 &&
               strcmp(a->fields[i]->logical_type, b->fields[i]->logical_type) == 0;
    for (size_t i = 0; fits && i < state->mem_wal.mark_count; i++)
        fits = mem_wal_mark(&index, state->mem_wal.marks[i].shard) >=
               state->mem_wal.marks[i].generation;
    snapshot_release(now);
    return ok && (fits || fail_as(error, ERROR_ABSENT, "%s: its columns or its MemWAL changed",
                                  state->source->uri));
}

static bool run_rounds(Round *round, Error *error) {
    State *state = round->state;
    CutOffCheck cut_off = {0};
    for (int number = 0; number <= MOST_ROUNDS; number++) {
        round->has_news = round->has_flush = round->has_backup = false;
        if (!read_known_shards(round, error) || !read_new_shards(round, &cut_off, error))
            return false;
        bool has_tombstones = state->latest->schema.key_count > 0, is_done = true;
        if (round->has_news && (number < ROUNDS_FOR_STILLNESS || round->has_backup ||
                                (round->has_flush && has_tombstones)))
            continue;
        for (size_t i = 0; i < state->shards.count; i++)
            if (!check_entries(state, &state->shards.items[i], error))
                return false;
        if (!check_version_fits(state, error) ||
            (round->has_news && has_tombstones && !stand_ins_make(state, &is_done, error)))
            return false;
        if (is_done)
            return true;
    }
    return fail_as_restless(state->source, error);
}

bool tails_read(State *state, Error *error) {
    Round round = {state};
    bool ok = run_rounds(&round, error);
    VECTOR_FREE(&round.due);
    return ok;
}
