// From a manifest to the files that it refers to.
#include "doctor/look.h"

#include "format/roaring.h"
#include "util/text.h"

enum {
    REUSE_DETAILS_IN_A_FILE = WIRE_TAG(2, WIRE_BYTES),
    DELETION_FILE_TYPES = 2,
};

static bool add_pin(Look *look, Node *node, Pin *version, Error *error) {
    Pin *before = node->pins;
    if (!before) {
        node->pins = version;
        return true;
    }
    if (before->tags == version->tags)
        return true;
    if (!before->latest_extension || before->latest_extension->tags != version->tags) {
        Pin *extension = ARENA_ARRAY(&look->tree->memory, Pin, 1);
        if (!extension)
            return fail_no_memory(error);
        *extension = (Pin){version->tags, before};
        before->latest_extension = extension;
    }
    node->pins = before->latest_extension;
    return true;
}

bool use_file(Look *look, const Use *use, Node *node, FileKind kind, Need need, Error *error) {
    if (use->state > node->state)
        node->referrer = use->referrer;
    node_claim(node, use->in_sstable ? KIND_SSTABLE : kind, use->state);
    if (need > node->need)
        node->need = need;
    return !use->pin || add_pin(look, node, use->pin, error);
}

typedef struct {
    Look *look;
    const Use *use;
    Manifest *manifest;
} Walk;

// Where a manifest says that a file is.
typedef struct {
    const char *directory;
    const char *name;
    bool has_base;
    uint32_t base_id;
} Place;

static bool refuse(const Walk *walk, const char *name, const char *why, Error *error) {
    cast_doubt(walk->look, "a manifest has a reference that is not understood");
    return report(error, walk->look, CODE_REFERENCE_INVALID, walk->manifest->key,
                  "the manifest refers to '%s', %s", name, why);
}

// Leaves `*node` NULL after reporting a place that makes no sense.
static bool resolve(const Walk *walk, Place place, Node **node, Error *error) {
    const Pb__Manifest *message = walk->manifest->message;
    *node = NULL;
    if (!place.has_base) {
        *node = look_node(walk->look, walk->use->root->path, place.directory, place.name, error);
        return *node != NULL;
    }
    for (size_t i = 0; i < message->n_base_paths; i++) {
        const Pb__BasePath *declared = message->base_paths[i];
        const Base *base;
        if (declared->id != place.base_id)
            continue;
        if (base_open(walk->look, declared->path, &base, error))
            *node = base_node(walk->look, base, declared->is_dataset_root ? place.directory : "",
                              place.name, error);
        return *node != NULL;
    }
    return refuse(walk, place.name, "in a base path that it does not declare", error);
}

static bool is_file_name(const char *name) {
    return name[0] && store_key_is_safe(name) && !text_ends_with(name, "/");
}

static bool use_place(const Walk *walk, Place place, FileKind kind, uint64_t size, Error *error) {
    Node *node;
    if (!is_file_name(place.name))
        return refuse(walk, place.name, "which is no file inside the table", error);
    if (!resolve(walk, place, &node, error))
        return false;
    if (node && !node->recorded_size)
        node->recorded_size = size;
    return !node || use_file(walk->look, walk->use, node, kind, walk->use->need, error);
}

static bool use_data_file(const Walk *walk, const Pb__DataFile *file, Error *error) {
    return !file || use_place(walk, (Place){"data/", file->path, file->has_base_id, file->base_id},
                              KIND_DATA, file->size_bytes, error);
}

static bool use_deletion_file(const Walk *walk, const Pb__Fragment *fragment, Error *error) {
    const Pb__DeletionFile *file = fragment->deletion_file;
    if (!file)
        return true;
    // Later formats may name the file or hold its content in fields of their own.
    if (file->base.n_unknown_fields || (uint32_t)file->file_type >= DELETION_FILE_TYPES) {
        cast_doubt(walk->look, "a deletion file is recorded in a way that is not understood");
        return true;
    }
    DeletionFileName name = deletion_file_name(fragment->id, file);
    Node *node;
    if (!resolve(walk, (Place){"_deletions/", name.text, file->has_base_id, file->base_id}, &node,
                 error))
        return false;
    if (node && walk->use->need == NEED_RETAINED && node->need != NEED_RETAINED &&
        !expect_deletions(walk->look, node, fragment, walk->manifest->message, error))
        return false;
    return !node || use_file(walk->look, walk->use, node, KIND_DELETION, walk->use->need, error);
}

static bool use_fragment(const Walk *walk, const Fragment *summary, Error *error) {
    Arena *arena = &walk->look->scratch;
    arena_reset(arena);
    const Pb__Fragment *fragment = fragment_decode(walk->manifest, summary, arena, error);
    if (!fragment)
        return false;
    for (size_t i = 0; i < fragment->n_files; i++)
        if (!use_data_file(walk, fragment->files[i], error))
            return false;
    for (size_t i = 0; i < fragment->n_overlays; i++)
        if (!use_data_file(walk, fragment->overlays[i]->file, error))
            return false;
    return use_deletion_file(walk, fragment, error);
}

// System indexes keep their content in the manifest, and one that covers no fragment may not have
// been trained. Where files are listed, it is those that are checked.
static bool index_needs_directory(const Pb__Index *index) {
    if (index->n_files || strcmp(index->name, MEM_WAL_INDEX_NAME) == 0)
        return false;
    if (strcmp(index->name, FRAGMENT_REUSE_INDEX_NAME) == 0)
        return index->details && index->details->value.len &&
               index->details->value.data[0] == REUSE_DETAILS_IN_A_FILE;
    Roaring covered;
    Error ignored;
    Bytes bitmap = {index->fragment_bitmap.data, index->fragment_bitmap.len};
    return !roaring_open(bitmap, &covered, &ignored) || covered.cardinality > 0;
}

static bool use_index(const Walk *walk, const Pb__Index *index, Error *error) {
    Arena *arena = &walk->look->scratch;
    ShardId uuid;
    if (!shard_id_from_message(index->uuid, &uuid))
        return refuse(walk, index->name, "an index without a UUID", error);
    arena_reset(arena);
    const char *name = arena_printf(arena, "%s/", shard_id_format(uuid).text);
    Place place = {"_indices/", name, index->has_base_id, index->base_id};
    Need need = index_needs_directory(index) ? walk->use->need : NEED_NONE;
    Node *directory;
    if (!name)
        return fail_no_memory(error);
    if (!resolve(walk, place, &directory, error) ||
        (directory && !use_file(walk->look, walk->use, directory, KIND_INDEX, need, error)))
        return false;
    for (size_t i = 0; i < index->n_files; i++) {
        place.name = arena_printf(arena, "%s%s", name, index->files[i]->path);
        if (!place.name)
            return fail_no_memory(error);
        if (!use_place(walk, place, KIND_INDEX, index->files[i]->size_bytes, error))
            return false;
    }
    return true;
}

bool use_references(Look *look, const Use *use, Manifest *manifest, Count *rows, Error *error) {
    Walk walk = {look, use, manifest};
    *rows = (Count){0};
    if (manifest->message->n_base_paths > LIMIT_BASE_PATHS)
        return fail(error, "over the limit of %zu base paths", LIMIT_BASE_PATHS);
    const Pb__IndexSection *section;
    if (!manifest_indices(manifest, &section, error))
        return false;
    for (size_t i = 0; i < section->n_indices; i++)
        if (!use_index(&walk, section->indices[i], error))
            return false;
    FragmentPosition position = {0};
    Fragment fragment;
    for (bool found; fragments_next(manifest, &position, &fragment, &found, error);) {
        if (!found)
            return true;
        count_add(rows, fragment.physical_rows);
        if (!use_fragment(&walk, &fragment, error))
            return false;
    }
    return false;
}
