// Reads the shards after the base table, as a reader does: a compaction and a vacuum in between
// then show as a gap.
#include "upkeep/backup/parts.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/cut_off.h"
#include "memwal/sstable/hidden.h"
#include "memwal/wal/end.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "memwal/wal/tail.h"
#include "upkeep/vacuum/retention.h"

#include <inttypes.h>

// An entry that has gone stays empty.
static bool fetch_entries(State *state, ShardCopy *shard, const WalTail *tail, Error *error) {
    uint64_t cursor = tail->manifest.message->replay_after;
    WalRun run = {state->source, tail->end - cursor, tail->manifest.shard, cursor + 1};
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

// Only what lies above the cursor of a manifest that was read afterwards is sure to be no ghost.
static bool settle_entries(State *state, ShardCopy *shard, uint64_t cursor, Error *error) {
    const ShardManifest *manifest = &shard->source;
    if (!manifest->message || manifest->message->replay_after < cursor)
        return fail_as(error, ERROR_ABSENT, "%s/%s: the shard was deleted", state->source->uri,
                       shard_key(manifest->shard).text);
    size_t flushed = size_min(manifest->message->replay_after - cursor, shard->entries.count);
    for (size_t i = 0; i < shard->entries.count; i++) {
        if (i < flushed)
            buffer_free(&shard->entries.items[i].content);
        else
            shard->entries.items[i - flushed] = shard->entries.items[i];
    }
    shard->entries.count -= flushed;
    for (size_t i = 0; i < shard->entries.count; i++) {
        uint64_t position = manifest->message->replay_after + 1 + i;
        const EntryCopy *copy = &shard->entries.items[i];
        WalEntry entry = {.is_emptied = true};
        if (copy->content.size &&
            !wal_entry_read(buffer_bytes(&copy->content), WAL_HEADER, NULL, NULL, &entry, error))
            return fail_in_object(error, state->source,
                                  wal_entry_key(manifest->shard, position).text);
        if (entry.is_emptied)
            return wal_fail_at_gap(state->source, manifest->shard, position, error);
        if (entry.is_tied_to_blobs) {
            fail_unsupported(error, "its rows are tied to blob files; have Lance flush them first");
            return fail_in_object(error, state->source,
                                  wal_entry_key(manifest->shard, position).text);
        }
    }
    return true;
}

static bool read_shard(State *state, Shard id, Error *error) {
    WalTail tail = {0};
    bool ok = wal_tail_read(&tail, state->source, id, NULL, error);
    if (ok && tail.manifest.message) {
        ShardCopy *shard = VECTOR_PUSH(&state->shards);
        ok = (shard || fail_no_memory(error)) && fetch_entries(state, shard, &tail, error) &&
             shard_manifest_read(state->source, id, SHARD_MANIFEST_LATEST, &state->memory,
                                 &shard->source, error) &&
             settle_entries(state, shard, tail.manifest.message->replay_after, error);
    } else if (ok && tail.end) {
        ok = fail_as(error, ERROR_ABSENT, "%s/%s: the shard has WAL entries, but no manifest",
                     state->source->uri, shard_key(id).text);
    }
    wal_tail_free(&tail);
    return ok;
}

// Compacted SSTables stay out, unless a tag or a vector index needs them or a mark may hide them.
static bool trim_list(State *state, ShardManifest *shard, const Retention *retention,
                      Inheritance *inheritance, Error *error) {
    Pb__ShardManifest *message = shard->message;
    uint64_t mark = mem_wal_mark(&state->mem_wal, shard->shard.id);
    GenerationGap gap = generation_gap_above(generations_of(message).gap, mark);
    const Pb__Sstable *unproved;
    if (gap.first)
        return fail_as(error, ERROR_ABSENT,
                       "%s/%s: generation %" PRIu64 " is neither listed nor compacted",
                       state->source->uri, shard_key(shard->shard).text, gap.first);
    if (!sstables_check_none_hidden(
            &(HiddenSearch){inheritance, &state->latest->manifest, shard, mark}, &unproved, error))
        return false;
    while (!unproved && message->n_sstables && message->sstables[0]->generation <= mark &&
           !retention_reason(retention, shard->shard.id, message->sstables[0]->generation)) {
        message->sstables++;
        message->n_sstables--;
    }
    return true;
}

// A vacuum takes an SSTable off the list before it deletes any of its files.
static bool check_still_listed(State *state, const ShardManifest *shard, Error *error) {
    Arena memory = {0};
    ShardManifest now;
    const char *oldest = shard->message->sstables[0]->path;
    bool ok = shard_manifest_read(state->source, shard->shard, SHARD_MANIFEST_LATEST, &memory, &now,
                                  error),
         is_listed = false;
    for (size_t i = 0; ok && now.message && i < now.message->n_sstables; i++)
        is_listed |= strcmp(now.message->sstables[i]->path, oldest) == 0;
    arena_free(&memory);
    return ok && (is_listed || fail_as(error, ERROR_ABSENT, "%s/%s: a vacuum has taken %s",
                                       state->source->uri, shard_key(shard->shard).text, oldest));
}

static bool copy_sstables(State *state, const ShardManifest *shard, Error *error) {
    FileSet files = {state->to};
    bool ok = true;
    for (size_t i = 0; ok && i < shard->message->n_sstables; i++) {
        const char *key = sstable_directory_key(shard->shard, shard->message->sstables[i]->path,
                                                &files.memory, error);
        ok = key != NULL;
        key = ok ? arena_printf(&files.memory, "%s/", key) : NULL;
        ok = ok && files_want_directory(&files, (StoreCopy){{state->source, key}, key}, error);
    }
    ok = ok && (!shard->message->n_sstables ||
                (files_list_directories(&files, error) && check_still_listed(state, shard, error) &&
                 files_copy(&files, error)));
    files_free(&files);
    return ok;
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

// All shards are read before any SSTable is copied, so that they show nearly the same moment.
bool shards_copy(State *state, Error *error) {
    ShardList shards = {0};
    Retention retention = {0};
    Inheritance inheritance = {0};
    bool ok =
        retention_load(&retention, state->latest, &state->mem_wal, (Grace){instant_now()}, error) &&
        shard_list_whole(state->source, snapshot_version(state->latest), state->mem_wal.directory,
                         &(CutOffCheck){0}, &shards, error);
    for (size_t i = 0; ok && i < shards.count; i++)
        ok = read_shard(state, shards.items[i], error);
    ok = ok && check_version_fits(state, error);
    for (size_t i = 0; ok && i < state->shards.count; i++) {
        ShardManifest *shard = &state->shards.items[i].source;
        ok = trim_list(state, shard, &retention, &inheritance, error) &&
             copy_sstables(state, shard, error);
    }
    inheritance_free(&inheritance);
    retention_free(&retention);
    VECTOR_FREE(&shards);
    return ok && history_copy(state, error);
}
