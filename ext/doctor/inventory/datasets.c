// Lists the table, through the links that may hide shards or branches, and finds its datasets.
#include "doctor/inventory/datasets.h"

#include "util/text.h"

static bool leads_to_shards(const char *name) {
    MemWalDirectory directory;
    return mem_wal_directory_name_parse(name, &directory);
}

static bool leads_to_branches_or_shards(const char *name) {
    return directory_is_named(BRANCH_ROOTS_DIRECTORY, name) || leads_to_shards(name);
}

static bool leads_to_shard(const char *name) {
    ShardId id;
    return shard_directory_name_parse(name, &id);
}

static bool follow_links(Inventory *inventory, const Node *parent, bool (*wanted)(const char *name),
                         Nodes *directories, Error *error) {
    directories->count = 0;
    for (Node *child = first_child(parent); child; child = child->next_sibling) {
        if (!child->unreachable || !wanted(child->name))
            continue;
        Node *target = inventory_node(inventory, child->path, "/", "", error);
        if (!target || !node_push(directories, target, error))
            return false;
    }
    return inventory_list(inventory, directories, error);
}

static bool follow_links_to_shards(Inventory *inventory, Nodes *directories, Error *error) {
    for (Node *child = first_child(inventory->tree.root); child; child = child->next_sibling) {
        MemWalDirectory parsed;
        if (is_mem_wal_directory(child, &parsed) &&
            !follow_links(inventory, child, leads_to_shard, directories, error))
            return false;
    }
    return true;
}

// The listing does not enter links, so we follow those to things that no manifest would lead us to.
static bool list_table(Inventory *inventory, Nodes *directories, Error *error) {
    Node *root = inventory->tree.root;
    return node_push(directories, root, error) && inventory_list(inventory, directories, error) &&
           follow_links(inventory, root, leads_to_branches_or_shards, directories, error) &&
           follow_links_to_shards(inventory, directories, error);
}

// A `_versions` directory has this kind once it belongs to a Dataset.
static bool is_taken(const Node *versions) {
    return versions->kind == KIND_MANIFEST;
}

static bool add_dataset(Inventory *inventory, Node *root, bool is_named, Error *error) {
    Dataset dataset = {.root = root, .is_named = is_named};
    dataset.versions =
        root ? inventory_node(inventory, root->path, VERSIONS_DIRECTORY, "", error) : NULL;
    if (!dataset.versions)
        return false;
    if (is_taken(dataset.versions))
        return true;
    dataset.versions->kind = KIND_MANIFEST;
    if (root != inventory->tree.root) {
        Bytes name = bytes_of_text(root->path + strlen(BRANCH_ROOTS_DIRECTORY));
        name.size--;
        dataset.branch = arena_copy(&inventory->tree.memory, name);
        if (!dataset.branch)
            return fail_no_memory(error);
    }
    return VECTOR_APPEND(&inventory->datasets, dataset) || fail_no_memory(error);
}

static bool is_in_shard(const Node *directory) {
    const Node *shard = directory->parent, *mem_wal = shard ? shard->parent : NULL;
    MemWalDirectory parsed;
    return mem_wal && is_mem_wal_directory(mem_wal, &parsed);
}

// A branch that is being made or deleted has a directory and no file in _refs.
static bool add_unnamed_branches(Inventory *inventory, Error *error) {
    for (size_t i = 0; i < inventory->tree.nodes.count; i++) {
        const Node *node = inventory->tree.nodes.items[i];
        if (node->unreachable)
            cast_doubt(inventory, "the table holds a link to a directory");
        else if (node->is_link)
            cast_doubt(inventory, "the table holds a link, which may lead to this file");
        if (!node->present || strcmp(node->name, VERSIONS_DIRECTORY) != 0 || is_taken(node) ||
            is_in_shard(node->parent))
            continue;
        const char *root = node->parent->path;
        if (!text_starts_with(root, BRANCH_ROOTS_DIRECTORY) ||
            strcmp(root, BRANCH_ROOTS_DIRECTORY) == 0)
            cast_doubt(inventory, "the table holds another table, which may use its files");
        else if (!add_dataset(inventory, node->parent, false, error))
            return false;
    }
    return true;
}

static bool add_datasets(Inventory *inventory, Error *error) {
    if (!add_dataset(inventory, inventory->tree.root, true, error))
        return false;
    for (size_t i = 0; i < inventory->branches.count; i++) {
        const char *name = inventory->branches.items[i].name;
        if (ref_name_is_valid(REF_BRANCH, name) &&
            !add_dataset(inventory,
                         inventory_node(inventory, BRANCH_ROOTS_DIRECTORY, name, "/", error), true,
                         error))
            return false;
    }
    return add_unnamed_branches(inventory, error);
}

// A listing that runs beside a commit and a cleanup can miss both the old latest version and the
// new one, so each `_versions` is listed once more.
static bool list_versions_again(Inventory *inventory, Nodes *directories, Error *error) {
    directories->count = 0;
    for (size_t i = 0; i < inventory->datasets.count; i++)
        if (!node_push(directories, inventory->datasets.items[i].versions, error))
            return false;
    return inventory_list(inventory, directories, error);
}

bool datasets_find(Inventory *inventory, Error *error) {
    Nodes directories = {0};
    bool ok = list_table(inventory, &directories, error) &&
              refs_list(inventory->store, REF_TAG, &inventory->tags, error) &&
              refs_list(inventory->store, REF_BRANCH, &inventory->branches, error) &&
              add_datasets(inventory, error) && list_versions_again(inventory, &directories, error);
    VECTOR_FREE(&directories);
    return ok;
}

// It enters no directory, so that each comes in as a link does.
static bool list_names(Inventory *inventory, const Node *directory, Error *error) {
    StoreListing listing = {0};
    bool ok = store_list(inventory->store, directory->key, &listing, error) &&
              file_tree_add_listing(&inventory->tree, directory, &listing, error);
    store_listing_free(&listing);
    return ok;
}

static bool list_mem_wal_and_versions(Inventory *inventory, Nodes *directories, Error *error) {
    const Dataset *main = inventory->datasets.items;
    return list_names(inventory, main->root, error) &&
           list_names(inventory, main->versions, error) &&
           follow_links(inventory, main->root, leads_to_shards, directories, error) &&
           follow_links_to_shards(inventory, directories, error);
}

// Where a listing has sizes for free, it is cheaper than asking for each file of the version.
// `_versions` is listed twice for the reason that list_versions_again gives.
bool datasets_find_main(Inventory *inventory, Error *error) {
    Nodes directories = {0};
    bool ok = add_dataset(inventory, inventory->tree.root, true, error) &&
              (inventory->store->traits.lists_details
                   ? list_table(inventory, &directories, error)
                   : list_mem_wal_and_versions(inventory, &directories, error)) &&
              list_names(inventory, inventory->datasets.items->versions, error);
    VECTOR_FREE(&directories);
    return ok;
}
