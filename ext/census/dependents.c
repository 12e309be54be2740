// Finds the node of each file that a manifest refers to, in the table or in a base path.
#include "census/steps.h"

#include "store/uri.h"
#include "table/references.h"
#include "util/text.h"

#define MOST_KNOWN_BYTES (64 * MIB)

static bool add_pin(Census *census, Node *node, Pin *version, Error *error) {
    Pin *before = node->need.pins;
    if (!before) {
        node->need.pins = version;
        return true;
    }
    if (before->tags == version->tags)
        return true;
    if (!before->latest_extension || before->latest_extension->tags != version->tags) {
        Pin *extension = ARENA_ARRAY(&census->tree.memory, Pin, 1);
        if (!extension)
            return fail_no_memory(error);
        *extension = (Pin){version->tags, before};
        before->latest_extension = extension;
    }
    node->need.pins = before->latest_extension;
    return true;
}

bool dependent_add_file(Census *census, const Dependent *dependent, Node *node, FileKind kind,
                        NeededBy needed_by, Error *error) {
    if (dependent->state > node->state)
        node->need.referrer = dependent->need.referrer;
    node_claim(node, dependent->is_sstable ? KIND_SSTABLE : kind, dependent->state);
    if (needed_by > node->need.by)
        node->need.by = needed_by;
    node->need.is_held |= dependent->need.is_held;
    return !dependent->need.pins || add_pin(census, node, dependent->need.pins, error);
}

// A base may lie inside the table, as that of a branch does.
static Node *node_in_base(Census *census, const Base *base, const char *key, Error *error) {
    const char *table = census->store->location;
    const char *location = base->store ? base->store->location : base->path;
    // No path inside the table starts with "./", so none can be mistaken for one in this base.
    bool is_relative = uri_scheme(location) == URI_PATH && location[0] && location[0] != '/';
    Buffer *path = &census->path;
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
        return file_tree_node(&census->tree, bytes_of_text(full + length + 1), error);
    Node *node = file_tree_node(&census->tree, buffer_bytes(path), error);
    if (node && !node->present) {
        node->store = base->store;
        node->key = node->path + key_start;
        node->unreachable = !base->store;
    }
    NameMap *names = &census->outside_names;
    return node && (name_map_find(names, bytes_of_text(node->name)) ||
                    name_map_add(names, node->name, node, error))
               ? node
               : NULL;
}

typedef struct {
    Census *census;
    const Dependent *dependent;
    Node *file;
    const Manifest *manifest;
    KnownFragments *known;
    size_t next_known;
    Arena keys;
} Marking;

// The same bytes may mean something else in the next manifest, or be its fault as well.
static void forget_fragment(const Marking *marking, const Reference *reference) {
    KnownFragments *known = marking->known;
    if (known && reference->fragment && known->now.count)
        known->now.items[known->now.count - 1].encoded = (Bytes){0};
}

static bool refuse(const Marking *marking, const char *name, const char *why, Error *error) {
    marking->census->doubts[DOUBT_REFERENCE] = true;
    fail(error, "the manifest refers to '%s', %s", name, why);
    return census_note(marking->census, &marking->file->bad_reference, error);
}

// Leaves `*node` NULL after noting a place that makes no sense.
static bool resolve(Marking *marking, const Reference *reference, Node **node, Error *error) {
    Census *census = marking->census;
    FilePlace place = reference->place;
    if (reference->index && !place.name[0])
        return refuse(marking, reference->index->name, "an index without a UUID", error);
    if (!file_place_is_valid(place) ||
        (reference->kind != REFERENCE_INDEX_DIRECTORY && text_ends_with(place.name, "/")))
        return refuse(marking, place.name, "which is no file inside the table", error);
    if (!place.has_base) {
        *node =
            census_node(census, marking->dependent->root->path, place.directory, place.name, error);
        return *node != NULL;
    }
    const Pb__BasePath *declared = base_path_find(marking->manifest, place.base_id);
    if (!declared)
        return refuse(marking, place.name, "in a base path that it does not declare", error);
    const Base *base;
    if (!bases_open(&census->bases, census->store, declared->path, &base, error))
        return false;
    arena_reset(&marking->keys);
    const char *key = base_key(declared, place, &marking->keys);
    if (!key)
        return fail_no_memory(error);
    *node = node_in_base(census, base, key, error);
    return *node != NULL;
}

static bool record_deletions(Marking *marking, const Pb__Fragment *fragment, Node *file,
                             Error *error) {
    RecordedDeletions *recorded = ARENA_ARRAY(&marking->census->tree.memory, RecordedDeletions, 1);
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
        marking->census->doubts[DOUBT_DELETION_FILE] = true;
    else if (!resolve(marking, reference, &node, error))
        return false;
    if (!node || reference->place.has_base)
        forget_fragment(marking, reference);
    if (!node)
        return true;
    NeededBy needed_by = reference->may_be_absent ? NEEDED_BY_NONE : marking->dependent->need.by;
    FileKind kind = reference->index                    ? KIND_INDEX
                    : reference->kind == REFERENCE_DATA ? KIND_DATA
                                                        : KIND_DELETION;
    if (!node->recorded_size)
        node->recorded_size = reference->size;
    if (kind == KIND_DELETION && needed_by == NEEDED_BY_RETAINED && !node->recorded_deletions &&
        !record_deletions(marking, reference->fragment, node, error))
        return false;
    return dependent_add_file(marking->census, marking->dependent, node, kind, needed_by, error);
}

// Most fragments repeat from one version to the next, and both list them by id. One needs no
// decoding where the version before asked as much of its files.
static bool is_known(void *context, const Fragment *fragment) {
    Marking *marking = context;
    KnownFragments *known = marking->known;
    const Need *need = &marking->dependent->need;
    while (marking->next_known < known->before.count &&
           known->before.items[marking->next_known].id < fragment->id)
        marking->next_known++;
    KnownFragment same = marking->next_known < known->before.count
                             ? known->before.items[marking->next_known]
                             : (KnownFragment){0};
    bool repeats = same.encoded.size && bytes_equal(same.encoded, fragment->encoded);
    bool is_marked =
        repeats && !need->pins && same.needed_by >= need->by && same.is_held >= need->is_held;
    if (!is_marked)
        same = (KnownFragment){fragment->id, same.encoded, need->by, need->is_held};
    if (!repeats) {
        known->copied_bytes += fragment->encoded.size;
        const char *copy = known->copied_bytes <= MOST_KNOWN_BYTES
                               ? arena_copy(&known->copies, fragment->encoded)
                               : NULL;
        same.encoded = (Bytes){(const uint8_t *)copy, copy ? fragment->encoded.size : 0};
    }
    // Without memory for it, a fragment is decoded again.
    (void)VECTOR_APPEND(&known->now, same);
    return is_marked;
}

void known_fragments_free(KnownFragments *known) {
    VECTOR_FREE(&known->before);
    VECTOR_FREE(&known->now);
    arena_free(&known->copies);
    known->copied_bytes = 0;
}

bool dependent_add_manifest(Census *census, const Dependent *dependent, Node *file,
                            Manifest *manifest, KnownFragments *known, Error *error) {
    Marking marking = {census, dependent, file, manifest, known};
    bool ok = references_walk_unless(manifest, known ? is_known : NULL, mark, &marking, error);
    arena_free(&marking.keys);
    if (known && (!ok || known->copied_bytes > MOST_KNOWN_BYTES)) {
        known_fragments_free(known);
    } else if (known) {
        KnownFragmentList spare = known->before;
        known->before = known->now;
        known->now = (KnownFragmentList){spare.items, 0, spare.capacity};
    }
    return ok;
}
