// Reads the end of a WAL and its manifest in the order that makes them agree. Entries are deleted
// only at or below the cursor, so whatever lies above the cursor of a manifest that was read
// afterwards was there to be found.
#include "memwal/wal/tail.h"

#include "memwal/shard/backlog.h"
#include "memwal/wal/end.h"
#include "memwal/wal/replay.h"

// A WAL of up to this many entries is listed every time, which costs no more than probing it.
#define SHORT_LISTING(store) ((store)->traits.cheap_requests ? 128 : 1000)

static uint64_t cursor_of(const WalTail *tail) {
    return tail->manifest.message ? tail->manifest.message->replay_after : 0;
}

static uint64_t generation_of(const WalTail *tail) {
    return tail->manifest.message ? tail->manifest.message->current_generation : 0;
}

void wal_tail_free(WalTail *tail) {
    memtable_reset(&tail->rows, 0);
    arena_free(&tail->memory);
    *tail = (WalTail){0};
}

// `continues` says that it is certainly the shard that the tail has seen before.
static bool read_manifest(WalTail *tail, Store *store, Shard shard, bool *continues, Error *error) {
    ShardWatch watch = shard_watch_of(&tail->manifest);
    *continues = tail->manifest.message && shard_watch_check(store, shard, watch);
    if (*continues)
        return true;
    uint64_t cursor = cursor_of(tail), generation = generation_of(tail);
    // A backup may replace entries of its copy, and then publishes a manifest.
    bool is_backup = shard_is_untouched_backup(tail->manifest.message);
    Lineage lineage;
    arena_reset(&tail->memory);
    if (!shard_watch_latest(store, shard, watch, &tail->memory, &tail->manifest, &lineage, error))
        return false;
    *continues = lineage == LINEAGE_SAME;
    if (!*continues || is_backup || cursor != cursor_of(tail) || generation != generation_of(tail))
        memtable_reset(&tail->rows, cursor_of(tail));
    return true;
}

static bool find_by_probing(WalTail *tail, Store *store, Shard shard, bool *found, Error *error) {
    bool continues = false;
    *found = false;
    if (tail->listed <= SHORT_LISTING(store))
        return true;
    bool ok = wal_probe_end(store, shard, &tail->end, found, error) &&
              (!*found || read_manifest(tail, store, shard, &continues, error));
    *found = continues && tail->end >= cursor_of(tail);
    return ok;
}

static bool find_by_listing(WalTail *tail, Store *store, Shard shard, Error *error) {
    WalPositions positions = {0};
    bool continues;
    bool ok = wal_list_positions(store, shard, &positions, error) &&
              read_manifest(tail, store, shard, &continues, error);
    tail->listed = positions.count;
    tail->end = ok ? cursor_of(tail) : 0;
    ok = ok && wal_follow_listing(store, shard, &positions, &tail->end, error);
    VECTOR_FREE(&positions);
    return ok;
}

static bool read_once(WalTail *tail, Store *store, Shard shard, const Schema *schema,
                      bool *has_read, Error *error) {
    bool found;
    if (!find_by_probing(tail, store, shard, &found, error) ||
        (!found && !find_by_listing(tail, store, shard, error)))
        return false;
    if (tail->rows.after != cursor_of(tail) || tail->rows.through > tail->end)
        memtable_reset(&tail->rows, cursor_of(tail));
    *has_read = schema && tail->rows.through < tail->end;
    Replay replay = {store,           shard,      schema,    UINT64_MAX, generation_of(tail),
                     tail->only_read, tail->base, tail->late};
    return !schema || wal_replay(&replay, tail->end, &tail->rows, error);
}

// A writer that stalled can put an entry where a vacuum has freed a flushed one's position. So what
// was read counts only if it lies above the cursor of a manifest that is read afterwards.
static bool read_settled(WalTail *tail, Store *store, Shard shard, const Schema *schema,
                         Error *error) {
    for (bool continues, has_read;;) {
        if (!read_once(tail, store, shard, schema, &has_read, error))
            return false;
        uint64_t cursor = cursor_of(tail);
        // Entries that have lost their manifest have no cursor that could pass them.
        if (!has_read || !tail->manifest.message)
            return true;
        if (!read_manifest(tail, store, shard, &continues, error))
            return false;
        if (tail->rows.through == tail->end && cursor_of(tail) == cursor)
            return true;
    }
}

bool wal_tail_read(WalTail *tail, Store *store, Shard shard, const Schema *schema, Error *error) {
    if (strcmp(tail->manifest.shard.directory.name, shard.directory.name) != 0 ||
        !shard_id_equal(tail->manifest.shard.id, shard.id)) {
        WalTail fresh = {.only_read = tail->only_read, .base = tail->base, .late = tail->late};
        wal_tail_free(tail);
        *tail = fresh;
    }
    uint64_t cursor_at_gap = 0;
    for (bool first = true; !read_settled(tail, store, shard, schema, error); first = false) {
        // A gap may only mean that the entries were flushed and deleted as we read.
        if (error->kind != ERROR_ABSENT || (!first && cursor_of(tail) <= cursor_at_gap)) {
            wal_tail_free(tail);
            return false;
        }
        cursor_at_gap = cursor_of(tail);
        tail->listed = 0;
    }
    return true;
}
