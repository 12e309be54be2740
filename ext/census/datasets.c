// Lists the table, through the links that may hide shards or branches, and finds its datasets.
#include "census/steps.h"

#include "util/text.h"

static bool leads_to_shards(const char *name) {
    MemWalDirectory directory;
    return mem_wal_directory_name_parse(name, &directory);
}

static bool leads_to_branches_or_shards(const char *name) {
    return directory_is_named(BRANCH_ROOTS_DIRECTORY, name) || leads_to_shards(name);
}

static bool leads_to_backup_or_shards(const char *name) {
    return directory_is_named(BACKUP_DIRECTORY, name) || leads_to_shards(name);
}

static bool leads_to_shard(const char *name) {
    ShardId id;
    return shard_directory_name_parse(name, &id);
}

static bool follow_links(Census *census, const Node *parent, bool (*wanted)(const char *name),
                         Nodes *directories, Error *error) {
    directories->count = 0;
    for (Node *child = first_child(parent); child; child = child->next_sibling) {
        if (!child->unreachable || !wanted(child->name))
            continue;
        Node *target = census_node(census, child->path, "/", "", error);
        if (!target || !node_push(directories, target, error))
            return false;
    }
    return census_list_below(census, directories, error);
}

static bool follow_links_to_shards(Census *census, Nodes *directories, Error *error) {
    for (Node *child = first_child(census->tree.root); child; child = child->next_sibling) {
        MemWalDirectory parsed;
        if (is_mem_wal_directory(child, &parsed) &&
            !follow_links(census, child, leads_to_shard, directories, error))
            return false;
    }
    return true;
}

// The listing does not enter links, so we follow those to things that no manifest would lead us to.
static bool list_table(Census *census, Nodes *directories, Error *error) {
    Node *root = census->tree.root;
    return node_push(directories, root, error) && census_list_below(census, directories, error) &&
           follow_links(census, root, leads_to_branches_or_shards, directories, error) &&
           follow_links_to_shards(census, directories, error);
}

// A `_versions` directory has this kind once it belongs to a Dataset.
static bool is_taken(const Node *versions) {
    return versions->kind == KIND_MANIFEST;
}

static bool add_dataset(Census *census, Node *root, bool is_named, Error *error) {
    Dataset dataset = {.root = root, .is_named = is_named};
    dataset.versions = root ? census_node(census, root->path, VERSIONS_DIRECTORY, "", error) : NULL;
    if (!dataset.versions)
        return false;
    if (is_taken(dataset.versions))
        return true;
    dataset.versions->kind = KIND_MANIFEST;
    if (root != census->tree.root) {
        Bytes name = bytes_of_text(root->path + strlen(BRANCH_ROOTS_DIRECTORY));
        name.size--;
        dataset.branch = arena_copy(&census->tree.memory, name);
        if (!dataset.branch)
            return fail_no_memory(error);
    }
    return VECTOR_APPEND(&census->datasets, dataset) || fail_no_memory(error);
}

static bool is_in_shard(const Node *directory) {
    const Node *shard = directory->parent, *mem_wal = shard ? shard->parent : NULL;
    MemWalDirectory parsed;
    return mem_wal && is_mem_wal_directory(mem_wal, &parsed);
}

// A branch that is being made or deleted has a directory and no file in _refs.
static bool add_unnamed_branches(Census *census, Error *error) {
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        const Node *node = census->tree.nodes.items[i];
        if (node->unreachable || node->is_link)
            census->doubts[node->unreachable ? DOUBT_LINKED_DIRECTORY : DOUBT_LINK] = true;
        if (!node->present || strcmp(node->name, VERSIONS_DIRECTORY) != 0 || is_taken(node) ||
            is_in_shard(node->parent))
            continue;
        const char *root = node->parent->path;
        if (!text_starts_with(root, BRANCH_ROOTS_DIRECTORY) ||
            strcmp(root, BRANCH_ROOTS_DIRECTORY) == 0)
            census->doubts[DOUBT_INNER_TABLE] = true;
        else if (!add_dataset(census, node->parent, false, error))
            return false;
    }
    return true;
}

static bool add_datasets(Census *census, Error *error) {
    if (!add_dataset(census, census->tree.root, true, error))
        return false;
    for (size_t i = 0; i < census->branches.count; i++) {
        const char *name = census->branches.items[i].name;
        if (ref_name_is_valid(REF_BRANCH, name) &&
            !add_dataset(census, census_node(census, BRANCH_ROOTS_DIRECTORY, name, "/", error),
                         true, error))
            return false;
    }
    return add_unnamed_branches(census, error);
}

// A listing that runs beside a commit and a cleanup can miss both the old latest version and the
// new one, so each `_versions` is listed once more.
static bool list_versions_again(Census *census, Nodes *directories, Error *error) {
    directories->count = 0;
    for (size_t i = 0; i < census->datasets.count; i++)
        if (!node_push(directories, census->datasets.items[i].versions, error))
            return false;
    return census_list_below(census, directories, error);
}

bool datasets_find(Census *census, Error *error) {
    Nodes directories = {0};
    bool ok = list_table(census, &directories, error) &&
              refs_list(census->store, REF_TAG, &census->tags, error) &&
              refs_list(census->store, REF_BRANCH, &census->branches, error) &&
              add_datasets(census, error) && list_versions_again(census, &directories, error);
    VECTOR_FREE(&directories);
    return ok;
}

// It enters no directory, so that each comes in as a link does.
static bool list_names(Census *census, const Node *directory, Error *error) {
    StoreListing listing = {0};
    bool ok = store_list(census->store, directory->key, &listing, error) &&
              file_tree_add_listing(&census->tree, directory, &listing, error);
    store_listing_free(&listing);
    return ok;
}

static bool list_mem_wal_and_versions(Census *census, Nodes *directories, Error *error) {
    const Dataset *main = census->datasets.items;
    return list_names(census, main->root, error) && list_names(census, main->versions, error) &&
           follow_links(census, main->root, leads_to_backup_or_shards, directories, error) &&
           follow_links_to_shards(census, directories, error);
}

// Where a listing has sizes for free, it is cheaper than asking for each file of the version.
// `_versions` is listed twice for the reason that list_versions_again gives.
bool datasets_find_main(Census *census, Error *error) {
    Nodes directories = {0};
    bool ok = add_dataset(census, census->tree.root, true, error) &&
              (census->store->traits.lists_details
                   ? list_table(census, &directories, error)
                   : list_mem_wal_and_versions(census, &directories, error)) &&
              list_names(census, census->datasets.items->versions, error);
    VECTOR_FREE(&directories);
    return ok;
}
