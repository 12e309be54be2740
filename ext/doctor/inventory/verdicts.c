// Decides the state of the files that no manifest names. People delete what is called
// unreferenced, so every uncertainty makes a file unknown.
#include "doctor/look.h"

#include "util/text.h"

// As long as Lance's own cleanup waits for a commit.
#define IN_FLIGHT_SECONDS ((int64_t)7 * SECONDS_PER_DAY)

static bool is_temporary(const char *name) {
    const char *attempt = strrchr(name, '#');
    return text_starts_with(name, ".tmp") || strstr(name, ".arrow.tmp.") ||
           strstr(name, ".binpb.tmp.") ||
           (attempt && attempt[1] && !attempt[1 + strspn(attempt + 1, "0123456789")]);
}

static void suspect(Node *node, FileKind kind) {
    if (node->state == STATE_UNKNOWN)
        node_claim(node, kind, STATE_UNREFERENCED);
}

void suspect_temporary_files(const Node *directory) {
    for (Node *file = first_child(directory); file; file = file->next_sibling)
        if (!file->is_directory && is_temporary(file->name))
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
        {"data/", ".lance", KIND_DATA},
        {"_deletions/", ".arrow", KIND_DELETION},
        {"_deletions/", ".bin", KIND_DELETION},
        {"_transactions/", ".txn", KIND_TRANSACTION},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const Node *directory = file_tree_find(tree, root, places[i].directory);
        suspect_temporary_files(directory);
        suspect_by_suffix(directory, places[i].suffix, places[i].kind);
    }
    const Node *indices = file_tree_find(tree, root, "_indices/");
    for (Node *index = first_child(indices); index; index = index->next_sibling) {
        DirectoryName name;
        ShardId uuid;
        if (node_directory_name(index, &name) && shard_directory_name_parse(name.text, &uuid))
            suspect(index, KIND_INDEX);
    }
}

// A base path that seems to lie outside may be this very table, moved or mounted elsewhere.
static bool gather_outside_names(const Look *look, NameMap *names, Error *error) {
    for (size_t i = 0; i < node_count(&look->tree->nodes); i++) {
        Node *node = node_at(&look->tree->nodes, i);
        if (node->key != node->path && !name_map_find(names, bytes_of_text(node->name)) &&
            !name_map_add(names, node->name, node, error))
            return false;
    }
    return true;
}

static const char *reason_to_keep(const Look *look, const NameMap *outside, const Node *node) {
    if (look->doubt)
        return look->doubt;
    if (name_map_find(outside, bytes_of_text(node->name)))
        return "a base path outside the table is said to hold a file of this name";
    if (!is_older_than(look, node->info, IN_FLIGHT_SECONDS))
        return "it is under seven days old, so a commit may be about to list it";
    return NULL;
}

static void confirm_suspicion(const Look *look, const NameMap *outside, Node *node) {
    const char *reason =
        node->state == STATE_UNREFERENCED ? reason_to_keep(look, outside, node) : NULL;
    if (reason) {
        node->state = STATE_UNKNOWN;
        node->reason = reason;
    }
}

static void inherit(Node *node, const Node *owner) {
    if (owner->state > node->state && owner->state != STATE_MISSING) {
        node->state = owner->state;
        node->referrer = owner->referrer;
        node->pins = owner->pins;
    }
    if (!node->reason)
        node->reason = owner->reason;
}

// The blobs of NAME.lance are in NAME/. Without that file, nothing says whose they are.
static bool follow_data_file(Look *look, const NameMap *outside, Node *blob, Error *error) {
    Buffer *path = &look->path;
    buffer_truncate(path, 0);
    buffer_append(path, blob->path, (size_t)(blob->name - blob->path) - 1);
    buffer_append_text(path, ".lance");
    if (!buffer_check(path, error))
        return false;
    const Node *data = name_map_find(&look->tree->by_path, buffer_bytes(path));
    blob->kind = KIND_BLOB;
    if (data && data->kind == KIND_DATA && data->present)
        inherit(blob, data);
    else
        blob->reason = "the data file that it belongs to is gone";
    confirm_suspicion(look, outside, blob);
    return true;
}

static bool settle_file(Look *look, const NameMap *outside, Node *file, Error *error) {
    for (const Node *above = file->parent; above; above = above->parent) {
        inherit(file, above);
        if (file->kind == KIND_OTHER && (above->kind == KIND_INDEX || above->kind == KIND_SSTABLE))
            file->kind = above->kind;
    }
    if (file->kind == KIND_OTHER && file->parent && file->parent != look->tree->root &&
        text_ends_with(file->name, ".blob") && !follow_data_file(look, outside, file, error))
        return false;
    if (file->unreachable) {
        file->state = STATE_UNKNOWN;
        file->reason = file->present ? "it is a link to a directory" : "it cannot be reached";
    }
    if (!file->reason)
        file->reason = "Lance is not known to write such a file here";
    return true;
}

// What an index's directory outside the table holds has no parent to take a state from.
static void follow_outside_index(const Look *look, Node *file) {
    Bytes path = {(const uint8_t *)file->path, (size_t)(file->name - file->path)};
    for (; file->kind == KIND_OTHER && path.size; path.size--) {
        const Node *above =
            path.data[path.size - 1] == '/' ? name_map_find(&look->tree->by_path, path) : NULL;
        if (above && above->kind == KIND_INDEX) {
            file->kind = KIND_INDEX;
            inherit(file, above);
        }
    }
}

static bool is_shown(const Node *node) {
    if (node->state == STATE_MISSING || (node->unreachable && node->need != NEED_NONE))
        return true;
    return !node->is_directory && (node->present || node->unreachable);
}

bool verdicts_settle(Look *look, Buffer *files, Error *error) {
    const Buffer *nodes = &look->tree->nodes;
    for (size_t i = 0; i < BUFFER_COUNT(&look->datasets, Dataset); i++) {
        const Dataset *dataset = &BUFFER_ITEMS(&look->datasets, Dataset)[i];
        if (dataset->latest && dataset->is_named)
            suspect_strays(look->tree, dataset->root);
    }
    NameMap outside = {0};
    bool ok = gather_outside_names(look, &outside, error);
    for (size_t i = 0; ok && i < node_count(nodes); i++)
        confirm_suspicion(look, &outside, node_at(nodes, i));
    for (size_t i = 0; ok && i < node_count(nodes); i++) {
        Node *node = node_at(nodes, i);
        if (!is_shown(node))
            continue;
        if (node->store != look->store)
            follow_outside_index(look, node);
        ok = (i % 1024 || interrupt_check(look->store->interrupt, error)) &&
             settle_file(look, &outside, node, error) && node_push(files, node, error);
    }
    name_map_free(&outside);
    if (ok)
        nodes_sort_by_path(files);
    return ok;
}
