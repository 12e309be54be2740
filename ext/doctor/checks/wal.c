// Whether a new writer could replay a shard's unflushed WAL entries.
#include "doctor/look.h"

#include "format/arrow/arrow.h"
#include "util/limits.h"
#include "util/text.h"

static bool report_gap(Look *look, const SurveyedShard *shard, uint64_t first, uint64_t last,
                       Error *error) {
    ShardKey key = wal_entry_key((Shard){shard->dataset->index.directory}, first);
    const Node *entry =
        look_node(look, shard->directory->path, SHARD_WAL_DIRECTORY, strrchr(key.text, '/'), error);
    if (!entry)
        return false;
    if (first == last)
        return report(error, look, CODE_WAL_GAP, entry->path,
                      "WAL entry %" PRIu64 " is not flushed and not there", first);
    return report(error, look, CODE_WAL_GAP, entry->path,
                  "WAL entries %" PRIu64 " to %" PRIu64 " are not flushed and not there", first,
                  last);
}

static bool walk_entries(Look *look, const SurveyedShard *shard, const Pb__ShardManifest *manifest,
                         const Buffer *entries, Error *error) {
    uint64_t reached = manifest->replay_after;
    for (size_t i = 0; i < BUFFER_COUNT(entries, NumberedNode); i++) {
        NumberedNode entry = BUFFER_ITEMS(entries, NumberedNode)[i];
        bool is_flushed = entry.number <= manifest->replay_after;
        node_claim(entry.node, KIND_WAL, is_flushed ? STATE_HISTORY : STATE_LIVE);
        if (is_flushed)
            continue;
        if ((entry.number - reached > 1 &&
             !report_gap(look, shard, reached + 1, entry.number - 1, error)) ||
            !node_push(&look->unflushed_entries, entry.node, error))
            return false;
        reached = entry.number;
    }
    return manifest->last_seen <= reached ||
           report_gap(look, shard, reached + 1, manifest->last_seen, error);
}

bool check_wal_positions(Look *look, const SurveyedShard *shard, const Pb__ShardManifest *manifest,
                         Error *error) {
    const Node *wal = file_tree_find(look->tree, shard->directory, SHARD_WAL_DIRECTORY "/");
    Buffer entries = {0};
    suspect_temporary_files(wal);
    bool ok = numbered_children(wal, wal_entry_name_parse, &entries, error) &&
              walk_entries(look, shard, manifest, &entries, error);
    buffer_free(&entries);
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

static bool check_entry(void *context, size_t index, StoreRequest *request, Error *error) {
    Look *look = context;
    const char *path = node_at(&look->unflushed_entries, index)->path;
    if (request->error.kind != ERROR_NONE)
        return request->error.kind == ERROR_ABSENT ||
               report(error, look, CODE_WAL_ENTRY_UNREADABLE, path, "%s", request->error.message);
    ArrowReader *reader = NULL;
    bool ok = arrow_open_stream(buffer_bytes(&request->data), &reader, error) &&
              read_batches(reader, error);
    arrow_close(reader);
    return ok || report_error(look, CODE_WAL_ENTRY_UNREADABLE, path, error);
}

bool check_wal_contents(Look *look, Error *error) {
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_WAL_ENTRY_BYTES};
    return fetch_each(&look->unflushed_entries, &shape, check_entry, look, error);
}
