// A shard's SSTables: the entries of its manifest, and the directories beside it.
#include "doctor/look.h"

#include "table/flags.h"
#include "util/text.h"

#include <stdlib.h>

// No flush takes this long.
#define FLUSH_SECONDS SECONDS_PER_DAY

static const Use pending_use = {.in_sstable = true, .state = STATE_LIVE, .need = NEED_RETAINED};

// What a shard manifest says of a pending SSTable.
typedef struct {
    const Node *directory;
    uint64_t physical_rows; // 0 when unmeasured
} PendingEntry;

static bool require_file(Look *look, const Node *directory, const char *name, Node **file,
                         Error *error) {
    *file = look_node(look, directory->path, name, "", error);
    return *file && use_file(look, &pending_use, *file, KIND_SSTABLE, NEED_RETAINED, error);
}

static bool require_files(Look *look, const SurveyedShard *shard, PendingEntry entry,
                          Error *error) {
    Node *file;
    if (shard->dataset->has_primary_key &&
        (!require_file(look, entry.directory, "_pk_index/page_data.lance", &file, error) ||
         !require_file(look, entry.directory, "_pk_index/page_lookup.lance", &file, error)))
        return false;
    Version first = {.number = 1, .old_naming = true};
    first.old_naming = file_tree_find(look->tree, entry.directory, version_key(NULL, first).text);
    if (!require_file(look, entry.directory, version_key(NULL, first).text, &file, error))
        return false;
    if (!file->present)
        return true;
    buffer_append(&look->sstable_entries, &entry, sizeof entry);
    return buffer_check(&look->sstable_entries, error) && node_push(&look->sstables, file, error);
}

static bool use_entry(Look *look, const SurveyedShard *shard, const char *key,
                      const Pb__Sstable *entry, Error *error) {
    // Called for its judgement of the path; the key that it makes is not that of a branch.
    if (!sstable_directory_key((Shard){shard->dataset->index.directory}, entry->path,
                               &look->scratch, error)) {
        cast_doubt(look, "a shard manifest has a path that is not understood");
        return !error_ends_query(error) &&
               report(error, look, CODE_SSTABLE_UNREADABLE, key,
                      "the path of generation %" PRIu64 ", '%s', is not a name inside the shard",
                      entry->generation, entry->path);
    }
    Node *directory = look_node(look, shard->directory->path, entry->path, "/", error);
    if (!directory)
        return false;
    if (entry->generation <= shard->compaction_mark) {
        node_claim(directory, KIND_SSTABLE, STATE_HISTORY);
        return true;
    }
    if (directory->need == NEED_RETAINED)
        return report(error, look, CODE_SSTABLE_UNREADABLE, key,
                      "generation %" PRIu64 " has the path of another, '%s'", entry->generation,
                      entry->path);
    return use_file(look, &pending_use, directory, KIND_SSTABLE, NEED_RETAINED, error) &&
           (!directory->present ||
            require_files(look, shard, (PendingEntry){directory, entry->physical_rows}, error));
}

static bool is_ordered(const Pb__ShardManifest *manifest) {
    uint64_t above = manifest->current_generation;
    for (size_t i = manifest->n_sstables; i-- > 0; above = manifest->sstables[i]->generation)
        if (manifest->sstables[i]->generation >= above)
            return false;
    return true;
}

static bool check_gaps(Look *look, const SurveyedShard *shard, const Pb__ShardManifest *manifest,
                       Error *error) {
    uint64_t covered = shard->compaction_mark;
    for (size_t i = 0; i <= manifest->n_sstables; i++) {
        uint64_t next = i < manifest->n_sstables ? manifest->sstables[i]->generation
                                                 : manifest->current_generation;
        if (next <= covered)
            continue;
        if (next - covered > 1) {
            const char *message = arena_printf(&look->scratch,
                                               "generations from %" PRIu64 " to %" PRIu64
                                               " are neither listed nor compacted",
                                               covered + 1, next - 1);
            Finding finding = {CODE_GENERATION_GAP, shard->directory->path, covered};
            if (!message)
                return fail_no_memory(error);
            if (!findings_add(look->findings, finding, message, error))
                return false;
        }
        covered = next;
    }
    return true;
}

static bool check_mark(Look *look, const SurveyedShard *shard, const Pb__ShardManifest *manifest,
                       Error *error) {
    uint64_t mark = shard->compaction_mark;
    if (!mark || mark < manifest->current_generation)
        return true;
    const char *message = arena_printf(
        &look->scratch,
        "generation %" PRIu64 " is marked as compacted, but the next to be written is %" PRIu64,
        mark, manifest->current_generation);
    Finding finding = {CODE_COMPACTION_MARK_AHEAD, shard->directory->path, mark};
    return message ? findings_add(look->findings, finding, message, error) : fail_no_memory(error);
}

static int compare_generations(const void *generation, const void *entry) {
    uint64_t left = *(const uint64_t *)generation,
             right = (*(Pb__Sstable *const *)entry)->generation;
    return (left > right) - (left < right);
}

// Blobs are written to an SSTable's directory long before its flush, and WAL entries point at them.
static bool holds_blobs(const Node *directory) {
    for (Node *child = first_child(directory); child; child = child->next_sibling)
        if (child->is_directory ? holds_blobs(child) : text_ends_with(child->name, ".blob"))
            return true;
    return false;
}

static bool judge_unlisted(Look *look, const SurveyedShard *shard,
                           const Pb__ShardManifest *manifest, Node *directory, uint64_t generation,
                           Error *error) {
    bool has_rival =
        manifest->n_sstables && bsearch(&generation, manifest->sstables, manifest->n_sstables,
                                        sizeof *manifest->sstables, compare_generations);
    if (!has_rival && generation <= shard->compaction_mark) {
        node_claim(directory, KIND_SSTABLE, STATE_HISTORY);
        return true;
    }
    if (!has_rival && generation < manifest->current_generation) {
        directory->reason = "its generation is neither listed nor compacted";
        return true;
    }
    if (holds_blobs(directory)) {
        directory->reason = "it is not listed, but WAL entries may refer to its blobs";
        return true;
    }
    // Above the next generation, it may be that newer shard manifests were lost.
    if (generation > manifest->current_generation)
        directory->reason = "its generation is beyond those of its shard";
    else
        node_claim(directory, KIND_SSTABLE, STATE_UNREFERENCED);
    bool may_be_in_flight = generation == manifest->current_generation &&
                            !is_older_than(look, directory->info, FLUSH_SECONDS);
    return may_be_in_flight ||
           report(error, look, CODE_SSTABLE_ORPHAN, directory->path,
                  "the shard does not list this directory of generation %" PRIu64, generation);
}

static bool check_unlisted(Look *look, const SurveyedShard *shard,
                           const Pb__ShardManifest *manifest, Error *error) {
    for (Node *child = first_child(shard->directory); child; child = child->next_sibling) {
        DirectoryName name;
        uint64_t generation;
        if (child->state == STATE_UNKNOWN && node_directory_name(child, &name) &&
            sstable_directory_name_parse(name.text, &generation) &&
            !judge_unlisted(look, shard, manifest, child, generation, error))
            return false;
    }
    return true;
}

bool check_sstable_entries(Look *look, const SurveyedShard *shard, const char *key,
                           const Pb__ShardManifest *manifest, Error *error) {
    for (size_t i = 0; i < manifest->n_sstables; i++)
        if (!interrupt_check(look->store->interrupt, error) ||
            !use_entry(look, shard, key, manifest->sstables[i], error))
            return false;
    if (!is_ordered(manifest))
        return report(error, look, CODE_GENERATION_DISORDER, key,
                      "the listed generations do not rise, or do not stay below the next, %" PRIu64,
                      manifest->current_generation);
    return check_gaps(look, shard, manifest, error) && check_mark(look, shard, manifest, error) &&
           check_unlisted(look, shard, manifest, error);
}

typedef struct {
    Look *look;
    Manifest manifest;
} Reading;

static bool check_content(void *context, size_t index, StoreRequest *request, Error *error) {
    Reading *reading = context;
    Look *look = reading->look;
    PendingEntry entry = BUFFER_ITEMS(&look->sstable_entries, PendingEntry)[index];
    Node *file = node_at(&look->sstables, index);
    Use use = pending_use;
    use.root = entry.directory;
    Count rows;
    if (!manifest_open_from(look->store, request, &reading->manifest, error) ||
        !flags_check_reader(&reading->manifest, error) ||
        !use_references(look, &use, &reading->manifest, &rows, error)) {
        file->present = error->kind != ERROR_ABSENT;
        return !file->present || report_error(look, CODE_SSTABLE_UNREADABLE, file->path, error);
    }
    return !entry.physical_rows || entry.physical_rows == rows.value ||
           report(error, look, CODE_SSTABLE_ROWS_WRONG, entry.directory->path,
                  "the shard records %" PRIu64 " physical rows, but the SSTable has %" PRIu64,
                  entry.physical_rows, rows.value);
}

bool check_sstable_contents(Look *look, Error *error) {
    Reading reading = {look};
    StoreRequest shape = {0};
    window_request(look->store, NULL, &shape);
    bool ok = fetch_each(&look->sstables, &shape, check_content, &reading, error);
    manifest_close(&reading.manifest);
    return ok;
}
