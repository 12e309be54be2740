// Runs the steps of a census, and has what they share.
#include "census/steps.h"

#include "table/flags.h"

const char *doubt_reason(Doubt doubt) {
    static const char *const reasons[] = {
        [DOUBT_MANIFEST_UNREADABLE] = "a manifest is unreadable",
        [DOUBT_MANIFEST_MISNAMED] = "a manifest holds another version than its name says",
        [DOUBT_MANIFEST_STAGED] = "a manifest is staged or has a name that is not understood",
        [DOUBT_MANIFEST_LOST] =
            "a hint names a version whose manifest is gone, and which may list it",
        [DOUBT_FLAG] = "a version has a feature flag that is not understood",
        [DOUBT_REFERENCE] = "a manifest has a reference that is not understood",
        [DOUBT_DELETION_FILE] = "a deletion file is recorded in a way that is not understood",
        [DOUBT_MEM_WAL_INDEX] = "the MemWAL index is unreadable",
        [DOUBT_SSTABLE_PATH] = "a shard manifest has a path that is not understood",
        [DOUBT_TAG_DANGLING] = "a tagged version has no manifest",
        [DOUBT_BRANCH_EMPTY] = "a branch has no manifest",
        [DOUBT_IS_BRANCH] = "this is a branch, whose files other branches may use",
        [DOUBT_LINKED_DIRECTORY] = "the table holds a link to a directory",
        [DOUBT_LINK] = "the table holds a link, which may lead to this file",
        [DOUBT_INNER_TABLE] = "the table holds another table, which may use its files",
        [DOUBT_CLEANUP_RUNNING] = "a cleanup is running",
        [DOUBT_FILE_MISSING] = "a file is missing, and this one may be needed for a repair",
    };
    return reasons[doubt];
}

bool dataset_has_primary_key(const Dataset *dataset) {
    const Pb__Manifest *head = dataset->head.message;
    for (size_t i = 0; head && i < head->n_fields; i++)
        if (head->fields[i]->primary_key)
            return true;
    return false;
}

void census_free(Census *census) {
    for (size_t i = 0; i < census->datasets.count; i++) {
        manifest_close(&census->datasets.items[i].head);
        VECTOR_FREE(&census->datasets.items[i].history);
    }
    for (size_t i = 0; i < census->shards.count; i++) {
        VECTOR_FREE(&census->shards.items[i].manifests);
        VECTOR_FREE(&census->shards.items[i].wal);
        VECTOR_FREE(&census->shards.items[i].orphans);
    }
    VECTOR_FREE(&census->datasets);
    VECTOR_FREE(&census->shards);
    VECTOR_FREE(&census->sstables);
    file_tree_free(&census->tree);
    refs_free(&census->tags);
    refs_free(&census->branches);
    name_map_free(&census->outside_names);
    bases_free(&census->bases);
    buffer_free(&census->path);
    *census = (Census){0};
}

Node *census_node(Census *census, const char *first, const char *second, const char *third,
                  Error *error) {
    Buffer *path = &census->path;
    buffer_truncate(path, 0);
    buffer_append_text(path, first);
    buffer_append_text(path, second);
    buffer_append_text(path, third);
    return buffer_check(path, error) ? file_tree_node(&census->tree, buffer_bytes(path), error)
                                     : NULL;
}

static bool add_listing(void *tree, Node *directory, size_t index, StoreRequest *request,
                        Error *error) {
    (void)index;
    if (request->error.kind == ERROR_NONE)
        return file_tree_add_listing(tree, directory, &request->listing, error);
    *error = request->error;
    return false;
}

bool census_list_below(Census *census, const Nodes *directories, Error *error) {
    return nodes_request_each(directories, &(StoreRequest){.operation = STORE_LIST}, add_listing,
                              &census->tree, error);
}

bool census_note(Census *census, const char **note, Error *error) {
    if (error_ends_query(error))
        return false;
    if (!*note)
        *note = arena_copy(&census->tree.memory, bytes_of_text(error->message));
    return *note || fail_no_memory(error);
}

bool census_list(Census *census, Store *store, CensusScope scope, Error *error) {
    census_free(census);
    *census = (Census){store, scope, instant_now()};
    bool ok = file_tree_init(&census->tree, store, error) &&
              (scope == CENSUS_LATEST ? datasets_find_main : datasets_find)(census, error);
    for (size_t i = 0; ok && i < census->datasets.count; i++)
        ok = versions_gather(census, &census->datasets.items[i], error);
    return ok && refs_pin(census, error);
}

bool census_read(Census *census, const VersionObserver *observer, Error *error) {
    for (size_t i = 0; i < census->datasets.count; i++)
        if (!versions_read(census, &census->datasets.items[i], observer, error) ||
            !shards_find(census, &census->datasets.items[i], error))
            return false;
    return shards_read(census, error) && sstables_read(census, error) &&
           unlisted_ask_for(census, error) && hints_read(census, error);
}

static bool look(Census *census, Store *store, Error *error) {
    if (!census_list(census, store, CENSUS_WHOLE, error) || !census_read(census, NULL, error))
        return false;
    const Manifest *head = &census->datasets.items->head;
    return !head->message || flags_check_reader(head, error);
}

// Storage is not read in one instant, so a file is missing only if the look before missed it too.
static void confirm_missing(Census *census, const Census *before) {
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        Node *node = census->tree.nodes.items[i];
        if (node->state != STATE_MISSING)
            continue;
        const Node *same = name_map_find(&before->tree.by_path, bytes_of_text(node->path));
        if (!same || same->present || same->need.by == NEEDED_BY_NONE)
            node->state = STATE_UNKNOWN;
    }
}

// The first request keeps us from walking a large directory that is no table.
bool census_take(Census *census, Store *store, Nodes *files, Error *error) {
    VersionList newest = {0};
    bool ok = versions_require(store, NULL, true, &newest, error) && look(census, store, error);
    versions_free(&newest);
    const bool *doubts = census->doubts;
    bool again = census->overtaken || doubts[DOUBT_FILE_MISSING] || doubts[DOUBT_TAG_DANGLING] ||
                 doubts[DOUBT_BRANCH_EMPTY];
    for (int looks = 1; ok && again && looks < CENSUS_MOST_LOOKS; looks++) {
        Census before = *census;
        *census = (Census){0};
        ok = look(census, store, error);
        confirm_missing(census, &before);
        census_free(&before);
        again = census->overtaken;
    }
    return ok && census_conclude(census, files, error);
}
