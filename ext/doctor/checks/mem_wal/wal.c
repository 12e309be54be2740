// Whether a new writer could replay a shard's unflushed WAL entries.
#include "doctor/checks/mem_wal/shard.h"

#include "doctor/inventory/verdicts.h"
#include "format/arrow/arrow.h"
#include "util/text.h"

static bool report_gap(Inventory *inventory, SurveyedShard *shard, uint64_t first, uint64_t last,
                       Error *error) {
    ShardKey key = wal_entry_key((Shard){shard->dataset->mem_wal.directory}, first);
    const Node *entry = inventory_node(inventory, shard->directory->path, SHARD_WAL_DIRECTORY,
                                       strrchr(key.text, '/'), error);
    shard->has_sound_wal = false;
    if (!entry)
        return false;
    if (first == last)
        return report(error, inventory, CODE_WAL_GAP, entry->path,
                      "WAL entry %" PRIu64 " is not flushed and not there", first);
    return report(error, inventory, CODE_WAL_GAP, entry->path,
                  "WAL entries %" PRIu64 " to %" PRIu64 " are not flushed and not there", first,
                  last);
}

static bool walk_entries(Inventory *inventory, SurveyedShard *shard,
                         const Pb__ShardManifest *manifest, const NumberedNodes *entries,
                         Error *error) {
    uint64_t reached = manifest->replay_after;
    for (size_t i = 0; i < entries->count; i++) {
        NumberedNode entry = entries->items[i];
        bool is_flushed = entry.number <= manifest->replay_after;
        node_claim(entry.node, KIND_WAL, is_flushed ? STATE_HISTORY : STATE_LIVE);
        if (is_flushed)
            continue;
        shard->has_unflushed_entries = true;
        if (entry.number - reached > 1 &&
            !report_gap(inventory, shard, reached + 1, entry.number - 1, error))
            return false;
        reached = entry.number;
    }
    return manifest->last_seen <= reached ||
           report_gap(inventory, shard, reached + 1, manifest->last_seen, error);
}

bool check_wal_positions(Inventory *inventory, SurveyedShard *shard,
                         const Pb__ShardManifest *manifest, Error *error) {
    const Node *wal = file_tree_find(&inventory->tree, shard->directory, SHARD_WAL_DIRECTORY "/");
    NumberedNodes entries = {0};
    shard->has_sound_wal = true;
    suspect_temporary_files(wal);
    bool ok = numbered_children(wal, wal_entry_name_parse, &entries, error) &&
              walk_entries(inventory, shard, manifest, &entries, error);
    VECTOR_FREE(&entries);
    return ok;
}

static bool read_batches(ArrowReader *reader, Error *error) {
    Bytes text;
    uint64_t epoch;
    if (!arrow_metadata(reader, "writer_epoch", &text) || !text_to_u64(text, &epoch))
        return fail(error, "the entry has no writer_epoch");
    size_t row_count;
    for (bool found; arrow_next_batch(reader, &found, &row_count, error);) {
        if (!found)
            return true;
        if (!row_count)
            return fail(error, "the entry has a batch without rows, which Lance cannot replay");
    }
    return false;
}

static bool check_entry(void *inventory, Node *file, size_t index, StoreRequest *request,
                        Error *error) {
    const char *path = file->path;
    (void)index;
    if (request->error.kind != ERROR_NONE)
        return request->error.kind == ERROR_ABSENT ||
               report(error, inventory, CODE_WAL_ENTRY_UNREADABLE, path, "%s",
                      request->error.message);
    ArrowReader *reader = NULL;
    bool ok = arrow_open_stream(buffer_bytes(&request->data), &reader, error) &&
              read_batches(reader, error);
    arrow_close(reader);
    return ok || report_error(inventory, CODE_WAL_ENTRY_UNREADABLE, path, error);
}

bool check_wal_contents(Inventory *inventory, const SurveyedShards *shards, Error *error) {
    Nodes entries = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < shards->count; i++) {
        const Node *wal =
            file_tree_find(&inventory->tree, shards->items[i].directory, SHARD_WAL_DIRECTORY "/");
        for (Node *entry = first_child(wal); ok && entry; entry = entry->next_sibling)
            ok = entry->state != STATE_LIVE || node_push(&entries, entry, error);
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_WAL_ENTRY_BYTES};
    ok = ok && nodes_request_each(&entries, &shape, check_entry, inventory, error);
    VECTOR_FREE(&entries);
    return ok;
}
