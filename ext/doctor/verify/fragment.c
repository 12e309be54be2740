// Reads a fragment to its end. After a failure it reads each file alone, to blame the right ones.
#include "doctor/verify/steps.h"

#include "store/uri.h"
#include "table/rows/deletions.h"
#include "table/rows/fragment_rows.h"
#include "util/text.h"

typedef struct {
    VerifyContext *context;
    FragmentReading *reading;
    const Pb__Fragment *fragment;
    bool deletions_are_sound;
    bool *wanted;  // the columns that this library can read
    bool *columns; // those of them that one file has
    Arena memory;
} Attempt;

// As lance_check shows it: inside the table, or absolute. A place that leads nowhere gets the
// manifest's path, and `*is_reached` tells whether its base path could be opened.
static const char *path_of(Attempt *attempt, FilePlace place, bool *is_reached, Error *error) {
    VerifyContext *context = attempt->context;
    const Manifest *manifest = attempt->reading->manifest;
    const Pb__BasePath *declared = place.has_base ? base_path_find(manifest, place.base_id) : NULL;
    const Base *base = NULL;
    StoredFile file;
    if (declared && !bases_open(&context->bases, context->store, declared->path, &base, error))
        return error_ends_query(error) ? NULL : manifest->key;
    *is_reached = !base || base->store;
    if (!*is_reached)
        return verify_report(error, context, CODE_BASE_PATH_UNREACHABLE, base->path, "%s",
                             base->refusal)
                   ? base->path
                   : NULL;
    if (!bases_locate(&context->bases, manifest, place, &attempt->memory, &file, error))
        return error_ends_query(error) ? NULL : manifest->key;
    const char *path = base ? uri_join(file.store->location, file.key, &attempt->memory) : file.key;
    if (!path)
        fail_no_memory(error);
    return path;
}

static bool check_deletions(Attempt *attempt, Error *error) {
    const Pb__Fragment *fragment = attempt->fragment;
    const Manifest *manifest = attempt->reading->manifest;
    const Pb__DeletionFile *file = fragment->deletion_file;
    bool is_reached = true;
    const char *path =
        file->has_inline_bitmap
            ? manifest->key
            : path_of(attempt, deletion_file_place(fragment->id, file, &attempt->memory),
                      &is_reached, error);
    if (!path || !is_reached)
        return path != NULL;
    DeletionSet deleted = {0};
    attempt->deletions_are_sound = fragment_deletions(manifest, fragment, &deleted, error);
    deletion_set_free(&deleted);
    if (attempt->deletions_are_sound)
        return true;
    bool is_absent = error->kind == ERROR_ABSENT;
    attempt->reading->lacks_a_file |= is_absent;
    return verify_report_error(
        attempt->context, is_absent ? CODE_DELETION_FILE_MISSING : CODE_DELETION_FILE_UNREADABLE,
        path, error);
}

static bool holds_field(const Pb__DataFile *file, const Field *field) {
    for (size_t i = 0; i < file->n_fields; i++)
        if (file->fields[i] >= 0 && file->fields[i] == field->id)
            return true;
    for (size_t i = 0; i < field->child_count; i++)
        if (holds_field(file, &field->children[i]))
            return true;
    return false;
}

// Copies to `columns` which of the wanted ones the file has, and says whether it has any.
static bool find_columns(const Attempt *attempt, const Pb__DataFile *file, bool *columns) {
    const Schema *schema = attempt->reading->schema;
    bool found = false;
    for (size_t i = 0; i < schema->field_count; i++)
        found |= columns[i] = attempt->wanted[i] && holds_field(file, &schema->fields[i]);
    return found;
}

static bool pass_over_what_cannot_be_read(Attempt *attempt, const Pb__DataFile *file,
                                          Error *error) {
    bool is_reached = true;
    if (!file->has_base_id && data_file_is_decodable(file))
        return true;
    const char *path = path_of(attempt, data_file_place(file), &is_reached, error);
    if (!path || (is_reached && data_file_is_decodable(file)))
        return path != NULL;
    bool has_any = find_columns(attempt, file, attempt->columns);
    for (size_t i = 0; i < attempt->reading->schema->field_count; i++)
        attempt->wanted[i] &= !attempt->columns[i];
    if (!has_any || !is_reached)
        return true;
    // Its files are listed as 0.1 or 0.2, and by the earliest releases with no version at all.
    if (file->major_version == 0 && file->minor_version < 3)
        return verify_report(error, attempt->context, CODE_NOT_VERIFIED, path,
                             "this library does not decode the legacy format 0.1");
    return verify_report(error, attempt->context, CODE_NOT_VERIFIED, path,
                         "this library does not decode the format %" PRIu32 ".%" PRIu32,
                         file->major_version, file->minor_version);
}

static const Field *find_invalid_text(const Column *column) {
    const Field *field = column->field, *found = NULL;
    for (size_t slot = 0; field->type.kind == TYPE_STRING && slot < column->length; slot++)
        if (!column_is_null(column, slot) && !text_is_utf8(column_bytes(column, slot)))
            return field;
    for (size_t i = 0; column->children && !found && i < field->child_count; i++)
        found = find_invalid_text(&column->children[i]);
    return found;
}

// Our reader passes such text on as a BLOB, but Lance's scan fails on it.
static bool check_text(const bool *columns, const Batch *batch, Error *error) {
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const Field *field = columns[i] ? find_invalid_text(&batch->columns[i]) : NULL;
        if (field)
            return fail(error, "damaged: a value of field \"%s\" is not UTF-8", field->name);
    }
    return true;
}

// Reads `count` of the fragment's files from `first`. Sound deletions stay, since the blobs of
// deleted rows may be gone.
static bool read_to_end(const Attempt *attempt, size_t first, size_t count, const bool *columns,
                        Error *error) {
    Pb__Fragment part = *attempt->fragment;
    part.files += first;
    part.n_files = count;
    part.deletion_file = attempt->deletions_are_sound ? part.deletion_file : NULL;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = fragment_rows_open(attempt->reading->manifest, &part, attempt->reading->schema,
                                 columns, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = check_text(columns, rows.batch, error);
    row_source_close(source);
    return ok;
}

static bool concerns_blob(const Error *error) {
    return strcmp(error->subject, SUBJECT_BLOB) == 0;
}

static bool blame(Attempt *attempt, const Pb__DataFile *file, Error cause, Error *error) {
    bool is_reached, is_blob = concerns_blob(&cause);
    const char *path =
        error_ends_query(&cause) ? "" : path_of(attempt, data_file_place(file), &is_reached, error);
    if (!path)
        return false;
    *error = cause;
    attempt->reading->lacks_a_file |= cause.kind == ERROR_ABSENT;
    // The name of a blob is a value of a row.
    if (is_blob && !attempt->context->shows_values && !error_ends_query(error))
        fail_as(error, cause.kind, "a blob that one of its rows names cannot be read");
    Code code = is_blob                      ? CODE_BLOB_UNREADABLE
                : cause.kind == ERROR_ABSENT ? CODE_DATA_FILE_MISSING
                                             : CODE_DATA_FILE_UNREADABLE;
    return verify_report_error(attempt->context, code, path, error);
}

// After a blob has failed, the file's other columns are still to be read.
static bool read_alone(Attempt *attempt, size_t index, bool *is_blamed, Error *error) {
    const Schema *schema = attempt->reading->schema;
    const Pb__DataFile *file = attempt->fragment->files[index];
    for (int round = 0; round < 2 && !read_to_end(attempt, index, 1, attempt->columns, error);
         round++) {
        bool is_blob = concerns_blob(error);
        *is_blamed = true;
        if (!blame(attempt, file, *error, error))
            return false;
        if (!is_blob)
            break;
        for (size_t i = 0; i < schema->field_count; i++)
            attempt->columns[i] &= !field_has_blobs(&schema->fields[i]);
    }
    return true;
}

// Files that fail only together are blamed on the first.
static bool read_wanted(Attempt *attempt, Error *error) {
    const Pb__Fragment *fragment = attempt->fragment;
    size_t first = 0;
    while (first < fragment->n_files &&
           !find_columns(attempt, fragment->files[first], attempt->columns))
        first++;
    if (first == fragment->n_files ||
        read_to_end(attempt, 0, fragment->n_files, attempt->wanted, error))
        return true;
    const Error together = *error;
    bool is_blamed = false;
    for (size_t i = first; !error_ends_query(&together) && i < fragment->n_files; i++)
        if (find_columns(attempt, fragment->files[i], attempt->columns) &&
            !read_alone(attempt, i, &is_blamed, error))
            return false;
    return is_blamed || blame(attempt, fragment->files[first], together, error);
}

static bool read_files(Attempt *attempt, Error *error) {
    const Schema *schema = attempt->reading->schema;
    attempt->wanted = ARENA_ARRAY(&attempt->memory, bool, schema->field_count + 1);
    attempt->columns = ARENA_ARRAY(&attempt->memory, bool, schema->field_count + 1);
    if (!attempt->wanted || !attempt->columns)
        return fail_no_memory(error);
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *unreadable = field_find_unreadable(&schema->fields[i]);
        attempt->wanted[i] = !unreadable;
        if (unreadable && !verify_report(error, attempt->context, CODE_NOT_VERIFIED,
                                         attempt->reading->manifest->key,
                                         "this library does not decode field \"%s\" (%s)",
                                         unreadable->name, unreadable->logical_type))
            return false;
    }
    for (size_t i = 0; i < attempt->fragment->n_files; i++)
        if (!pass_over_what_cannot_be_read(attempt, attempt->fragment->files[i], error))
            return false;
    return read_wanted(attempt, error);
}

bool verify_fragment(VerifyContext *context, FragmentReading *reading, const Pb__Fragment *fragment,
                     Error *error) {
    Attempt attempt = {context, reading, fragment};
    bool ok = (!fragment->deletion_file || check_deletions(&attempt, error)) &&
              read_files(&attempt, error);
    arena_free(&attempt.memory);
    return ok;
}
