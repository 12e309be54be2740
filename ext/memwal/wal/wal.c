#include "memwal/wal/wal.h"

#include "format/arrow/arrow.h"
#include "util/limits.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define EPOCH_KEY "writer_epoch"

bool wal_encode(const Batch *batch, uint64_t epoch, Rope *entry, Error *error) {
    static const Schema no_fields = {0};
    char epoch_text[24];
    snprintf(epoch_text, sizeof epoch_text, "%" PRIu64, epoch);
    const ArrowMetadata metadata[] = {{EPOCH_KEY, epoch_text}, {"fence_sentinel", "true"}};
    return batch ? arrow_write_stream(batch->schema, metadata, 1, batch, entry, error)
                 : arrow_write_stream(&no_fields, metadata, 2, NULL, entry, error);
}

static bool fail_at_gap(Store *store, Shard shard, uint64_t position, Error *error) {
    fail_as(error, ERROR_ABSENT,
            "there is a gap in the WAL: entry %" PRIu64 " is missing and was not flushed",
            position);
    return fail_in_object(error, store, wal_entry_key(shard, position).text);
}

bool wal_find_end(Store *store, Shard shard, uint64_t *last, Error *error) {
    Buffer files = {0};
    bool ok = shard_list_wal(store, shard, &files, error);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&files, NumberedFile); i++) {
        uint64_t listed = BUFFER_ITEMS(&files, NumberedFile)[i].number;
        while (ok && *last < listed) {
            // A listing can miss an entry that was made while it ran, and yet show a later one.
            StoreInfo info;
            uint64_t next = *last + 1;
            ok = next == listed || store_stat(store, wal_entry_key(shard, next).text, &info, error);
            if (ok)
                *last = next;
            else if (error->kind == ERROR_ABSENT)
                fail_at_gap(store, shard, next, error);
        }
    }
    buffer_free(&files);
    return ok;
}

static bool number_in(const ArrowReader *reader, const char *key, uint64_t *number) {
    Bytes text;
    return arrow_metadata(reader, key, &text) && text_to_u64(text, number);
}

static bool check_entry(const Replay *replay, const ArrowReader *reader, Error *error) {
    uint64_t epoch;
    Bytes unused;
    if (!number_in(reader, EPOCH_KEY, &epoch))
        return fail(error, "the entry has no " EPOCH_KEY);
    if (epoch > replay->highest_epoch)
        return fail_as(error, ERROR_FENCED,
                       "fenced: the entry is from a later writer, of epoch %" PRIu64, epoch);
    return !arrow_metadata(reader, "mem_wal_target_generation", &unused) ||
           fail(error, "the entry is tied to blob files (mem_wal_target_generation), so only "
                       "Lance can flush it");
}

// Lance's cursor can trail what it flushed, so from version 15 it notes each entry's generation.
// Where there is a key, replaying too much is harmless, and safer than trusting the note.
static bool would_repeat_rows(const Replay *replay, const ArrowReader *reader) {
    uint64_t generation;
    return replay->schema->key_count == 0 && number_in(reader, "generation", &generation) &&
           generation < replay->generation;
}

static bool add_batches(const Replay *replay, ArrowReader *reader, MemTable *table, Error *error) {
    for (;;) {
        bool found;
        size_t row_count;
        if (!arrow_next_batch(reader, &found, &row_count, error))
            return false;
        if (!found)
            return true;
        if (row_count == 0)
            continue;
        Batch batch = {0};
        bool ok = batch_init(&batch, replay->schema, error) &&
                  arrow_decode_batch(reader, &batch, error) && memtable_adopt(table, &batch, error);
        batch_free(&batch);
        if (!ok || !memtable_check_limits(table, error))
            return false;
    }
}

static bool add_entry(const Replay *replay, const StoreRequest *read, MemTable *table,
                      Error *error) {
    if (read->error.kind == ERROR_ABSENT)
        return fail_at_gap(replay->store, replay->shard, table->through + 1, error);
    if (read->error.kind != ERROR_NONE) {
        *error = read->error;
        return false;
    }
    ArrowReader *reader = NULL;
    bool ok = arrow_open_stream(buffer_bytes(&read->data), &reader, error) &&
              check_entry(replay, reader, error) &&
              (would_repeat_rows(replay, reader) || add_batches(replay, reader, table, error));
    arrow_close(reader);
    table->through++;
    return ok || fail_in_object(error, replay->store, read->key);
}

bool wal_replay(const Replay *replay, uint64_t last, MemTable *table, Error *error) {
    enum {
        REMOTE_READS = 16
    }; // at once; few, because entries can be large
    if (table->through >= last)
        return true;
    size_t width = replay->store->remote ? REMOTE_READS : 1;
    ShardKey keys[REMOTE_READS];
    StoreRequest *reads = calloc(width, sizeof *reads);
    bool ok = reads || fail_no_memory(error);
    while (ok && table->through < last) {
        size_t count = size_min(width, last - table->through);
        for (size_t i = 0; i < count; i++) {
            keys[i] = wal_entry_key(replay->shard, table->through + 1 + i);
            reads[i].operation = STORE_READ;
            reads[i].key = keys[i].text;
            reads[i].limit = LIMIT_WAL_ENTRY_BYTES;
        }
        store_run(replay->store, reads, count);
        for (size_t i = 0; ok && i < count; i++)
            ok = add_entry(replay, &reads[i], table, error);
    }
    for (size_t i = 0; reads && i < width; i++)
        store_request_free(&reads[i]);
    free(reads);
    if (!ok)
        memtable_reset(table, table->after);
    return ok;
}

bool wal_read_unflushed(Store *store, Shard shard, const Schema *schema, Arena *arena,
                        ShardManifest *manifest, MemTable *table, Error *error) {
    Replay replay = {store, shard, schema, UINT64_MAX, 0};
    for (bool first = true;; first = false) {
        // A gap may only mean that the entries were flushed and deleted as we read.
        Error gap = first ? (Error){0} : *error;
        if (!shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, arena, manifest, error))
            return false;
        uint64_t last = manifest->message ? manifest->message->replay_after : 0;
        if (!first && last <= table->after) {
            *error = gap;
            return false;
        }
        memtable_reset(table, last);
        replay.generation = manifest->message ? manifest->message->current_generation : 0;
        if (wal_find_end(store, shard, &last, error) && wal_replay(&replay, last, table, error))
            return true;
        if (error->kind != ERROR_ABSENT)
            return false;
    }
}
