// Puts batches at the ends of their shards' WALs.
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "memwal/wal/replay.h"
#include "memwal/writer/shard/shard_writer.h"
#include "util/random.h"

enum {
    APPEND_ATTEMPTS = 1024,
    SYNCS_AT_ONCE = 16,
    ENTRIES_AT_ONCE = 64 // each repeats the schema, so all of them at once could outweigh the rows
};

// Every token is odd and has nineteen digits, so that equal rows make entries of equal size.
#define TOKEN_BITS (UINT64_C(1) << 62 | 1)

#define MOST_STAGED_BYTES (256 * KIB) // such an entry is encoded twice

typedef struct {
    ShardKey key;
    Rope content;
} EncodedEntry;

static bool has_touching_rows(const MemTable *rows, const ShardGuard *guard) {
    size_t first = rows->notes.count;
    while (first > 0 && rows->notes.items[first - 1].position > guard->read_to)
        first--;
    for (size_t i = first ? rows->notes.items[first - 1].batch_end : 0; i < rows->batches.count;
         i++)
        if (guard->is_touched_by(guard->context, &rows->batches.items[i]))
            return true;
    return false;
}

bool shard_writer_check_unchanged(ShardWriter *writer, ShardGuard *guard, Error *error) {
    const MemTable *rows = &writer->memtable;
    if (guard->read_to < size_max(writer->flushed_rows_end, rows->skipped_through) ||
        has_touching_rows(rows, guard)) {
        fail_as(error, ERROR_CONFLICT, "another writer changed it after this transaction read it");
        return shard_writer_fail_within(writer, error);
    }
    guard->read_to = size_max(guard->read_to, rows->through);
    return true;
}

// Lance does not sync its entries, nor do we when told not to. If a power cut took one of those,
// replay would never reach the entry that follows.
static bool sync_earlier_entries(ShardWriter *writer, Error *error) {
    uint64_t position = shard_writer_durable_through(writer);
    while (writer->store->traits.needs_sync && position < writer->last_position) {
        ShardKey keys[SYNCS_AT_ONCE];
        StoreRequest syncs[SYNCS_AT_ONCE];
        size_t count = size_min(SYNCS_AT_ONCE, writer->last_position - position);
        for (size_t i = 0; i < count; i++) {
            keys[i] = wal_entry_key(writer->shard, ++position);
            syncs[i] = (StoreRequest){.operation = STORE_SYNC, .key = keys[i].text};
        }
        if (!store_run_all(writer->store, syncs, count, error))
            return shard_writer_blame_successor(writer, error);
    }
    writer->durable_through = position;
    return true;
}

// Another writer may have died before it synced the name of its manifest. Without that manifest,
// replay would start at entries that nobody has synced. One that is gone has a durable successor.
static bool sync_manifest(ShardWriter *writer, Error *error) {
    if (!writer->store->traits.needs_sync || writer->durable_version == writer->watch.version)
        return true;
    ShardKey key = shard_manifest_key(writer->shard, writer->watch.version);
    StoreRequest sync = {.operation = STORE_SYNC, .key = key.text};
    if (!store_run_all(writer->store, &sync, 1, error) && error->kind != ERROR_ABSENT)
        return false;
    writer->durable_version = writer->watch.version;
    return true;
}

// Where a look is cheap it spares the writing of an entry that would find its position taken.
static bool may_be_behind(const Append *append) {
    const ShardWriter *writer = append->writer;
    StoreInfo info;
    Error absent;
    return writer->end_in_doubt ||
           (append->guard && append->guard->read_to > writer->last_position) ||
           (writer->is_joined && writer->store->traits.cheap_requests &&
            store_stat(writer->store, wal_entry_key(writer->shard, writer->last_position + 1).text,
                       &info, &absent));
}

static bool draw_token(uint64_t *token, Error *error) {
    bool ok = random_fill(token, sizeof *token, error);
    *token = *token >> 1 | TOKEN_BITS;
    return ok;
}

static bool encode_entry(const ShardWriter *writer, const Batch *batch, WalLabel *label,
                         EncodedEntry *entry, StoreRequest *create, Error *error) {
    label->epoch = writer->epoch;
    label->base_version = snapshot_version(writer->rules->snapshot);
    label->generation =
        entry_tag_next(writer->beside_old_lance, size_max(writer->generation, writer->least_tag),
                       &writer->memtable, writer->rules, batch->row_count);
    entry->key = wal_entry_key(writer->shard, writer->last_position + 1);
    *create = (StoreRequest){.operation = STORE_CREATE,
                             .key = entry->key.text,
                             .content = &entry->content,
                             .unsynced = !label->is_synced};
    return wal_entry_encode(batch, *label, &entry->content, error);
}

void shard_writer_stage(ShardWriter *writer, const Batch *batch) {
    WalLabel label = {.is_synced = true};
    EncodedEntry entry = {0};
    StoreRequest create;
    Error ignored;
    if (writer->claim == CLAIM_HELD && batch_memory(batch) <= MOST_STAGED_BYTES &&
        draw_token(&label.token, &ignored) &&
        encode_entry(writer, batch, &label, &entry, &create, &ignored)) {
        store_stage(writer->store, &create);
        writer->staged_token = label.token;
    }
    rope_free(&entry.content);
}

// Never steps over an entry unread: it may be a successor's fence, a cut, touch the guard, or take
// the room in a dictionary.
static bool prepare_create(Append *append, bool is_behind, EncodedEntry *entry,
                           StoreRequest *create, Error *error) {
    ShardWriter *writer = append->writer;
    WalLabel *label = &append->label;
    rope_free(&entry->content);
    if (!(is_behind ? shard_writer_reach_end : shard_writer_catch_up)(writer, error) ||
        !shard_writer_make_room(writer, append->batch, append->guard, error) ||
        (append->guard && !shard_writer_check_unchanged(writer, append->guard, error)) ||
        (label->is_synced &&
         (!sync_manifest(writer, error) || !sync_earlier_entries(writer, error))))
        return false;
    return encode_entry(writer, append->batch, label, entry, create, error);
}

// The store has seen another's object at the position. That proves nothing once a vacuum has
// emptied the entry, which may have been an upload of ours that others flushed meanwhile.
static bool holds_anothers_entry(const ShardWriter *writer, uint64_t position) {
    Buffer bytes = {0};
    WalEntry entry;
    Error unsure;
    bool is_whole = wal_fetch_one(writer->store, writer->shard, position, &bytes, &unsure) &&
                    wal_entry_read(buffer_bytes(&bytes), WAL_HEADER, NULL, NULL, &entry, &unsure) &&
                    !entry.is_emptied;
    buffer_free(&bytes);
    return is_whole;
}

static bool pass_taken_position(ShardWriter *writer, StoreRequest *create, Error *error) {
    uint64_t position = ++writer->last_position;
    bool ok = shard_writer_reach_end(writer, error);
    create->maybe_done = create->was_in_doubt && !(ok && writer->memtable.after < position) &&
                         !holds_anothers_entry(writer, position);
    writer->has_company = writer->is_joined;
    return ok && (!create->maybe_done ||
                  shard_writer_fail_overtaken(writer, position, ERROR_FAILED, error));
}

static bool append_further_on(Append *append, EncodedEntry *entry, StoreRequest *create,
                              Error *error) {
    ShardWriter *writer = append->writer;
    for (int attempt = 1; create->error.kind == ERROR_TAKEN && attempt < APPEND_ATTEMPTS;
         attempt++) {
        if (!pass_taken_position(writer, create, error) ||
            !prepare_create(append, false, entry, create, error))
            return false;
        store_run(writer->store, create, 1);
    }
    return true;
}

static bool record_outcome(const Append *append, const StoreRequest *create, Error *error) {
    ShardWriter *writer = append->writer;
    if (create->error.kind != ERROR_NONE) {
        writer->end_in_doubt |= create->maybe_done;
        *error = create->error;
        return false;
    }
    writer->unconfirmed = (EntryNote){++writer->last_position, .token = append->label.token};
    // Otherwise the MemTable trails, and gets these rows from the WAL when it needs them.
    Error ignored;
    (void)!wal_replay_own(append->label, append->batch, &writer->memtable, &ignored);
    if (append->guard)
        append->guard->read_to = writer->last_position;
    if (!create->unsynced)
        writer->durable_through = writer->last_position;
    return true;
}

static bool append_together(Append *appends, size_t count, bool unlocks, EncodedEntry *entries,
                            StoreRequest *creates, bool *wrote, Error *error) {
    for (size_t i = 0; i < count; i++) {
        ShardWriter *writer = appends[i].writer;
        bool is_behind = may_be_behind(&appends[i]);
        writer->has_company = is_behind && writer->is_joined;
        if (!prepare_create(&appends[i], is_behind, &entries[i], &creates[i], error))
            return false;
    }
    creates->unlocks = unlocks;
    store_run(appends->writer->store, creates, count);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        Error later, *report = ok ? error : &later;
        ok &= append_further_on(&appends[i], &entries[i], &creates[i], report) &&
              record_outcome(&appends[i], &creates[i], report);
        *wrote |= creates[i].error.kind == ERROR_NONE || creates[i].maybe_done;
    }
    return ok;
}

// A batch that cannot be an entry must stop the commit before any other is written.
static bool check_encodable(const Append *appends, size_t count, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        Rope trial = {0};
        ok = wal_entry_encode(appends[i].batch, (WalLabel){0}, &trial, error);
        rope_free(&trial);
    }
    return ok;
}

bool shard_writers_append(Append *appends, size_t count, bool sync, bool unlocks, bool *wrote,
                          Error *error) {
    size_t width = size_min(count, ENTRIES_AT_ONCE);
    if (count == 0)
        return true;
    EncodedEntry *entries = calloc(width, sizeof *entries);
    StoreRequest *creates = malloc(width * sizeof *creates);
    bool ok = ((entries && creates) || fail_no_memory(error)) &&
              check_encodable(appends + width, count - width, error);
    for (size_t i = 0; ok && i < count; i++) {
        WalLabel *label = &appends[i].label;
        label->token = appends[i].writer->staged_token;
        appends[i].writer->staged_token = 0;
        ok = label->token || draw_token(&label->token, error);
        label->is_synced = sync;
        appends[i].writer->wrote_ghost = false;
    }
    for (size_t done = 0; ok && done < count; done += width)
        ok = append_together(appends + done, size_min(width, count - done), unlocks && count == 1,
                             entries, creates, wrote, error);
    for (size_t i = 0; entries && i < width; i++)
        rope_free(&entries[i].content);
    free(entries);
    free(creates);
    return ok;
}
