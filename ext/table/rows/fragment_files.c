// Picks the data files that a read needs, and opens those of each store together.
#include "table/rows/fragment_files.h"

#include "util/text.h"

typedef VECTOR(int32_t) FieldIds;

// One data file, as the finder of its blobs knows it.
typedef struct {
    FragmentFiles *files;
    StoredFile stored;
    FilePlace place; // without its name
} BlobOwner;

// The file's name less its suffix is a directory, and the blob's number is written there in binary
// with the lowest bit first.
static const char *key_beside(const char *data_key, uint32_t number, Arena *arena) {
    char digits[33] = {0};
    for (size_t bit = 0; bit < 32; bit++)
        digits[bit] = number >> bit & 1 ? '1' : '0';
    size_t stem = strlen(data_key) -
                  (text_ends_with(data_key, DATA_FILE_SUFFIX) ? strlen(DATA_FILE_SUFFIX) : 0);
    return arena_printf(arena, "%.*s/%s" BLOB_SUFFIX, (int)stem, data_key, digits);
}

static bool find_blob(void *context, BlobName blob, Arena *arena, Store **store, const char **key,
                      Error *error) {
    const BlobOwner *owner = context;
    StoredFile found = owner->stored;
    FilePlace place = blob.home == BLOB_IN_BASE
                          ? blob_place(blob.name, true, blob.number)
                          : blob_place(blob.name, owner->place.has_base, owner->place.base_id);
    // A row must not make us read some other file of the table, or beside it, as its value.
    if (blob.home != BLOB_BESIDE_FILE && !text_ends_with(blob.name, BLOB_SUFFIX))
        return fail(error, "damaged: the name of a blob does not end in " BLOB_SUFFIX);
    if (blob.home == BLOB_BESIDE_FILE)
        found.key = key_beside(found.key, blob.number, arena);
    else if (!bases_locate(&owner->files->bases, &owner->files->manifest, place, arena, &found,
                           error))
        return false;
    *store = found.store;
    *key = found.key;
    return found.key || fail_no_memory(error);
}

static bool copy_places(const Manifest *manifest, FragmentFiles *files, Error *error) {
    Arena *arena = &files->memory;
    size_t count = manifest->message->n_base_paths;
    Pb__BasePath **bases = ARENA_ARRAY(arena, Pb__BasePath *, count + 1);
    Pb__BasePath *copies = ARENA_ARRAY(arena, Pb__BasePath, count + 1);
    files->message = (Pb__Manifest){.n_base_paths = count, .base_paths = bases};
    files->manifest = (Manifest){arena_copy(arena, bytes_of_text(manifest->key)), &files->message,
                                 .file = {manifest->file.store}};
    bool ok = bases && copies && files->manifest.key;
    for (size_t i = 0; ok && i < count; i++) {
        const Pb__BasePath *base = manifest->message->base_paths[i];
        copies[i] = (Pb__BasePath){.id = base->id,
                                   .is_dataset_root = base->is_dataset_root,
                                   .path = arena_copy(arena, bytes_of_text(base->path))};
        bases[i] = &copies[i];
        ok = copies[i].path != NULL;
    }
    return ok || fail_no_memory(error);
}

static bool gather_ids(const Field *field, FieldIds *ids) {
    bool ok = VECTOR_APPEND(ids, field->id);
    for (size_t i = 0; ok && i < field->child_count; i++)
        ok = gather_ids(&field->children[i], ids);
    return ok;
}

static int compare_ids(const void *left, const void *right) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static bool has_any(const Pb__DataFile *file, const FieldIds *ids) {
    for (size_t i = 0; ids->count && i < file->n_fields; i++)
        if (file->fields[i] >= 0 &&
            bsearch(&file->fields[i], ids->items, ids->count, sizeof(int32_t), compare_ids))
            return true;
    return false;
}

static bool add_file(const Pb__DataFile *file, FragmentFiles *files, Error *error) {
    BlobOwner *owner = ARENA_ARRAY(&files->memory, BlobOwner, 1);
    FileFields fields = {
        NULL, file->fields, file->column_indices, file->n_fields, {find_blob, owner}};
    if (!owner || !VECTOR_APPEND(&files->files, fields))
        return fail_no_memory(error);
    *owner = (BlobOwner){files, .place = data_file_place(file)};
    // A file of version 0.1 has no numbers of columns, and opening it says what is wrong.
    if (file->n_column_indices != file->n_fields)
        files->files.items[files->files.count - 1].count = SIZE_MAX;
    return bases_locate(&files->bases, &files->manifest, owner->place, &files->memory,
                        &owner->stored, error);
}

static StoredFile stored_file(const FragmentFiles *files, size_t index) {
    return ((const BlobOwner *)files->files.items[index].blobs.context)->stored;
}

static bool open_added(FragmentFiles *files, Error *error) {
    size_t count = files->files.count;
    const char **keys = ARENA_ARRAY(&files->memory, const char *, count + 1);
    LanceFile **opened = ARENA_ARRAY(&files->memory, LanceFile *, count + 1);
    if (!keys || !opened)
        return fail_no_memory(error);
    for (size_t first = 0, end = 0; first < count; first = end) {
        Store *store = stored_file(files, first).store;
        for (; end < count && stored_file(files, end).store == store; end++)
            keys[end] = stored_file(files, end).key;
        if (!lance_file_open_all(store, keys + first, end - first, opened + first, error))
            return false;
        for (size_t i = first; i < end; i++)
            files->files.items[i].file = opened[i];
    }
    for (size_t i = 0; i < count; i++)
        if (files->files.items[i].count == SIZE_MAX)
            return fail(error, "damaged: it does not name a column for each field of %s",
                        keys[i]) ||
                   fail_in_manifest(error, &files->manifest);
    return true;
}

bool fragment_files_open(const Manifest *manifest, const Pb__Fragment *fragment,
                         const Schema *schema, const bool *wanted, bool at_least_one,
                         FragmentFiles *files, Error *error) {
    FieldIds ids = {0};
    bool ok = copy_places(manifest, files, error);
    for (size_t i = 0; ok && i < schema->field_count; i++)
        ok =
            (wanted && !wanted[i]) || gather_ids(&schema->fields[i], &ids) || fail_no_memory(error);
    VECTOR_SORT(&ids, compare_ids);
    for (size_t i = 0; ok && i < fragment->n_files; i++)
        if ((at_least_one && !i) || has_any(fragment->files[i], &ids))
            ok = add_file(fragment->files[i], files, error);
    VECTOR_FREE(&ids);
    return ok && open_added(files, error);
}

void fragment_files_close(FragmentFiles *files) {
    for (size_t i = 0; i < files->files.count; i++)
        lance_file_close(files->files.items[i].file);
    VECTOR_FREE(&files->files);
    bases_free(&files->bases);
    arena_free(&files->memory);
}
