// Finds the node of each file that a manifest refers to, in the table or in a base path.
#include "doctor/inventory/dependents.h"

#include "store/uri.h"
#include "table/references.h"
#include "util/text.h"

static bool add_pin(Inventory *inventory, Node *node, Pin *version, Error *error) {
    Pin *before = node->pins;
    if (!before) {
        node->pins = version;
        return true;
    }
    if (before->tags == version->tags)
        return true;
    if (!before->latest_extension || before->latest_extension->tags != version->tags) {
        Pin *extension = ARENA_ARRAY(&inventory->tree.memory, Pin, 1);
        if (!extension)
            return fail_no_memory(error);
        *extension = (Pin){version->tags, before};
        before->latest_extension = extension;
    }
    node->pins = before->latest_extension;
    return true;
}

bool dependent_add_file(Inventory *inventory, const Dependent *dependent, Node *node, FileKind kind,
                        NeededBy needed_by, Error *error) {
    if (dependent->state > node->state)
        node->referrer = dependent->referrer;
    node_claim(node, dependent->is_sstable ? KIND_SSTABLE : kind, dependent->state);
    if (needed_by > node->needed_by)
        node->needed_by = needed_by;
    return !dependent->pin || add_pin(inventory, node, dependent->pin, error);
}

// A base may lie inside the table, as that of a branch does.
static Node *node_in_base(Inventory *inventory, const Base *base, const char *key, Error *error) {
    const char *table = inventory->store->location;
    const char *location = base->store ? base->store->location : base->path;
    // No path inside the table starts with "./", so none can be mistaken for one in this base.
    bool is_relative = uri_scheme(location) == URI_PATH && location[0] && location[0] != '/';
    Buffer *path = &inventory->path;
    buffer_truncate(path, 0);
    buffer_append_text(path, is_relative ? "./" : "");
    buffer_append_text(path, location);
    buffer_append_text(path, text_ends_with(location, "/") ? "" : "/");
    size_t key_start = path->size, length = strlen(table) - text_ends_with(table, "/");
    buffer_append_text(path, key);
    const char *full = buffer_text(path);
    if (!full) {
        fail_no_memory(error);
        return NULL;
    }
    if (base->store && strncmp(full, table, length) == 0 && full[length] == '/')
        return file_tree_node(&inventory->tree, bytes_of_text(full + length + 1), error);
    Node *node = file_tree_node(&inventory->tree, buffer_bytes(path), error);
    if (node && !node->present) {
        node->store = base->store;
        node->key = node->path + key_start;
        node->unreachable = !base->store;
    }
    return node;
}

typedef struct {
    Inventory *inventory;
    const Dependent *dependent;
    const Manifest *manifest;
    Arena keys;
} Marking;

static bool refuse(const Marking *marking, const char *name, const char *why, Error *error) {
    cast_doubt(marking->inventory, "a manifest has a reference that is not understood");
    return report(error, marking->inventory, CODE_REFERENCE_INVALID, marking->manifest->key,
                  "the manifest refers to '%s', %s", name, why);
}

// Leaves `*node` NULL after reporting a place that makes no sense.
static bool resolve(Marking *marking, const Reference *reference, Node **node, Error *error) {
    Inventory *inventory = marking->inventory;
    FilePlace place = reference->place;
    if (reference->index && !place.name[0])
        return refuse(marking, reference->index->name, "an index without a UUID", error);
    if (!file_place_is_valid(place) ||
        (reference->kind != REFERENCE_INDEX_DIRECTORY && text_ends_with(place.name, "/")))
        return refuse(marking, place.name, "which is no file inside the table", error);
    if (!place.has_base) {
        *node = inventory_node(inventory, marking->dependent->root->path, place.directory,
                               place.name, error);
        return *node != NULL;
    }
    const Pb__BasePath *declared = base_path_find(marking->manifest, place.base_id);
    if (!declared)
        return refuse(marking, place.name, "in a base path that it does not declare", error);
    const Base *base;
    size_t known = inventory->bases.opened.count;
    if (!bases_open(&inventory->bases, inventory->store, declared->path, &base, error) ||
        (!base->store && inventory->bases.opened.count > known &&
         !report(error, inventory, CODE_BASE_PATH_UNREACHABLE, base->path, "%s", base->refusal)))
        return false;
    arena_reset(&marking->keys);
    const char *key = base_key(declared, place, &marking->keys);
    if (!key)
        return fail_no_memory(error);
    *node = node_in_base(inventory, base, key, error);
    return *node != NULL;
}

static bool record_deletions(Marking *marking, const Pb__Fragment *fragment, Node *file,
                             Error *error) {
    RecordedDeletions *recorded =
        ARENA_ARRAY(&marking->inventory->tree.memory, RecordedDeletions, 1);
    if (!recorded)
        return fail_no_memory(error);
    *recorded = (RecordedDeletions){
        fragment->deletion_file->file_type != 0, fragment->deletion_file->deleted_rows,
        manifest_counts_rows(marking->manifest) ? fragment->physical_rows : 0};
    file->recorded_deletions = recorded;
    return true;
}

static bool mark(void *context, const Reference *reference, Error *error) {
    Marking *marking = context;
    Node *node = NULL;
    if (reference->kind == REFERENCE_NOT_UNDERSTOOD)
        cast_doubt(marking->inventory,
                   "a deletion file is recorded in a way that is not understood");
    else if (!resolve(marking, reference, &node, error))
        return false;
    if (!node)
        return true;
    NeededBy needed_by = reference->may_be_absent ? NEEDED_BY_NONE : marking->dependent->needed_by;
    FileKind kind = reference->index                    ? KIND_INDEX
                    : reference->kind == REFERENCE_DATA ? KIND_DATA
                                                        : KIND_DELETION;
    if (!node->recorded_size)
        node->recorded_size = reference->size;
    if (kind == KIND_DELETION && needed_by == NEEDED_BY_RETAINED && !node->recorded_deletions &&
        !record_deletions(marking, reference->fragment, node, error))
        return false;
    return dependent_add_file(marking->inventory, marking->dependent, node, kind, needed_by, error);
}

bool dependent_add_manifest(Inventory *inventory, const Dependent *dependent, Manifest *manifest,
                            Error *error) {
    Marking marking = {inventory, dependent, manifest};
    bool ok = references_walk(manifest, mark, &marking, error);
    arena_free(&marking.keys);
    return ok;
}
