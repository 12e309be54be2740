// Reads the entries that a writer has not written, and the manifest after them. Entries are deleted
// only at or below a cursor, so one above the cursor of a later manifest is the first that lay
// there.
#include "memwal/wal/end.h"
#include "memwal/wal/replay.h"
#include "memwal/writer/shard/shard_writer.h"

enum {
    FENCE_ATTEMPTS = 1024,
    FENCE_PATIENCE_MS = 250
};

static bool look_at_manifest(ShardWriter *writer, Error *error) {
    return shard_watch_check(writer->store, writer->shard, writer->watch) ||
           shard_writer_still_ours(writer, error);
}

// After a failure, which may only mean that the entries were flushed and deleted as we read.
static bool cursor_has_passed(ShardWriter *writer, uint64_t cursor, Error *error) {
    ErrorKind kind = error->kind;
    shard_writer_blame_successor(writer, error);
    return kind == ERROR_ABSENT && error->kind == kind && writer->memtable.after > cursor;
}

static bool replay(ShardWriter *writer, Error *error) {
    Replay replay = {writer->store, writer->shard,      &writer->rules->schema->stored,
                     writer->epoch, writer->generation, .base = &writer->rules->snapshot->manifest};
    return wal_replay(&replay, writer->last_position, &writer->memtable, error);
}

bool shard_writer_catch_up(ShardWriter *writer, Error *error) {
    while (writer->memtable.through < writer->last_position) {
        uint64_t cursor = writer->memtable.after;
        if (replay(writer, error) ? !look_at_manifest(writer, error)
                                  : !cursor_has_passed(writer, cursor, error))
            return false;
    }
    return true;
}

static bool find_end(ShardWriter *writer, Error *error) {
    uint64_t last = writer->last_position;
    bool is_end;
    if (!wal_probe_end(writer->store, writer->shard, &last, &is_end, error) ||
        (!is_end && !wal_find_end(writer->store, writer->shard, &last, error)))
        return false;
    writer->last_position = last;
    return true;
}

// A free position is the end only if no cursor has reached it.
bool shard_writer_reach_end(ShardWriter *writer, Error *error) {
    for (uint64_t found = 0; found != writer->last_position + 1;) {
        uint64_t cursor = writer->memtable.after;
        if (!find_end(writer, error) || !replay(writer, error)) {
            if (!cursor_has_passed(writer, cursor, error))
                return false;
            continue;
        }
        found = writer->last_position + 1;
        if (!look_at_manifest(writer, error))
            return false;
    }
    writer->end_in_doubt = false;
    return shard_writer_catch_up(writer, error);
}

static int fence_patience(void *context) {
    (void)context;
    return FENCE_PATIENCE_MS;
}

// Writers that take turns by the lock would win every position. The lock only helps, though.
static bool wait_for_turn(const ShardWriter *writer) {
    Error ignored;
    return writer->is_joined && writer->store->held == STORE_UNLOCKED &&
           store_lock(writer->store, STORE_LOCK_EXCLUSIVE, (Patience){fence_patience}, &ignored);
}

static bool try_fence(ShardWriter *writer, uint64_t next_generation, Error *error) {
    Rope fence = {0};
    ShardKey key = wal_entry_key(writer->shard, writer->last_position + 1);
    StoreRequest create = {.operation = STORE_CREATE, .key = key.text, .content = &fence};
    bool ok = wal_fence_encode(writer->epoch, next_generation, &fence, error) &&
              store_run_all(writer->store, &create, 1, error);
    rope_free(&fence);
    writer->end_in_doubt |= !ok && create.maybe_done;
    writer->last_position += ok || error->kind == ERROR_TAKEN;
    return ok;
}

bool shard_writer_put_fence(ShardWriter *writer, Error *error) {
    for (int attempt = 1; !try_fence(writer, 0, error); attempt++)
        if (error->kind != ERROR_TAKEN || attempt == FENCE_ATTEMPTS ||
            !shard_writer_reach_end(writer, error))
            return false;
    return shard_writer_catch_up(writer, error);
}

bool shard_writer_put_cut(ShardWriter *writer, uint64_t generation, Error *error) {
    const MemTable *rows = &writer->memtable;
    uint64_t open = entry_tag_open(generation, rows);
    bool has_turn = wait_for_turn(writer);
    bool ok = !has_turn || shard_writer_reach_end(writer, error);
    // Meanwhile another writer may have cut or flushed.
    if (ok && rows->row_count > 0 && entry_tag_open(generation, rows) == open &&
        writer->generation <= generation)
        ok = try_fence(writer, open + 1, error) || error->kind == ERROR_TAKEN;
    if (has_turn)
        store_unlock(writer->store);
    return ok;
}
