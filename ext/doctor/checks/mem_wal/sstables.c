// A shard's SSTables: the entries of its manifest, and the directories beside it.
#include "doctor/checks/mem_wal/shard.h"

#include "doctor/inventory/dependents.h"
#include "table/flags.h"
#include "table/fragments.h"
#include "util/text.h"

#include <stdio.h>

// No flush takes this long.
#define FLUSH_SECONDS SECONDS_PER_DAY

static const Dependent pending_sstable = {
    .is_sstable = true, .state = STATE_LIVE, .needed_by = NEEDED_BY_RETAINED};

static bool require_file(Inventory *inventory, const Node *directory, const char *name, Node **file,
                         Error *error) {
    *file = inventory_node(inventory, directory->path, name, "", error);
    return *file && dependent_add_file(inventory, &pending_sstable, *file, KIND_SSTABLE,
                                       NEEDED_BY_RETAINED, error);
}

static bool require_files(Inventory *inventory, const Node *directory, bool has_key, uint64_t rows,
                          PendingSstables *pending, Error *error) {
    Node *file;
    if (has_key && (!require_file(inventory, directory, KEY_INDEX_PAGES_KEY, &file, error) ||
                    !require_file(inventory, directory, KEY_INDEX_LOOKUP_KEY, &file, error)))
        return false;
    Version first = {.number = 1, .old_naming = true};
    first.old_naming = file_tree_find(&inventory->tree, directory, version_key(NULL, first).text);
    if (!require_file(inventory, directory, version_key(NULL, first).text, &file, error))
        return false;
    return !file->present ||
           (node_push(&pending->manifests, file, error) &&
            (VECTOR_APPEND(&pending->physical_rows, rows) || fail_no_memory(error)));
}

static bool check_path(Inventory *inventory, const SurveyedShard *shard, const Pb__Sstable *entry,
                       bool *is_plain, Error *error) {
    // The key that this makes is not that of a branch's shard, so only its judgement is used.
    *is_plain = sstable_directory_key((Shard){shard->dataset->mem_wal.directory}, entry->path,
                                      &inventory->tree.memory, error);
    if (*is_plain)
        return true;
    cast_doubt(inventory, "a shard manifest has a path that is not understood");
    return !error_ends_query(error) &&
           report(error, inventory, CODE_SSTABLE_UNREADABLE,
                  latest_shard_manifest(shard).node->path,
                  "the path of generation %" PRIu64 ", '%s', is not a name inside the shard",
                  entry->generation, entry->path);
}

static bool check_entry(Inventory *inventory, const SurveyedShard *shard, const Pb__Sstable *entry,
                        bool has_key, PendingSstables *pending, Error *error) {
    Node *directory = inventory_node(inventory, shard->directory->path, entry->path, "/", error);
    if (!directory)
        return false;
    // A version that cannot be read may have raised the mark.
    if (entry->generation <= shard->compaction_mark ||
        (!directory->present && !shard->dataset->head_is_latest)) {
        node_claim(directory, KIND_SSTABLE, STATE_HISTORY);
        return true;
    }
    if (directory->needed_by == NEEDED_BY_RETAINED)
        return report(
            error, inventory, CODE_SSTABLE_UNREADABLE, latest_shard_manifest(shard).node->path,
            "generation %" PRIu64 " has the path of another, '%s'", entry->generation, entry->path);
    return dependent_add_file(inventory, &pending_sstable, directory, KIND_SSTABLE,
                              NEEDED_BY_RETAINED, error) &&
           (!directory->present ||
            require_files(inventory, directory, has_key, entry->physical_rows, pending, error));
}

static bool is_ordered(const Pb__ShardManifest *manifest) {
    uint64_t above = manifest->current_generation;
    for (size_t i = manifest->n_sstables; i-- > 0; above = manifest->sstables[i]->generation)
        if (manifest->sstables[i]->generation >= above)
            return false;
    return true;
}

static bool check_gaps(Inventory *inventory, const SurveyedShard *shard,
                       const Pb__ShardManifest *manifest, Error *error) {
    uint64_t covered = shard->compaction_mark;
    for (size_t i = 0; i <= manifest->n_sstables; i++) {
        uint64_t next = i < manifest->n_sstables ? manifest->sstables[i]->generation
                                                 : manifest->current_generation;
        if (next <= covered)
            continue;
        if (next - covered > 1) {
            char message[128];
            snprintf(message, sizeof message,
                     "generations from %" PRIu64 " to %" PRIu64 " are neither listed nor compacted",
                     covered + 1, next - 1);
            Finding finding = {CODE_GENERATION_GAP, shard->directory->path, covered};
            if (!findings_add(inventory->findings, finding, message, error))
                return false;
        }
        covered = next;
    }
    return true;
}

// Files that cannot be read have checks of their own.
static bool check_hidden(Inventory *inventory, const SurveyedShard *shard,
                         const Pb__ShardManifest *manifest, Error *error) {
    const ShardManifest listing = {{shard->dataset->mem_wal.directory, shard->id},
                                   .message = (Pb__ShardManifest *)manifest};
    HiddenSearch search = {&inventory->inheritance, &shard->dataset->head, &listing,
                           shard->compaction_mark};
    const Pb__Sstable *unproved;
    if (shard->dataset->branch || sstables_check_none_hidden(&search, &unproved, error))
        return true;
    if (error->kind != ERROR_HIDDEN_ROWS)
        return !error_ends_query(error);
    const Error cause = *error;
    return report(error, inventory, CODE_SSTABLE_HIDDEN, shard->directory->path, "%s",
                  cause.message);
}

static bool check_mark(Inventory *inventory, const SurveyedShard *shard,
                       const Pb__ShardManifest *manifest, Error *error) {
    uint64_t mark = shard->compaction_mark;
    if (!mark || mark < manifest->current_generation)
        return true;
    char message[128];
    snprintf(message, sizeof message,
             "generation %" PRIu64
             " is marked as compacted, but the next to be written is %" PRIu64,
             mark, manifest->current_generation);
    Finding finding = {CODE_COMPACTION_MARK_AHEAD, shard->directory->path, mark};
    return findings_add(inventory->findings, finding, message, error);
}

static int compare_generations(const void *generation, const void *entry) {
    uint64_t left = *(const uint64_t *)generation,
             right = (*(Pb__Sstable *const *)entry)->generation;
    return (left > right) - (left < right);
}

// Blobs are written to an SSTable's directory long before its flush, and WAL entries point at them.
static bool holds_blobs(const Node *directory) {
    for (Node *child = first_child(directory); child; child = child->next_sibling)
        if (child->is_directory ? holds_blobs(child) : text_ends_with(child->name, BLOB_SUFFIX))
            return true;
    return false;
}

static bool judge_unlisted(Inventory *inventory, const SurveyedShard *shard,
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
                            !is_older_than(inventory, directory->info, FLUSH_SECONDS);
    return may_be_in_flight ||
           report(error, inventory, CODE_SSTABLE_ORPHAN, directory->path,
                  "the shard does not list this directory of generation %" PRIu64, generation);
}

static bool check_unlisted(Inventory *inventory, const SurveyedShard *shard,
                           const Pb__ShardManifest *manifest, Error *error) {
    for (Node *child = first_child(shard->directory); child; child = child->next_sibling) {
        DirectoryName name;
        uint64_t generation;
        if (child->state == STATE_UNKNOWN && node_directory_name(child, &name) &&
            sstable_directory_name_parse(name.text, &generation) &&
            !judge_unlisted(inventory, shard, manifest, child, generation, error))
            return false;
    }
    return true;
}

bool check_sstable_entries(Inventory *inventory, const SurveyedShard *shard,
                           const Pb__ShardManifest *manifest, PendingSstables *pending,
                           Error *error) {
    bool has_key = dataset_has_primary_key(shard->dataset), is_plain;
    for (size_t i = 0; i < manifest->n_sstables; i++)
        if (!interrupt_check(inventory->store->interrupt, error) ||
            !check_path(inventory, shard, manifest->sstables[i], &is_plain, error) ||
            (is_plain &&
             !check_entry(inventory, shard, manifest->sstables[i], has_key, pending, error)))
            return false;
    if (!is_ordered(manifest))
        return report(error, inventory, CODE_GENERATION_DISORDER,
                      latest_shard_manifest(shard).node->path,
                      "the listed generations do not rise, or do not stay below the next, %" PRIu64,
                      manifest->current_generation);
    if (shard->dataset->head_is_latest && (!check_gaps(inventory, shard, manifest, error) ||
                                           !check_mark(inventory, shard, manifest, error) ||
                                           !check_hidden(inventory, shard, manifest, error)))
        return false;
    return check_unlisted(inventory, shard, manifest, error);
}

typedef struct {
    Inventory *inventory;
    const PendingSstables *pending;
    Manifest manifest;
} Reading;

static bool check_manifest(void *context, Node *file, size_t index, StoreRequest *request,
                           Error *error) {
    Reading *reading = context;
    Inventory *inventory = reading->inventory;
    uint64_t recorded = reading->pending->physical_rows.items[index];
    Dependent sstable = pending_sstable;
    sstable.root = file->parent->parent;
    FragmentTotals totals;
    if (!manifest_open_from(inventory->store, request, &reading->manifest, error) ||
        !flags_check_reader(&reading->manifest, error) ||
        !dependent_add_manifest(inventory, &sstable, &reading->manifest, error) ||
        !fragments_total_rows(&reading->manifest, &totals, error)) {
        file->present = error->kind != ERROR_ABSENT;
        return !file->present ||
               report_error(inventory, CODE_SSTABLE_UNREADABLE, file->path, error);
    }
    return !recorded || recorded == totals.physical_rows.value ||
           report(error, inventory, CODE_SSTABLE_ROWS_WRONG, sstable.root->path,
                  "the shard records %" PRIu64 " physical rows, but the SSTable has %" PRIu64,
                  recorded, totals.physical_rows.value);
}

bool check_sstable_manifests(Inventory *inventory, const PendingSstables *pending, Error *error) {
    Reading reading = {inventory, pending};
    StoreRequest shape = {0};
    window_request(inventory->store, NULL, &shape);
    bool ok = nodes_request_each(&pending->manifests, &shape, check_manifest, &reading, error);
    manifest_close(&reading.manifest);
    return ok;
}
