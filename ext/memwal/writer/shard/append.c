// Puts batches at the ends of their shards' WALs.
#include "memwal/wal/entry.h"
#include "memwal/wal/replay.h"
#include "memwal/writer/shard/shard_writer.h"

enum {
    APPEND_ATTEMPTS = 1024,
    SYNCS_AT_ONCE = 16,
    ENTRIES_AT_ONCE = 64 // each repeats the schema, so all of them at once could outweigh the rows
};

typedef struct {
    ShardKey key;
    Rope content;
} EncodedEntry;

// An entry that has gone was flushed and deleted, and may have had rows.
bool shard_writer_check_unchanged(ShardWriter *writer, uint64_t *read_to, Error *error) {
    bool changed;
    if (!wal_has_rows(writer->store, writer->shard, *read_to, writer->last_position, &changed,
                      error)) {
        if (error->kind != ERROR_ABSENT)
            return false;
        changed = true;
    }
    if (changed) {
        fail_as(error, ERROR_CONFLICT, "another writer changed it after this transaction read it");
        return shard_writer_fail_within(writer, error);
    }
    *read_to = size_max(*read_to, writer->last_position);
    return true;
}

// Lance does not sync its entries, nor do we when told not to. If a power cut took one of those,
// replay would never reach the entry that follows.
static bool sync_earlier_entries(ShardWriter *writer, Error *error) {
    uint64_t position = size_max(writer->durable_through, writer->memtable.after);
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

static bool prepare_create(const Append *append, bool sync, EncodedEntry *entry,
                           StoreRequest *create, Error *error) {
    ShardWriter *writer = append->writer;
    rope_free(&entry->content);
    entry_tag_make_room(&writer->tag, writer->rules, append->batch->row_count);
    WalLabel label = {writer->epoch, writer->tag.generation,
                      snapshot_version(writer->rules->snapshot)};
    if ((append->read_to && !shard_writer_check_unchanged(writer, append->read_to, error)) ||
        (sync && !sync_earlier_entries(writer, error)) ||
        !wal_entry_encode(append->batch, label, &entry->content, error))
        return false;
    entry->key = wal_entry_key(writer->shard, writer->last_position + 1);
    *create = (StoreRequest){.operation = STORE_CREATE,
                             .key = entry->key.text,
                             .content = &entry->content,
                             .unsynced = !sync};
    return true;
}

// A taken position holds a successor's fence, or a late entry that replay must not skip. The entry
// is read as well as the manifest, because NFS can hide a new manifest for a while.
static bool step_over_entry(ShardWriter *writer, Error *error) {
    uint64_t known = writer->last_position;
    if (!shard_writer_still_ours(writer, error))
        return false;
    writer->last_position = size_max(writer->last_position, known + 1);
    if (shard_writer_catch_up(writer, error))
        return true;
    writer->last_position = size_max(known, writer->memtable.after);
    return false;
}

static bool append_further_on(const Append *append, EncodedEntry *entry, StoreRequest *create,
                              Error *error) {
    ShardWriter *writer = append->writer;
    for (int attempt = 1; create->error.kind == ERROR_TAKEN && attempt < APPEND_ATTEMPTS;
         attempt++) {
        if (!step_over_entry(writer, error) ||
            !prepare_create(append, !create->unsynced, entry, create, error))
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
    writer->tag.rows += append->batch->row_count;
    writer->tag.batches++;
    // Otherwise the MemTable trails, and gets these rows from the WAL when it needs them.
    Error ignored;
    MemTable *memtable = &writer->memtable;
    if (memtable->through == writer->last_position &&
        memtable_adopt(memtable, append->batch, &ignored))
        memtable->through++;
    writer->last_position++;
    writer->end_in_doubt = false;
    if (append->read_to)
        *append->read_to = writer->last_position;
    if (!create->unsynced)
        writer->durable_through = writer->last_position;
    return true;
}

static bool append_together(const Append *appends, size_t count, bool sync, EncodedEntry *entries,
                            StoreRequest *creates, bool *wrote, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!prepare_create(&appends[i], sync, &entries[i], &creates[i], error))
            return false;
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

bool shard_writers_append(Append *appends, size_t count, bool sync, bool *wrote, Error *error) {
    size_t width = size_min(count, ENTRIES_AT_ONCE);
    if (count == 0)
        return true;
    EncodedEntry *entries = calloc(width, sizeof *entries);
    StoreRequest *creates = malloc(width * sizeof *creates);
    bool ok = ((entries && creates) || fail_no_memory(error)) &&
              check_encodable(appends + width, count - width, error);
    for (size_t done = 0; ok && done < count; done += width)
        ok = append_together(appends + done, size_min(width, count - done), sync, entries, creates,
                             wrote, error);
    for (size_t i = 0; entries && i < width; i++)
        rope_free(&entries[i].content);
    free(entries);
    free(creates);
    return ok;
}
