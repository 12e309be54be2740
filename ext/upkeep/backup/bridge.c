// The unflushed rows of the backup before may be in the new base table. No one write can both
// publish that and end their replay, and in between they would be doubled or be missing. But a mark
// does hide an SSTable at once, so they are flushed first.
#include "upkeep/backup/parts.h"

#include "memwal/wal/tail.h"
#include "memwal/writer/rules.h"
#include "memwal/writer/shard/upload.h"
#include "util/random.h"

// Entries that name a later generation than the mark's are not in the base table.
static size_t batches_up_to(const MemTable *rows, uint64_t mark, uint64_t *through) {
    size_t count = 0;
    for (size_t i = 0; i < rows->notes.count; i++) {
        const EntryNote *note = &rows->notes.items[i];
        if (note->generation > mark) {
            *through = note->position - 1;
            return count;
        }
        count = note->batch_end;
    }
    *through = rows->through;
    return rows->batches.count;
}

static bool list_sstable(State *state, ShardCopy *shard, Pb__Sstable entry, uint64_t through,
                         Error *error) {
    Pb__ShardManifest next = *shard->held.message;
    Pb__Sstable *added = ARENA_ARRAY(&state->memory, Pb__Sstable, 1);
    next.sstables = ARENA_ARRAY(&state->memory, Pb__Sstable *, next.n_sstables + 1);
    if (!added || !next.sstables ||
        !(entry.path = arena_copy(&state->memory, bytes_of_text(entry.path))))
        return fail_no_memory(error);
    for (size_t i = 0; i < next.n_sstables; i++)
        next.sstables[i] = shard->held.message->sstables[i];
    *added = entry;
    next.sstables[next.n_sstables++] = added;
    next.current_generation = entry.generation + 1;
    next.has_replay_after = true;
    next.replay_after = through;
    return shard_copy_publish(state, shard, &next, error);
}

static bool flush(State *state, ShardCopy *shard, const WriteRules *rules, const MemTable *rows,
                  uint64_t generation, Error *error) {
    Shard id = shard->held.shard;
    uint64_t through;
    uint32_t prefix;
    size_t count = batches_up_to(rows, mem_wal_mark(&state->mem_wal, id.id), &through);
    if (!count || !random_fill(&prefix, sizeof prefix, error))
        return !count;
    ShardKey path = sstable_directory_name(prefix, generation);
    Pb__Sstable entry = PB__SSTABLE__INIT;
    entry.has_generation = true;
    entry.generation = generation;
    entry.path = path.text;
    Upload upload = {state->to->store, sstable_directory_key(id, path.text, &state->memory, error)};
    bool ok = upload.directory &&
              sstable_build(rules->snapshot, &rules->schema->stored, rows->batches.items, count,
                            upload_early_files(&upload), &upload.files, error) &&
              upload_finish(&upload, error) && list_sstable(state, shard, entry, through, error);
    upload_free(&upload);
    return ok;
}

// A table that we cannot flush goes without, and our readers then pass over those entries.
bool bridge_shard(State *state, ShardCopy *shard, Error *error) {
    Destination *to = state->to;
    Shard id = shard->held.shard;
    const Pb__ShardManifest *held = shard->held.message;
    uint64_t generation = size_max(held->current_generation, mem_wal_mark(&to->mem_wal, id.id) + 1);
    if (mem_wal_mark(&state->mem_wal, id.id) < generation ||
        !destination_find(to, wal_entry_key(id, held->replay_after + 1).text))
        return true;
    WriteRules rules;
    WalTail tail = {.base = &to->latest->manifest};
    bool ok = write_rules_read(to->latest, &rules, error)
                  ? wal_tail_read(&tail, to->store, id, &rules.schema->stored, error) &&
                        flush(state, shard, &rules, &tail.rows, generation, error)
                  : !error_ends_query(error);
    wal_tail_free(&tail);
    write_rules_free(&rules);
    return ok;
}
