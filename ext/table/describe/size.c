// Adds up the sizes of a version's files, and of the columns in them.
#include "table/describe/size.h"

#include "format/lance_file/read/file.h"
#include "table/bases.h"
#include "table/references.h"

enum {
    FILES_AT_ONCE = 16
};

typedef struct {
    const Manifest *manifest;
    Bases bases;
    Arena keys;
    Count total;
} FileSum;

static bool ask_storage(FileSum *sum, const Reference *reference, Error *error) {
    StoredFile file;
    arena_reset(&sum->keys);
    if (!bases_locate(&sum->bases, sum->manifest, reference->place, &sum->keys, &file, error))
        return false;
    StoreRequest request = {reference->index ? STORE_LIST : STORE_STAT, file.key, .recursive = true,
                            .details = true};
    bool ok = store_run_all(file.store, &request, 1, error);
    count_add(&sum->total, (Count){request.info.size});
    for (size_t i = 0; i < request.listing.count; i++)
        count_add(&sum->total, (Count){request.listing.entries[i].info.size});
    sum->total.unknown |= reference->index && !request.listing.count;
    store_request_free(&request);
    return ok;
}

static bool add_file(void *context, const Reference *reference, Error *error) {
    FileSum *sum = context;
    bool is_unrecorded = reference->kind == REFERENCE_INDEX_DIRECTORY
                             ? !reference->may_be_absent
                             : reference->kind == REFERENCE_DATA && !reference->size;
    count_add(&sum->total, (Count){reference->size});
    if (!is_unrecorded || sum->total.unknown || ask_storage(sum, reference, error))
        return true;
    sum->total.unknown = true;
    return !error_ends_query(error);
}

bool version_bytes(Manifest *manifest, Count *bytes, Error *error) {
    FileSum sum = {manifest};
    bool ok = references_walk(manifest, add_file, &sum, error);
    *bytes = sum.total;
    bases_free(&sum.bases);
    arena_free(&sum.keys);
    return ok;
}

static int compare_with_field(const void *id, const void *field) {
    int32_t a = *(const int32_t *)id, b = (*(const Field *const *)field)->id;
    return (a > b) - (a < b);
}

size_t field_bytes_place(const Schema *schema, int32_t field_id) {
    const Field **found = schema->message_count
                              ? bsearch(&field_id, schema->by_id, schema->message_count,
                                        sizeof *found, compare_with_field)
                              : NULL;
    return found ? (size_t)(found - schema->by_id) : schema->message_count;
}

// Data files wait here until there are enough to open together.
typedef struct {
    const Manifest *manifest;
    const Schema *schema;
    Count *bytes;
    Bases bases;
    Store *store;
    size_t count;
    const char *keys[FILES_AT_ONCE];
    Pb__DataFile files[FILES_AT_ONCE]; // only their fields and columns
    Arena memory;
} ColumnSum;

// A column that no field names belongs to the field before it.
static bool add_columns(ColumnSum *sum, const Pb__DataFile *listed, LanceFile *file, Error *error) {
    size_t count = lance_file_column_count(file), place = sum->schema->message_count;
    const int32_t **owners = ARENA_ARRAY(&sum->memory, const int32_t *, count + 1);
    if (!owners)
        return fail_no_memory(error);
    for (size_t i = 0; i < listed->n_fields; i++)
        if ((uint32_t)listed->column_indices[i] < count)
            owners[listed->column_indices[i]] = &listed->fields[i];
    for (size_t column = 0; column < count; column++) {
        uint64_t bytes;
        place = owners[column] ? field_bytes_place(sum->schema, *owners[column]) : place;
        if (place == sum->schema->message_count)
            continue;
        if (!lance_file_column_bytes(file, column, &bytes, error))
            return false;
        count_add(&sum->bytes[place], (Count){bytes});
    }
    return true;
}

static bool add_waiting(ColumnSum *sum, Error *error) {
    LanceFile *files[FILES_AT_ONCE];
    if (sum->count && !lance_file_open_all(sum->store, sum->keys, sum->count, files, error))
        return false;
    bool ok = true;
    for (size_t i = 0; i < sum->count; i++) {
        ok = ok && add_columns(sum, &sum->files[i], files[i], error);
        lance_file_close(files[i]);
    }
    sum->count = 0;
    return ok;
}

static int32_t *copy_numbers(const int32_t *numbers, size_t count, Arena *arena) {
    int32_t *copy = ARENA_ARRAY(arena, int32_t, count + 1);
    return copy && count ? memcpy(copy, numbers, count * sizeof *copy) : copy;
}

static bool add_data_file(ColumnSum *sum, const Pb__DataFile *file, Error *error) {
    if (!data_file_is_decodable(file) || file->n_column_indices < file->n_fields) {
        for (size_t i = 0, place; i < file->n_fields; i++)
            if ((place = field_bytes_place(sum->schema, file->fields[i])) <
                sum->schema->message_count)
                sum->bytes[place].unknown = true;
        return true;
    }
    if (sum->count == FILES_AT_ONCE && !add_waiting(sum, error))
        return false;
    if (!sum->count)
        arena_reset(&sum->memory);
    StoredFile stored;
    if (!bases_locate(&sum->bases, sum->manifest, data_file_place(file), &sum->memory, &stored,
                      error) ||
        (stored.store != sum->store && !add_waiting(sum, error)))
        return false;
    Pb__DataFile *kept = &sum->files[sum->count];
    kept->n_fields = file->n_fields;
    kept->fields = copy_numbers(file->fields, file->n_fields, &sum->memory);
    kept->column_indices = copy_numbers(file->column_indices, file->n_fields, &sum->memory);
    sum->store = stored.store;
    sum->keys[sum->count++] = stored.key;
    return (kept->fields && kept->column_indices) || fail_no_memory(error);
}

static bool add_fragment(void *sum, const Pb__Fragment *fragment, Error *error) {
    for (size_t i = 0; i < fragment->n_files; i++)
        if (!add_data_file(sum, fragment->files[i], error))
            return false;
    return true;
}

bool field_bytes(Manifest *manifest, const Schema *schema, Count *bytes, Error *error) {
    ColumnSum sum = {manifest, schema, bytes};
    bool ok = fragments_visit(manifest, add_fragment, &sum, error) && add_waiting(&sum, error);
    bases_free(&sum.bases);
    arena_free(&sum.memory);
    return ok;
}
