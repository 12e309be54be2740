// Lists the table, finds main and the branches in it, and checks the tags and branch files.
#include "doctor/look.h"

#include "util/text.h"

#define BRANCHES_DIRECTORY "tree/"

static bool list_all(Look *look, const Buffer *directories, Error *error) {
    Listing listing = {look, directories};
    return fetch_each(directories, &(StoreRequest){.operation = STORE_LIST}, look_add_listing,
                      &listing, error);
}

static bool leads_to_branches_or_shards(const char *name) {
    MemWalDirectory directory;
    return strcmp(name, "tree") == 0 || mem_wal_directory_name_parse(name, &directory);
}

static bool leads_to_shard(const char *name) {
    ShardId id;
    return shard_directory_name_parse(name, &id);
}

static bool follow_links(Look *look, const Node *parent, bool (*wanted)(const char *name),
                         Buffer *directories, Error *error) {
    buffer_truncate(directories, 0);
    for (Node *child = first_child(parent); child; child = child->next_sibling) {
        if (!child->unreachable || !wanted(child->name))
            continue;
        Node *target = look_node(look, child->path, "/", "", error);
        if (!target || !node_push(directories, target, error))
            return false;
    }
    return list_all(look, directories, error);
}

// The listing does not enter links, so we follow those to things that no manifest would lead us to.
static bool list_table(Look *look, Buffer *directories, Error *error) {
    Node *root = look->tree->root;
    if (!node_push(directories, root, error) || !list_all(look, directories, error) ||
        !follow_links(look, root, leads_to_branches_or_shards, directories, error))
        return false;
    for (Node *child = first_child(root); child; child = child->next_sibling) {
        MemWalDirectory parsed;
        if (is_mem_wal_directory(child, &parsed) &&
            !follow_links(look, child, leads_to_shard, directories, error))
            return false;
    }
    return true;
}

// A `_versions` directory has this kind once it belongs to a Dataset.
static bool is_taken(const Node *versions) {
    return versions->kind == KIND_MANIFEST;
}

static bool add_dataset(Look *look, Node *root, bool is_named, Error *error) {
    Dataset dataset = {.root = root, .is_named = is_named};
    dataset.versions = root ? look_node(look, root->path, "_versions/", "", error) : NULL;
    if (!dataset.versions)
        return false;
    if (is_taken(dataset.versions))
        return true;
    dataset.versions->kind = KIND_MANIFEST;
    if (root != look->tree->root) {
        Bytes name = bytes_of_text(root->path + strlen(BRANCHES_DIRECTORY));
        name.size--;
        dataset.branch = arena_copy(&look->tree->memory, name);
        if (!dataset.branch)
            return fail_no_memory(error);
    }
    buffer_append(&look->datasets, &dataset, sizeof dataset);
    return buffer_check(&look->datasets, error);
}

static bool is_in_shard(const Node *directory) {
    const Node *shard = directory->parent, *mem_wal = shard ? shard->parent : NULL;
    MemWalDirectory parsed;
    return mem_wal && is_mem_wal_directory(mem_wal, &parsed);
}

// A branch that is being made or deleted has a directory and no file in _refs.
static bool add_unnamed_branches(Look *look, Error *error) {
    for (size_t i = 0; i < node_count(&look->tree->nodes); i++) {
        const Node *node = node_at(&look->tree->nodes, i);
        if (node->unreachable)
            cast_doubt(look, "the table holds a link to a directory");
        else if (node->is_link)
            cast_doubt(look, "the table holds a link, which may lead to this file");
        if (!node->present || strcmp(node->name, "_versions/") != 0 || is_taken(node) ||
            is_in_shard(node->parent))
            continue;
        const char *root = node->parent->path;
        if (!text_starts_with(root, BRANCHES_DIRECTORY) || strcmp(root, BRANCHES_DIRECTORY) == 0)
            cast_doubt(look, "the table holds another table, which may use its files");
        else if (!add_dataset(look, node->parent, false, error))
            return false;
    }
    return true;
}

static bool add_datasets(Look *look, Error *error) {
    if (!add_dataset(look, look->tree->root, true, error))
        return false;
    for (size_t i = 0; i < look->branches.count; i++) {
        const char *name = look->branches.items[i].name;
        if (ref_name_is_valid(REF_BRANCH, name) &&
            !add_dataset(look, look_node(look, BRANCHES_DIRECTORY, name, "/", error), true, error))
            return false;
    }
    return add_unnamed_branches(look, error);
}

// A listing that runs beside a commit and a cleanup can miss both the old latest version and the
// new one, so each `_versions` is listed once more.
static bool list_versions_again(Look *look, Buffer *directories, Error *error) {
    buffer_truncate(directories, 0);
    for (size_t i = 0; i < BUFFER_COUNT(&look->datasets, Dataset); i++)
        if (!node_push(directories, BUFFER_ITEMS(&look->datasets, Dataset)[i].versions, error))
            return false;
    return list_all(look, directories, error);
}

bool find_datasets(Look *look, Error *error) {
    Buffer directories = {0};
    bool ok = list_table(look, &directories, error) &&
              refs_list(look->store, REF_TAG, &look->tags, error) &&
              refs_list(look->store, REF_BRANCH, &look->branches, error) &&
              add_datasets(look, error) && list_versions_again(look, &directories, error);
    buffer_free(&directories);
    return ok;
}

static bool pin_manifest(Look *look, Node *manifest, const char *tag, Error *error) {
    Arena *arena = &look->tree->memory;
    TagName *name = ARENA_ARRAY(arena, TagName, 1);
    const char *copy = arena_copy(arena, bytes_of_text(tag));
    if (!manifest->pins)
        manifest->pins = ARENA_ARRAY(arena, Pin, 1);
    if (!name || !copy || !manifest->pins)
        return fail_no_memory(error);
    *name = (TagName){copy, manifest->pins->tags};
    manifest->pins->tags = name;
    return true;
}

static bool check_tag(Look *look, const Ref *tag, Error *error) {
    for (int old_naming = 0; old_naming <= 1; old_naming++) {
        VersionKey key = version_key(tag->branch, (Version){tag->version, old_naming});
        Node *manifest = file_tree_find(look->tree, look->tree->root, key.text);
        if (manifest)
            return pin_manifest(look, manifest, tag->name, error);
    }
    cast_doubt(look, "a tagged version has no manifest");
    return report(error, look, CODE_REF_DANGLING, tag->key,
                  "tag '%s' names version %" PRIu64 " of %s, which has no manifest", tag->name,
                  tag->version, tag->branch ? tag->branch : "main");
}

static bool check_ref(Look *look, const Ref *ref, FileKind kind, Error *error) {
    Node *file = file_tree_find(look->tree, look->tree->root, ref->key);
    if (file)
        node_claim(file, kind, STATE_LIVE);
    if (ref->error)
        return report(error, look, CODE_REF_UNREADABLE, ref->key, "%s", ref->error);
    return kind == KIND_BRANCH || check_tag(look, ref, error);
}

bool check_refs(Look *look, Error *error) {
    // Backwards, since each tag goes to the front of its version's list.
    for (size_t i = look->tags.count; i-- > 0;)
        if (!check_ref(look, &look->tags.items[i], KIND_TAG, error))
            return false;
    for (size_t i = 0; i < look->branches.count; i++)
        if (!check_ref(look, &look->branches.items[i], KIND_BRANCH, error))
            return false;
    return true;
}
