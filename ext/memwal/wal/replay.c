// Fetches consecutive WAL entries, and decides which of them a MemTable takes.
#include "memwal/wal/replay.h"

#include "memwal/wal/end.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "util/message.h"
#include "util/text.h"

#include <inttypes.h>

static const StoreRequest *fetch(Prefetch *reads, const WalRun *run, uint64_t position,
                                 Error *error) {
    const StoreRequest *read = wal_fetch_or_absent(reads, run, position - run->first, error);
    if (!read || read->error.kind != ERROR_ABSENT)
        return read;
    wal_fail_at_gap(run->store, run->shard, position, error);
    return NULL;
}

// Lance 13 copies the table's key of that name, whose value may have changed since. It cannot find
// a directory that has an id.
static bool may_be_the_tables_own(const Replay *replay, uint64_t generation) {
    const Schema *schema = replay->schema;
    for (size_t i = 0; i < schema->metadata_count; i++) {
        uint64_t value;
        if (strcmp(schema->metadata[i]->key, WAL_GENERATION_KEY) == 0 &&
            (!mem_wal_directory_has_id(&replay->shard.directory) ||
             (text_to_u64(message_bytes(schema->metadata[i]->value), &value) &&
              value == generation)))
            return true;
    }
    return false;
}

// Lance's cursor can trail what it flushed, and then only an entry's generation shows that its rows
// are in an SSTable. We believe that only where nothing else can explain it:
// - Such entries come straight after the cursor. Behind unflushed rows, a low generation means
//   that Lance flushed older, untagged entries under its number.
// - Our first release copied a table's own key of that name, and our cursor never trails.
// A key does not make it harmless to replay them: once their SSTable is compacted, they would undo
// what has been done to their rows in the base table.
static bool is_flushed(const Replay *replay, const MemTable *table, Bytes bytes) {
    WalEntry entry;
    Error left_to_replay;
    return table->row_count == 0 &&
           wal_entry_read(bytes, WAL_HEADER, NULL, NULL, &entry, &left_to_replay) &&
           entry.epoch <= replay->highest_epoch && entry.generation > 0 &&
           entry.generation < replay->generation && !entry.is_ours &&
           !may_be_the_tables_own(replay, entry.generation);
}

static void note_rows(const WalEntry *entry, size_t batch_count, MemTable *table) {
    uint64_t generation = entry->generation;
    if (generation == 0) {
        table->has_untagged_rows = true;
        if (!entry->is_ours)
            table->newest_sign = SIGN_OF_OLD_LANCE;
        return;
    }
    table->newest_sign = SIGN_OF_TAGS;
    if (table->lowest_generation == 0 || generation < table->lowest_generation)
        table->lowest_generation = generation;
    if (generation > table->highest_generation) {
        table->highest_generation = generation;
        table->highest_rows = table->highest_batches = 0;
    }
    table->highest_rows += entry->row_count;
    table->highest_batches += batch_count;
}

// Lance does not see a cut, and may go on behind it with the old generation.
static void forget_cuts(MemTable *table) {
    size_t kept = 0;
    for (size_t i = 0; i < table->notes.count; i++)
        if (!table->notes.items[i].is_cut)
            table->notes.items[kept++] = table->notes.items[i];
    table->notes.count = kept;
    table->cut_generation = 0;
}

// For the MemTable's last entry, whose batches it has taken.
static bool note_entry(const WalEntry *entry, MemTable *table, Error *error) {
    if (entry->epoch > table->last_epoch && table->cut_generation)
        forget_cuts(table);
    table->last_epoch = size_max(table->last_epoch, entry->epoch);
    table->highest_base_version = size_max(table->highest_base_version, entry->base_version);
    if (entry->is_synced)
        table->synced_through = table->through;
    bool is_cut = entry->is_fence && entry->next_generation && entry->epoch == table->last_epoch;
    size_t count = table->notes.count;
    size_t earlier_batches = count ? table->notes.items[count - 1].batch_end : 0;
    if (is_cut)
        table->cut_generation = size_max(table->cut_generation, entry->next_generation);
    else if (entry->row_count > 0)
        note_rows(entry, table->batches.count - earlier_batches, table);
    else
        return true;
    EntryNote note = {table->through, is_cut ? entry->next_generation : entry->generation,
                      entry->token, table->batches.count, is_cut};
    return VECTOR_APPEND(&table->notes, note) || fail_no_memory(error);
}

static bool add_entry(const Replay *replay, const StoreRequest *read, MemTable *table,
                      Error *error) {
    WalEntry entry;
    Bytes bytes = buffer_bytes(&read->data);
    if (is_flushed(replay, table, bytes)) {
        table->skipped_through = table->through;
        return true;
    }
    size_t first = table->batches.count;
    bool readable = wal_entry_read_rows(bytes, read->info.modified, replay->base, replay->schema,
                                        table, &entry, error) &&
                    (!replay->late || late_moves_note(replay->late, &entry, table, first, error));
    if (entry.is_tied_to_blobs && !replay->only_read)
        return fail(error, "the entry is tied to blob files (mem_wal_target_generation), so only "
                           "Lance can flush it");
    // An entry of ours that names a base version never has the table's own key for a generation.
    if (!entry.base_version && may_be_the_tables_own(replay, entry.generation))
        entry.generation = 0;
    if (!readable || (!replay->only_read && !note_entry(&entry, table, error)))
        return false;
    if (replay->only_read && entry.row_count > 0)
        note_rows(&entry, 0, table);
    return entry.epoch <= replay->highest_epoch ||
           fail_as(error, ERROR_FENCED,
                   "fenced: the entry is from a later writer, of epoch %" PRIu64, entry.epoch);
}

bool wal_replay(const Replay *replay, uint64_t last, MemTable *table, Error *error) {
    WalRun run = {replay->store, last - table->through, replay->shard, table->through + 1};
    Prefetch reads = {0};
    bool ok = true;
    while (ok && table->through < last) {
        const StoreRequest *read = fetch(&reads, &run, ++table->through, error);
        ok = read && (add_entry(replay, read, table, error) ||
                      fail_in_object(error, replay->store, read->key));
    }
    prefetch_free(&reads);
    if (!ok)
        memtable_reset(table, table->after);
    return ok;
}

bool wal_replay_own(WalLabel label, Batch *batch, MemTable *table, Error *error) {
    WalEntry entry = {.epoch = label.epoch,
                      .generation = label.generation,
                      .base_version = label.base_version,
                      .token = label.token,
                      .is_synced = label.is_synced,
                      .is_ours = true,
                      .row_count = batch->row_count};
    table->through++;
    if (memtable_adopt(table, batch, error) && note_entry(&entry, table, error))
        return true;
    memtable_reset(table, table->after);
    return false;
}
