// Finds and reads the deletions of a fragment.
#include "table/rows/deletions.h"

#include "table/bases.h"

#include <inttypes.h>

// Old manifests record 0 for a count that they do not know.
static bool adopt(const Pb__Fragment *fragment, DeletionFileType type, Buffer *content,
                  DeletionSet *deleted, Error *error) {
    uint64_t recorded = fragment->deletion_file->deleted_rows;
    const Roaring *offsets = &deleted->offsets;
    if (!deletion_set_adopt(type, content, deleted, error))
        return false;
    if (recorded && recorded != offsets->cardinality)
        return fail(error,
                    "it deletes %" PRIu64 " rows of fragment %" PRIu64
                    ", but the manifest records %" PRIu64,
                    offsets->cardinality, fragment->id, recorded);
    if (fragment->physical_rows && offsets->cardinality &&
        offsets->maximum >= fragment->physical_rows)
        return fail(error,
                    "it deletes row %" PRIu32 " of fragment %" PRIu64 ", which has only %" PRIu64,
                    offsets->maximum, fragment->id, fragment->physical_rows);
    return true;
}

static bool read_file(const Manifest *manifest, const Pb__Fragment *fragment, Buffer *content,
                      DeletionSet *deleted, Error *error) {
    const Pb__DeletionFile *file = fragment->deletion_file;
    if (file->file_type != DELETION_FILE_ARROW && file->file_type != DELETION_FILE_ROARING)
        return fail(error, "fragment %" PRIu64 " has a deletion file of the unknown type %d",
                    fragment->id, file->file_type) ||
               fail_in_manifest(error, manifest);
    Bases bases = {0};
    Arena arena = {0};
    StoredFile stored;
    bool ok = bases_locate(&bases, manifest, deletion_file_place(fragment->id, file, &arena),
                           &arena, &stored, error) &&
              store_read(stored.store, stored.key, LIMIT_DELETION_FILE_BYTES, content, error) &&
              (adopt(fragment, (DeletionFileType)file->file_type, content, deleted, error) ||
               fail_in_object(error, stored.store, stored.key));
    arena_free(&arena);
    bases_free(&bases);
    return ok;
}

bool fragment_deletions(const Manifest *manifest, const Pb__Fragment *fragment,
                        DeletionSet *deleted, Error *error) {
    const Pb__DeletionFile *file = fragment->deletion_file;
    deletion_set_free(deleted);
    if (!file)
        return true;
    Buffer content = {0};
    buffer_append(&content, file->inline_bitmap.data, file->inline_bitmap.len);
    bool ok = !file->has_inline_bitmap
                  ? read_file(manifest, fragment, &content, deleted, error)
                  : (buffer_check(&content, error) &&
                     adopt(fragment, DELETION_FILE_ROARING, &content, deleted, error)) ||
                        fail_within(error, "an inline deletion") ||
                        fail_in_manifest(error, manifest);
    buffer_free(&content);
    return ok;
}
