// Goes through a manifest's indices and fragments for the files that they name.
#include "table/references.h"

#include "format/deletion_file.h"
#include "util/message.h"

enum {
    REUSE_DETAILS_IN_A_FILE = WIRE_TAG(2, WIRE_BYTES),
};

typedef struct {
    ReferenceVisitor *visit;
    void *context;
    FragmentFilter *skip;
    Arena names;
} Walk;

static bool give(Walk *walk, const Reference *reference, Error *error) {
    return reference->place.name ? walk->visit(walk->context, reference, error)
                                 : fail_no_memory(error);
}

static bool give_data_file(Walk *walk, const Pb__Fragment *fragment, const Pb__DataFile *file,
                           Error *error) {
    return !file || give(walk,
                         &(Reference){REFERENCE_DATA, data_file_place(file), file->size_bytes,
                                      .fragment = fragment},
                         error);
}

static bool give_deletion_file(Walk *walk, const Pb__Fragment *fragment, Error *error) {
    const Pb__DeletionFile *file = fragment->deletion_file;
    Reference reference = {REFERENCE_NOT_UNDERSTOOD, {"", ""}, .fragment = fragment};
    if (!file->base.n_unknown_fields && (uint32_t)file->file_type <= DELETION_FILE_ROARING) {
        if (file->has_inline_bitmap)
            return true;
        reference.kind = REFERENCE_DELETION;
        reference.place = deletion_file_place(fragment->id, file, &walk->names);
    }
    return give(walk, &reference, error);
}

static bool visit_fragment(void *context, const Pb__Fragment *fragment, Error *error) {
    Walk *walk = context;
    arena_reset(&walk->names);
    for (size_t i = 0; i < fragment->n_files; i++)
        if (!give_data_file(walk, fragment, fragment->files[i], error))
            return false;
    for (size_t i = 0; i < fragment->n_overlays; i++)
        if (!give_data_file(walk, fragment, fragment->overlays[i]->file, error))
            return false;
    return !fragment->deletion_file || give_deletion_file(walk, fragment, error);
}

// System indexes keep their content in the manifest, and one that covers no fragment may not have
// been trained. Where files are listed, it is those that must exist.
static bool needs_directory(const Pb__Index *index) {
    if (index->n_files || strcmp(index->name, MEM_WAL_INDEX_NAME) == 0)
        return false;
    if (strcmp(index->name, FRAGMENT_REUSE_INDEX_NAME) == 0)
        return index->details && index->details->value.len &&
               index->details->value.data[0] == REUSE_DETAILS_IN_A_FILE;
    Roaring covered;
    Error ignored;
    return !roaring_open(message_bytes(index->fragment_bitmap), &covered, &ignored) ||
           covered.cardinality > 0;
}

static bool visit_index(Walk *walk, const Pb__Index *index, Error *error) {
    arena_reset(&walk->names);
    Reference reference = {REFERENCE_INDEX_DIRECTORY, index_file_place(index, "", &walk->names),
                           .may_be_absent = !needs_directory(index), .index = index};
    bool ok = give(walk, &reference, error);
    for (size_t i = 0; ok && i < index->n_files; i++) {
        reference = (Reference){REFERENCE_INDEX_FILE,
                                index_file_place(index, index->files[i]->path, &walk->names),
                                index->files[i]->size_bytes, .index = index};
        ok = give(walk, &reference, error);
    }
    return ok;
}

static bool skip_fragment(void *context, const Fragment *fragment) {
    const Walk *walk = context;
    return walk->skip && walk->skip(walk->context, fragment);
}

bool references_walk(Manifest *manifest, ReferenceVisitor *visit, void *context, Error *error) {
    return references_walk_unless(manifest, NULL, visit, context, error);
}

bool references_walk_unless(Manifest *manifest, FragmentFilter *skip, ReferenceVisitor *visit,
                            void *context, Error *error) {
    if (manifest->message->n_base_paths > LIMIT_BASE_PATHS)
        return fail_over_limit(error, "over the limit of %zu base paths", LIMIT_BASE_PATHS);
    Walk walk = {visit, context, skip};
    const Pb__IndexSection *section;
    bool ok = manifest_indices(manifest, &section, error);
    for (size_t i = 0; ok && i < section->n_indices; i++)
        ok = visit_index(&walk, section->indices[i], error);
    ok = ok && fragments_visit_unless(manifest, skip_fragment, visit_fragment, &walk, error);
    arena_free(&walk.names);
    return ok;
}
