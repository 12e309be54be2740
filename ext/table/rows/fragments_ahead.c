// Reads ahead in waves that grow, so that a LIMIT or a look-up reads little that it does not need.
#include "table/rows/fragments_ahead.h"

#include "format/lance_file/read/file.h"
#include "table/paths.h"

#define WHOLE_FILE_BYTES (256 * KIB) // of a larger data file it reads only the metadata

enum {
    GROWTH = 4,
    MOST_FRAGMENTS = 64,
    MOST_FILES = 128
};

static bool has_wanted_field(const Pb__DataFile *file, const Schema *schema, const bool *wanted) {
    for (size_t i = 0; i < file->n_fields; i++) {
        const Field *field = schema_find_by_id(schema, file->fields[i]);
        while (field && field->message->parent_id != -1)
            field = schema_find_by_id(schema, field->message->parent_id);
        if (field && (!wanted || wanted[field - schema->fields]))
            return true;
    }
    return false;
}

static bool add_file(ReadAhead *files, const Manifest *manifest, FilePlace place, uint64_t length,
                     Error *error) {
    if (!place.name)
        return fail_no_memory(error);
    return place.has_base || !file_place_is_valid(place) || files->requests.count >= MOST_FILES ||
           read_ahead_add(files,
                          file_place_key(manifest_key_root(manifest->key), place, &files->keys),
                          length, error);
}

static bool add_fragment(ReadAhead *files, const Manifest *manifest, const Fragment *summary,
                         const Schema *schema, const bool *wanted, Error *error) {
    Arena memory = {0};
    const Pb__Fragment *fragment = fragment_decode(manifest, summary, &memory, error);
    bool ok = fragment != NULL;
    for (size_t i = 0; ok && i < fragment->n_files; i++) {
        const Pb__DataFile *file = fragment->files[i];
        bool is_small = file->size_bytes && file->size_bytes <= WHOLE_FILE_BYTES;
        ok = !has_wanted_field(file, schema, wanted) ||
             add_file(files, manifest, data_file_place(file),
                      is_small ? WHOLE_FILE_BYTES : LANCE_FILE_TAIL_BYTES, error);
    }
    const Pb__DeletionFile *deletions = ok ? fragment->deletion_file : NULL;
    if (deletions && !deletions->has_inline_bitmap)
        ok = add_file(files, manifest, deletion_file_place(fragment->id, deletions, &memory),
                      WHOLE_FILE_BYTES, error);
    arena_free(&memory);
    return ok;
}

bool fragments_ahead_add_first(ReadAhead *files, Manifest *manifest, const Schema *schema,
                               Error *error) {
    Fragment fragment;
    bool found;
    return fragments_next(manifest, &(FragmentPosition){0}, &fragment, &found, error) &&
           (!found || add_fragment(files, manifest, &fragment, schema, NULL, error));
}

static bool read_wave(FragmentsAhead *ahead, Manifest *manifest, uint64_t id, const Schema *schema,
                      const bool *wanted, Error *error) {
    ahead->width = ahead->width ? size_min(ahead->width * GROWTH, MOST_FRAGMENTS) : 1;
    for (size_t taken = 0; taken < ahead->width && ahead->files.requests.count < MOST_FILES;) {
        Fragment fragment;
        bool found;
        if (!fragments_next(manifest, &ahead->next, &fragment, &found, error))
            return false;
        if (!found)
            break;
        ahead->last_id = fragment.id;
        if (fragment.id < id) {
            ahead->width = 1;
            continue;
        }
        taken++;
        if (ahead->width > 1 &&
            !add_fragment(&ahead->files, manifest, &fragment, schema, wanted, error))
            return false;
    }
    return read_ahead_run(&ahead->files, manifest->file.store, error);
}

// Whoever opens a damaged fragment reports it.
bool fragments_ahead_reach(FragmentsAhead *ahead, Manifest *manifest, uint64_t id,
                           const Schema *schema, const bool *wanted, Error *error) {
    if (manifest->file.store->traits.requests_at_once == 1 || manifest->fragment_count == 1 ||
        (ahead->width && id <= ahead->last_id))
        return true;
    read_ahead_free(&ahead->files);
    return read_wave(ahead, manifest, id, schema, wanted, error) || !error_ends_query(error);
}
