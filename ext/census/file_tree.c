// Keeps the nodes by path, links those that are present, and makes requests for many at once.
#include "census/file_tree.h"

#include "store/prefetch.h"
#include "util/limits.h"

bool file_tree_init(FileTree *tree, Store *store, Error *error) {
    *tree = (FileTree){.store = store};
    tree->root = file_tree_node(tree, bytes_of_text(""), error);
    if (tree->root)
        tree->root->present = true;
    return tree->root != NULL;
}

void file_tree_free(FileTree *tree) {
    VECTOR_FREE(&tree->nodes);
    name_map_free(&tree->by_path);
    arena_free(&tree->memory);
}

bool node_push(Nodes *nodes, Node *node, Error *error) {
    return VECTOR_APPEND(nodes, node) || fail_no_memory(error);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp((*(Node *const *)a)->path, (*(Node *const *)b)->path);
}

void nodes_sort_by_path(Nodes *nodes) {
    VECTOR_SORT(nodes, compare_paths);
}

typedef struct {
    const Nodes *nodes;
    const StoreRequest *shape;
} NodeRequests;

static bool plan_node(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const Node *node = ((const NodeRequests *)context)->nodes->items[item];
    const StoreRequest *shape = ((const NodeRequests *)context)->shape;
    StoreRequest *request = plan->request;
    plan->store = node->store;
    if (node->is_directory) {
        request->recursive = request->details = true;
        return prefetch_plan_key(plan, STORE_LIST, node->key, error);
    }
    *request = (StoreRequest){shape->operation,        node->key,
                              .length = shape->length, .from_end = shape->from_end,
                              .limit = shape->limit,   .data = request->data};
    if (shape->operation == STORE_READ)
        plan->bytes = shape->length ? size_min(node->info.size, shape->length) : node->info.size;
    return true;
}

bool nodes_request_each(const Nodes *nodes, const StoreRequest *shape, NodeHandler *handle,
                        void *context, Error *error) {
    Prefetch ahead = {0};
    PrefetchList list = {NULL, nodes->count, plan_node, &(NodeRequests){nodes, shape}};
    bool ok = true;
    for (size_t i = 0; ok && i < nodes->count; i++) {
        StoreRequest *request = prefetch_get(&ahead, &list, i, error);
        ok = request && handle(context, nodes->items[i], i, request, error);
    }
    prefetch_free(&ahead);
    return ok;
}

static int compare_numbers(const void *a, const void *b) {
    const NumberedNode *left = a, *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

bool numbered_children(const Node *directory, bool (*parse)(const char *, uint64_t *),
                       NumberedNodes *files, Error *error) {
    for (Node *child = first_child(directory); child; child = child->next_sibling) {
        NumberedNode file = {.node = child};
        if (child->present && parse(child->name, &file.number) && !VECTOR_APPEND(files, file))
            return fail_no_memory(error);
    }
    VECTOR_SORT(files, compare_numbers);
    return true;
}

static const char *last_part(const char *path, size_t length) {
    size_t start = length ? length - 1 : 0;
    while (start && path[start - 1] != '/')
        start--;
    return path + start;
}

static bool add_node(FileTree *tree, Bytes path, Node **added, Error *error) {
    if (tree->nodes.count >= LIMIT_LISTING_ENTRIES)
        return fail_over_limit(error, "over the listing limit of %zu entries",
                               LIMIT_LISTING_ENTRIES);
    Node *node = ARENA_ARRAY(&tree->memory, Node, 1);
    const char *copy = arena_copy(&tree->memory, path);
    if (!node || !copy)
        return fail_no_memory(error);
    node->path = node->key = copy;
    node->name = last_part(copy, path.size);
    node->store = tree->store;
    node->is_directory = !path.size || copy[path.size - 1] == '/';
    *added = node;
    return name_map_add(&tree->by_path, copy, node, error) && node_push(&tree->nodes, node, error);
}

Node *file_tree_node(FileTree *tree, Bytes path, Error *error) {
    Node *node = name_map_find(&tree->by_path, path);
    return node || add_node(tree, path, &node, error) ? node : NULL;
}

Node *file_tree_find(const FileTree *tree, const Node *directory, const char *relative) {
    uint8_t path[LIMIT_PATH_BYTES];
    if (!directory)
        return NULL;
    Bytes head = bytes_of_text(directory->path), tail = bytes_of_text(relative);
    if (head.size + tail.size > sizeof path)
        return NULL;
    memcpy(path, head.data, head.size);
    memcpy(path + head.size, tail.data, tail.size);
    Node *node = name_map_find(&tree->by_path, (Bytes){path, head.size + tail.size});
    return node && node->present ? node : NULL;
}

static bool link_to_parent(FileTree *tree, Node *node, Error *error) {
    Bytes above = {(const uint8_t *)node->path, (size_t)(node->name - node->path)};
    node->parent = file_tree_node(tree, above, error);
    if (!node->parent)
        return false;
    node->next_sibling = node->parent->first_child;
    node->parent->first_child = node;
    return true;
}

bool file_tree_mark_present(FileTree *tree, Node *node, StoreInfo info, Error *error) {
    node->present = true;
    node->info = info;
    for (size_t depth = 0; node->store == tree->store && node != tree->root; depth++) {
        if (depth > LIMIT_DIRECTORY_DEPTH)
            return fail_over_limit(error, "over the directory depth limit of %zu",
                                   LIMIT_DIRECTORY_DEPTH);
        if (!node->parent && !link_to_parent(tree, node, error))
            return false;
        node = node->parent;
        node->present = true;
        if (info.modified.seconds > node->info.modified.seconds)
            node->info.modified = info.modified;
    }
    return true;
}

static bool add_entry(FileTree *tree, const Node *directory, const StoreEntry *entry, Buffer *path,
                      Error *error) {
    buffer_truncate(path, 0);
    buffer_append_text(path, directory->path);
    buffer_append_text(path, entry->name);
    Node *node = buffer_check(path, error) ? file_tree_node(tree, buffer_bytes(path), error) : NULL;
    if (!node)
        return false;
    node->store = directory->store;
    node->key = node->path + (directory->key - directory->path);
    node->is_link = entry->is_link;
    node->unreachable = entry->is_directory;
    return file_tree_mark_present(tree, node, entry->info, error);
}

bool file_tree_add_listing(FileTree *tree, const Node *directory, const StoreListing *listing,
                           Error *error) {
    Buffer path = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < listing->count; i++)
        ok = (i % 1024 || interrupt_check(tree->store->interrupt, error)) &&
             add_entry(tree, directory, &listing->entries[i], &path, error);
    buffer_free(&path);
    return ok;
}

bool node_directory_name(const Node *node, DirectoryName *name) {
    size_t length = strlen(node->name);
    if (!node->is_directory || !length || length > sizeof name->text)
        return false;
    memcpy(name->text, node->name, length);
    name->text[length - 1] = '\0';
    return true;
}

const char *file_kind_name(FileKind kind) {
    static const char *const names[] = {
        [KIND_OTHER] = "other",
        [KIND_MANIFEST] = "manifest",
        [KIND_HINT] = "hint",
        [KIND_TRANSACTION] = "transaction",
        [KIND_DATA] = "data",
        [KIND_BLOB] = "blob",
        [KIND_DELETION] = "deletion",
        [KIND_INDEX] = "index",
        [KIND_TAG] = "tag",
        [KIND_BRANCH] = "branch",
        [KIND_SHARD_MANIFEST] = "shard_manifest",
        [KIND_WAL] = "wal",
        [KIND_SSTABLE] = "sstable",
        [KIND_TEMPORARY] = "temporary",
        [KIND_STAGED_MANIFEST] = "staged_manifest",
        [KIND_MARKER] = "marker",
        [KIND_SET_ASIDE] = "set_aside",
    };
    return names[kind];
}

const char *file_state_name(FileState state) {
    static const char *const names[] = {
        [STATE_UNKNOWN] = "unknown", [STATE_UNREFERENCED] = "unreferenced",
        [STATE_HISTORY] = "history", [STATE_LIVE] = "live",
        [STATE_MISSING] = "missing",
    };
    return names[state];
}
