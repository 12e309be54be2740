// Decides the state of the files that no manifest names. People delete what is called
// unreferenced, so every uncertainty makes a file unknown.
#include "census/steps.h"

#include "util/text.h"

static void suspect(Node *node, FileKind kind) {
    if (node->state != STATE_UNKNOWN)
        return;
    node_claim(node, kind, STATE_UNREFERENCED);
    node->is_stray = true;
}

void suspect_temporary_files(const Node *directory) {
    for (Node *file = first_child(directory); file; file = file->next_sibling)
        if (!file->is_directory && name_is_temporary(file->name))
            suspect(file, KIND_TEMPORARY);
}

static void suspect_by_suffix(const Node *directory, const char *suffix, FileKind kind) {
    for (Node *file = first_child(directory); file; file = file->next_sibling)
        if (text_ends_with(file->name, suffix))
            suspect(file, kind);
}

static void suspect_strays(const FileTree *tree, const Node *root) {
    static const struct {
        const char *directory, *suffix;
        FileKind kind;
    } places[] = {
        {DATA_DIRECTORY, DATA_FILE_SUFFIX, KIND_DATA},
        {DELETIONS_DIRECTORY, ARROW_DELETION_SUFFIX, KIND_DELETION},
        {DELETIONS_DIRECTORY, BITMAP_DELETION_SUFFIX, KIND_DELETION},
        {TRANSACTIONS_DIRECTORY, TRANSACTION_SUFFIX, KIND_TRANSACTION},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const Node *directory = file_tree_find(tree, root, places[i].directory);
        suspect_temporary_files(directory);
        suspect_by_suffix(directory, places[i].suffix, places[i].kind);
    }
    const Node *indices = file_tree_find(tree, root, INDICES_DIRECTORY);
    for (Node *index = first_child(indices); index; index = index->next_sibling) {
        DirectoryName name;
        ShardId uuid;
        if (node_directory_name(index, &name) && shard_directory_name_parse(name.text, &uuid))
            suspect(index, KIND_INDEX);
    }
}

// These files mean something by being there.
static void claim_markers(const FileTree *tree, const Node *root) {
    static const char *const names[] = {RESERVED_MARKER_KEY, DEREGISTERED_MARKER_KEY,
                                        UNFINISHED_CLEANUP_KEY};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Node *marker = file_tree_find(tree, root, names[i]);
        if (marker)
            node_claim(marker, KIND_MARKER, STATE_LIVE);
    }
}

static const char *reason_to_keep(const Census *census, const Node *node) {
    for (Doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (census->doubts[doubt])
            return doubt_reason(doubt);
    if (name_map_find(&census->outside_names, bytes_of_text(node->name)))
        return "a base path outside the table is said to hold a file of this name";
    if (!is_older_than(census, node->info, IN_FLIGHT_SECONDS))
        return "it is under seven days old, so a commit may be about to list it";
    return NULL;
}

static void confirm_suspicion(const Census *census, Node *node) {
    const char *reason = node->state == STATE_UNREFERENCED ? reason_to_keep(census, node) : NULL;
    if (reason) {
        node->state = STATE_UNKNOWN;
        node->reason = reason;
    }
}

static void inherit(Node *node, const Node *owner) {
    if (owner->state > node->state && owner->state != STATE_MISSING) {
        node->state = owner->state;
        node->need = owner->need;
    }
    if (!node->reason)
        node->reason = owner->reason;
}

// The blobs of NAME.lance are in NAME/. Without that file, nothing says whose they are.
static bool follow_data_file(Census *census, Node *blob, Error *error) {
    Buffer *path = &census->path;
    buffer_truncate(path, 0);
    buffer_append(path, blob->path, (size_t)(blob->name - blob->path) - 1);
    buffer_append_text(path, DATA_FILE_SUFFIX);
    if (!buffer_check(path, error))
        return false;
    const Node *data = name_map_find(&census->tree.by_path, buffer_bytes(path));
    blob->kind = KIND_BLOB;
    if (data && data->kind == KIND_DATA && data->present)
        inherit(blob, blob->owner = data);
    else
        blob->reason = "the data file that it belongs to is gone";
    confirm_suspicion(census, blob);
    return true;
}

// A row names its managed blob, and keeps it when a compaction gives the row another data file.
static bool may_be_managed(const Census *census, const Node *blob) {
    bool any = strcmp(blob->parent->name, BLOBS_DIRECTORY) == 0;
    for (size_t i = 0; i < census->datasets.count; i++)
        any |= census->datasets.items[i].has_managed_blobs;
    return any;
}

static bool decide_file(Census *census, Node *file, Error *error) {
    if (file->kind == KIND_OTHER && text_starts_with(file->path, REPAIR_DIRECTORY)) {
        file->kind = KIND_SET_ASIDE;
        file->reason = "a repair has set it aside, and only you can say when it may go";
        return true;
    }
    for (const Node *above = file->parent; above; above = above->parent) {
        inherit(file, above);
        if (above->kind == KIND_INDEX)
            file->owner = above;
        if (file->kind == KIND_OTHER && (above->kind == KIND_INDEX || above->kind == KIND_SSTABLE))
            file->kind = above->kind;
    }
    bool is_blob = file->parent && file->parent != census->tree.root &&
                   text_ends_with(file->name, BLOB_SUFFIX);
    if (is_blob && file->kind == KIND_OTHER && !follow_data_file(census, file, error))
        return false;
    if (is_blob && file->state != STATE_LIVE && may_be_managed(census, file)) {
        file->state = STATE_UNKNOWN;
        file->owner = NULL;
        file->reason = "it may be a managed blob, which only rows name";
    }
    if (file->kind == KIND_OTHER && strcmp(file->name, STORE_MARKER_NAME) == 0)
        node_claim(file, KIND_MARKER, STATE_LIVE);
    if (file->unreachable) {
        file->state = STATE_UNKNOWN;
        file->reason = file->present ? "it is a link to a directory" : "it cannot be reached";
    }
    if (!file->reason)
        file->reason = "Lance is not known to write such a file here";
    return true;
}

// What an index's directory outside the table holds has no parent to take a state from.
static void follow_outside_index(const Census *census, Node *file) {
    Bytes path = {(const uint8_t *)file->path, (size_t)(file->name - file->path)};
    for (; file->kind == KIND_OTHER && path.size; path.size--) {
        const Node *above =
            path.data[path.size - 1] == '/' ? name_map_find(&census->tree.by_path, path) : NULL;
        if (above && above->kind == KIND_INDEX) {
            file->kind = KIND_INDEX;
            inherit(file, above);
        }
    }
}

static bool is_shown(const Node *node) {
    if (node->state == STATE_MISSING || (node->unreachable && node->need.by != NEEDED_BY_NONE))
        return true;
    return !node->is_directory && (node->present || node->unreachable);
}

bool census_conclude(Census *census, Nodes *files, Error *error) {
    const Nodes *nodes = &census->tree.nodes;
    for (size_t i = 0; i < census->datasets.count; i++) {
        const Dataset *dataset = &census->datasets.items[i];
        claim_markers(&census->tree, dataset->root);
        if (dataset->history.count && dataset->is_named)
            suspect_strays(&census->tree, dataset->root);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < nodes->count; i++)
        confirm_suspicion(census, nodes->items[i]);
    for (size_t i = 0; ok && i < nodes->count; i++) {
        Node *node = nodes->items[i];
        if (!is_shown(node))
            continue;
        if (node->store != census->store)
            follow_outside_index(census, node);
        ok = (i % 1024 || interrupt_check(census->store->interrupt, error)) &&
             decide_file(census, node, error) && node_push(files, node, error);
    }
    if (ok)
        nodes_sort_by_path(files);
    return ok;
}
