// Reads a fragment to its end. After a failure it blames one file, and reads the others again.
#include "doctor/verify/fragment.h"

#include "store/uri.h"
#include "table/rows/deletions.h"
#include "table/rows/fragment_rows.h"
#include "util/text.h"

typedef struct {
    VerifyContext *context;
    FragmentReading *reading;
    const Pb__Fragment *fragment;
    bool *wanted; // the columns that are still to be read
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
    bool ok = fragment_deletions(manifest, fragment, &deleted, error);
    uint64_t highest = deleted.offsets.maximum;
    deletion_set_free(&deleted);
    if (!ok) {
        attempt->reading->lacks_a_file |= error->kind == ERROR_ABSENT;
        return verify_report_error(attempt->context,
                                   error->kind == ERROR_ABSENT ? CODE_DELETION_FILE_MISSING
                                                               : CODE_DELETION_FILE_UNREADABLE,
                                   path, error);
    }
    return !manifest_counts_rows(manifest) || !fragment->physical_rows ||
           highest < fragment->physical_rows ||
           verify_report(error, attempt->context, CODE_DELETION_COUNT_WRONG, path,
                         "it deletes the row at offset %" PRIu64 ", but its fragment has %" PRIu64
                         " rows",
                         highest, fragment->physical_rows);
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

// Whether the file has a column that is still wanted. With `give_up`, those are no longer wanted.
static bool find_columns(Attempt *attempt, const Pb__DataFile *file, bool only_blobs,
                         bool give_up) {
    const Schema *schema = attempt->reading->schema;
    bool found = false;
    for (size_t i = 0; i < schema->field_count && (give_up || !found); i++) {
        const Field *field = &schema->fields[i];
        if (!attempt->wanted[i] || (only_blobs && !field_has_blobs(field)) ||
            !holds_field(file, field))
            continue;
        found = true;
        attempt->wanted[i] = !give_up;
    }
    attempt->reading->is_incomplete |= found && give_up;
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
    if (!find_columns(attempt, file, false, true) || !is_reached)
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
static bool check_text(const Attempt *attempt, const Batch *batch, Error *error) {
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const Field *field = attempt->wanted[i] ? find_invalid_text(&batch->columns[i]) : NULL;
        for (size_t j = 0; field && j < attempt->fragment->n_files; j++)
            if (holds_field(attempt->fragment->files[j], field))
                return fail(error, "%s: damaged: a value of field \"%s\" is not UTF-8",
                            attempt->fragment->files[j]->path, field->name);
    }
    return true;
}

// Another check reports those. Sound ones stay, since the blobs of deleted rows may be gone.
static bool leave_out_bad_deletions(const Manifest *manifest, Pb__Fragment *fragment,
                                    Error *error) {
    DeletionSet deleted = {0};
    bool sound = fragment_deletions(manifest, fragment, &deleted, error);
    deletion_set_free(&deleted);
    fragment->deletion_file = sound ? fragment->deletion_file : NULL;
    return sound || !error_ends_query(error);
}

static bool read_to_end(Attempt *attempt, Error *error) {
    FragmentReading *reading = attempt->reading;
    Pb__Fragment fragment = *attempt->fragment;
    if (!leave_out_bad_deletions(reading->manifest, &fragment, error))
        return false;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = fragment_rows_open(reading->manifest, &fragment, reading->schema, attempt->wanted,
                                 &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch &&
           (ok = check_text(attempt, rows.batch, error)))
        if (reading->observe && !reading->is_incomplete)
            reading->observe(reading->observer, rows.batch);
    row_source_close(source);
    return ok;
}

// The file that the error names, or else the first that may be at fault; NULL if none is left.
static const Pb__DataFile *find_culprit(Attempt *attempt, bool only_blobs, const char *message) {
    const Pb__DataFile *first = NULL;
    for (size_t i = 0; i < attempt->fragment->n_files; i++) {
        const Pb__DataFile *file = attempt->fragment->files[i];
        if (!find_columns(attempt, file, only_blobs, false))
            continue;
        if (strstr(message, file->path))
            return file;
        first = first ? first : file;
    }
    return first;
}

// Takes the failure in `error`, and stops wanting at least one column.
static bool blame(Attempt *attempt, Error *error) {
    Error cause = *error;
    if (error_ends_query(error))
        return false;
    bool is_blob = strcmp(cause.subject, SUBJECT_BLOB) == 0;
    const Pb__DataFile *file = is_blob ? find_culprit(attempt, true, cause.message) : NULL;
    is_blob = file != NULL;
    file = file ? file : find_culprit(attempt, false, cause.message);
    find_columns(attempt, file, is_blob, true);
    bool is_reached;
    const char *path = path_of(attempt, data_file_place(file), &is_reached, error);
    if (!path)
        return false;
    *error = cause;
    attempt->reading->lacks_a_file |= cause.kind == ERROR_ABSENT;
    // The name of a blob is a value of a row.
    if (!attempt->context->shows_values && strstr(cause.message, BLOB_SUFFIX))
        fail_as(error, cause.kind, "a blob that one of its rows names cannot be read");
    Code code = is_blob                      ? CODE_BLOB_UNREADABLE
                : cause.kind == ERROR_ABSENT ? CODE_DATA_FILE_MISSING
                                             : CODE_DATA_FILE_UNREADABLE;
    return verify_report_error(attempt->context, code, path, error);
}

static bool read_files(Attempt *attempt, Error *error) {
    const Schema *schema = attempt->reading->schema;
    attempt->wanted = ARENA_ARRAY(&attempt->memory, bool, schema->field_count + 1);
    if (!attempt->wanted)
        return fail_no_memory(error);
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *unreadable = field_find_unreadable(&schema->fields[i]);
        attempt->wanted[i] = !unreadable;
        attempt->reading->is_incomplete |= unreadable != NULL;
        if (unreadable && !verify_report(error, attempt->context, CODE_NOT_VERIFIED,
                                         attempt->reading->manifest->key,
                                         "this library does not decode field \"%s\" (%s)",
                                         unreadable->name, unreadable->logical_type))
            return false;
    }
    for (size_t i = 0; i < attempt->fragment->n_files; i++)
        if (!pass_over_what_cannot_be_read(attempt, attempt->fragment->files[i], error))
            return false;
    while (find_culprit(attempt, false, "") && !read_to_end(attempt, error))
        if (!blame(attempt, error))
            return false;
    return true;
}

bool verify_fragment(VerifyContext *context, FragmentReading *reading, const Pb__Fragment *fragment,
                     Error *error) {
    Attempt attempt = {context, reading, fragment};
    bool ok = (!fragment->deletion_file || check_deletions(&attempt, error)) &&
              read_files(&attempt, error);
    arena_free(&attempt.memory);
    return ok;
}
