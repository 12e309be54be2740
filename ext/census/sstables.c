// A shard's SSTables: those that its manifest lists, their files, and the directories beside them.
#include "census/steps.h"

#include "table/flags.h"
#include "table/fragments.h"
#include "util/text.h"

static const Dependent pending = {
    .is_sstable = true, .state = STATE_LIVE, .need.by = NEEDED_BY_RETAINED};

static Node *require(Census *census, const Node *directory, const char *name, Error *error) {
    Node *file = census_node(census, directory->path, name, "", error);
    return file && dependent_add_file(census, &pending, file, KIND_SSTABLE, pending.need.by, error)
               ? file
               : NULL;
}

static bool require_files(Census *census, const CensusShard *shard, const Pb__Sstable *entry,
                          const Node *directory, Error *error) {
    if (dataset_has_primary_key(shard->dataset) &&
        (!require(census, directory, KEY_INDEX_PAGES_KEY, error) ||
         !require(census, directory, KEY_INDEX_LOOKUP_KEY, error)))
        return false;
    Version first = {.number = 1, .old_naming = true};
    first.old_naming = file_tree_find(&census->tree, directory, version_key(NULL, first).text);
    CensusSstable sstable = {require(census, directory, version_key(NULL, first).text, error),
                             entry, shard->dataset};
    return sstable.manifest && (!sstable.manifest->present ||
                                VECTOR_APPEND(&census->sstables, sstable) || fail_no_memory(error));
}

static bool add_listed(Census *census, CensusShard *shard, const Pb__Sstable *entry, Error *error) {
    if (!sstable_directory_key(shard->shard, entry->path, &census->tree.memory, error)) {
        census->doubts[DOUBT_SSTABLE_PATH] = true;
        if (!error_ends_query(error))
            fail(error, "the path of generation %" PRIu64 ", '%s', is not a name inside the shard",
                 entry->generation, entry->path);
        return census_note(census, &shard->bad_entry, error);
    }
    Node *directory = census_node(census, shard->directory->path, entry->path, "/", error);
    if (!directory)
        return false;
    // A version that cannot be read may have raised the mark.
    if (entry->generation <= shard->compaction_mark ||
        (!directory->present && !shard->dataset->head_is_latest)) {
        node_claim(directory, KIND_SSTABLE, STATE_HISTORY);
        return true;
    }
    if (directory->need.by == NEEDED_BY_RETAINED) {
        fail(error, "generation %" PRIu64 " has the path of another, '%s'", entry->generation,
             entry->path);
        return census_note(census, &shard->bad_entry, error);
    }
    return require(census, directory, "", error) &&
           (!directory->present || require_files(census, shard, entry, directory, error));
}

static bool is_listed(const Pb__ShardManifest *manifest, uint64_t generation) {
    for (size_t i = 0; i < manifest->n_sstables; i++)
        if (manifest->sstables[i]->generation == generation)
            return true;
    return false;
}

// Blobs are written to an SSTable's directory long before its flush, and WAL entries point at them.
static bool holds_blobs(const Node *directory) {
    for (Node *child = first_child(directory); child; child = child->next_sibling)
        if (child->is_directory ? holds_blobs(child) : text_ends_with(child->name, BLOB_SUFFIX))
            return true;
    return false;
}

static bool add_unlisted(CensusShard *shard, NumberedNode unlisted, Error *error) {
    Node *directory = unlisted.node;
    uint64_t generation = unlisted.number, next = shard->latest->current_generation;
    bool has_rival = is_listed(shard->latest, generation);
    if (!has_rival && generation <= shard->compaction_mark) {
        node_claim(directory, KIND_SSTABLE, STATE_HISTORY);
    } else if (!has_rival && generation < next) {
        directory->reason = "its generation is neither listed nor compacted";
    } else if (holds_blobs(directory)) {
        directory->reason = "it is not listed, but WAL entries may refer to its blobs";
    } else {
        // Above the next generation, it may be that newer shard manifests were lost.
        if (generation > next)
            directory->reason = "its generation is beyond those of its shard";
        else
            node_claim(directory, KIND_SSTABLE, STATE_UNREFERENCED);
        return VECTOR_APPEND(&shard->orphans, unlisted) || fail_no_memory(error);
    }
    return true;
}

bool sstables_account_for(Census *census, CensusShard *shard, Error *error) {
    for (size_t i = 0; i < shard->latest->n_sstables; i++)
        if (!interrupt_check(census->store->interrupt, error) ||
            !add_listed(census, shard, shard->latest->sstables[i], error))
            return false;
    for (Node *child = first_child(shard->directory); child; child = child->next_sibling) {
        DirectoryName name;
        NumberedNode unlisted = {.node = child};
        if (child->state == STATE_UNKNOWN && node_directory_name(child, &name) &&
            sstable_directory_name_parse(name.text, &unlisted.number) &&
            !add_unlisted(shard, unlisted, error))
            return false;
    }
    return true;
}

static bool read_sstable(void *context, Node *file, size_t index, StoreRequest *request,
                         Error *error) {
    Census *census = context;
    CensusSstable *sstable = &census->sstables.items[index];
    Dependent dependent = pending;
    dependent.root = file->parent->parent;
    Manifest manifest = {0};
    FragmentTotals totals = {0};
    sstable->is_read = manifest_open_from(census->store, request, &manifest, error) &&
                       flags_check_reader(&manifest, error) &&
                       dependent_add_manifest(census, &dependent, file, &manifest, NULL, error) &&
                       fragments_total_rows(&manifest, &totals, error);
    sstable->physical_rows = totals.physical_rows.value;
    manifest_close(&manifest);
    file->present = sstable->is_read || error->kind != ERROR_ABSENT;
    return sstable->is_read || !file->present || census_note(census, &file->damage, error);
}

bool sstables_read(Census *census, Error *error) {
    Nodes files = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < census->sstables.count; i++)
        ok = node_push(&files, census->sstables.items[i].manifest, error);
    StoreRequest shape = {0};
    window_request(census->store, NULL, &shape);
    ok = ok && nodes_request_each(&files, &shape, read_sstable, census, error);
    VECTOR_FREE(&files);
    return ok;
}
