// Whether a manifest's fragments and their data files keep Lance's rules.
#include "doctor/checks/checks.h"

#include "format/deletion_file.h"
#include "table/flags.h"
#include "table/fragments.h"
#include "util/message.h"

#define FLAG_MIXED_FILE_VERSIONS FLAG_BIT(8)

typedef enum {
    FORMAT_UNKNOWN,
    FORMAT_LEGACY,
    FORMAT_2_0,
    FORMAT_2_1,
    FORMAT_2_2,
    FORMAT_2_3,
} FileFormat;

static const char *const format_names[] = {"unknown", "0.1", "2.0", "2.1", "2.2", "2.3"};

typedef VECTOR(int32_t) FieldIds;

typedef struct {
    Findings *findings;
    const Manifest *manifest;
    const Schema *schema;
    FieldIds parents;   // the fields that have children, ascending
    FieldIds stored;    // in the fragment at hand
    FileFormat format;  // that the files must have; FORMAT_UNKNOWN until the first one says
    bool mixes_formats; // any 2.x will do
    bool has_previous;
    uint64_t previous_id;
} FragmentCheck;

#define REPORT(check, code, ...)                                                                   \
    report(error, (check)->findings, code, (check)->manifest->key, __VA_ARGS__)

static int compare_ids(const void *left, const void *right) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static FileFormat format_of(const Pb__DataFile *file) {
    if (file->major_version == 0 && file->minor_version <= 3)
        return file->minor_version == 3 ? FORMAT_2_0 : FORMAT_LEGACY;
    return file->major_version == 2 && file->minor_version <= 3
               ? (FileFormat)(FORMAT_2_0 + file->minor_version)
               : FORMAT_UNKNOWN;
}

// Some releases declared the legacy format whatever they wrote, so there the files decide.
static FileFormat declared_format(const Pb__Manifest *message) {
    for (FileFormat format = FORMAT_2_0; message->data_format && format <= FORMAT_2_3; format++)
        if (strcmp(message->data_format->version, format_names[format]) == 0)
            return format;
    return FORMAT_UNKNOWN;
}

static bool check_format(FragmentCheck *check, const Pb__DataFile *file, Error *error) {
    FileFormat format = format_of(file);
    if (format == FORMAT_UNKNOWN)
        return REPORT(check, CODE_DATA_FORMAT_WRONG,
                      "data file '%s' has the unknown format %" PRIu32 ".%" PRIu32, file->path,
                      file->major_version, file->minor_version);
    if (check->format == FORMAT_UNKNOWN)
        check->format = format;
    return format == check->format || (check->mixes_formats && format != FORMAT_LEGACY) ||
           REPORT(check, CODE_DATA_FORMAT_WRONG,
                  "data file '%s' has the format %s, but the table's is %s", file->path,
                  format_names[format], format_names[check->format]);
}

// A packed struct and a blob are stored as one column, although they have children.
static bool has_a_column(const FragmentCheck *check, const Pb__Field *field) {
    if (!check->parents.count || !bsearch(&field->id, check->parents.items, check->parents.count,
                                          sizeof field->id, compare_ids))
        return true;
    for (size_t i = 0; i < field->n_metadata; i++) {
        const char *key = field->metadata[i]->key;
        if (strcmp(key, "packed") == 0 || strcmp(key, "lance-encoding:packed") == 0 ||
            strcmp(key, "lance-encoding:blob") == 0 ||
            bytes_equal(message_bytes(field->metadata[i]->value), bytes_of_text("lance.blob.v2")))
            return true;
    }
    return false;
}

static const char *column_flaw(const FragmentCheck *check, const Pb__DataFile *file) {
    FileFormat format = format_of(file);
    if (format != FORMAT_LEGACY && file->n_column_indices != file->n_fields)
        return "has more fields than column numbers, or fewer";
    int32_t previous = -1;
    for (size_t i = 0; i < file->n_fields; i++) {
        int32_t id = file->fields[i];
        if (format == FORMAT_LEGACY && id >= 0 && id < previous)
            return "has the legacy format, but its field ids do not rise";
        previous = id >= 0 ? id : previous;
        const Field *field = format >= FORMAT_2_1 ? schema_find_by_id(check->schema, id) : NULL;
        if (field && has_a_column(check, field->message) != (file->column_indices[i] != -1))
            return "gives a column to a field that has none, or none to one that needs it";
    }
    return NULL;
}

// Negative ids stand for superseded columns and for spilled lineage.
static bool holds_only_dropped_fields(const FragmentCheck *check, const Pb__DataFile *file) {
    bool has_dropped = false;
    for (size_t i = 0; i < file->n_fields; i++) {
        if (file->fields[i] < -2 || schema_find_by_id(check->schema, file->fields[i]))
            return false;
        has_dropped |= file->fields[i] >= 0;
    }
    return has_dropped;
}

static bool check_file(FragmentCheck *check, const Pb__DataFile *file, Error *error) {
    for (size_t i = 0; i < file->n_fields; i++)
        if (file->fields[i] >= 0 && !VECTOR_APPEND(&check->stored, file->fields[i]))
            return fail_no_memory(error);
    const char *flaw = holds_only_dropped_fields(check, file) ? "holds no field of the schema"
                                                              : column_flaw(check, file);
    return check_format(check, file, error) &&
           (!flaw || REPORT(check, CODE_FRAGMENT_INVALID, "data file '%s' %s", file->path, flaw));
}

static bool check_highest_field(FragmentCheck *check, int32_t id, Error *error) {
    const Pb__Manifest *message = check->manifest->message;
    return !message->has_max_allocated_field_id || id <= message->max_allocated_field_id ||
           REPORT(check, CODE_SCHEMA_INVALID,
                  "field id %" PRId32 " is in use, but the highest ever given out is %" PRId32, id,
                  message->max_allocated_field_id);
}

static bool check_fields(FragmentCheck *check, const Pb__Fragment *fragment, Error *error) {
    FieldIds *stored = &check->stored;
    stored->count = 0;
    for (size_t i = 0; i < fragment->n_files; i++)
        if (!check_file(check, fragment->files[i], error))
            return false;
    VECTOR_SORT(stored, compare_ids);
    for (size_t i = 1; i < stored->count; i++)
        if (stored->items[i] == stored->items[i - 1])
            return REPORT(check, CODE_FRAGMENT_INVALID,
                          "fragment %" PRIu64 " stores field %" PRId32 " twice", fragment->id,
                          stored->items[i]);
    return !stored->count || check_highest_field(check, stored->items[stored->count - 1], error);
}

static bool check_id(FragmentCheck *check, uint64_t id, Error *error) {
    const Pb__Manifest *message = check->manifest->message;
    uint64_t previous = check->previous_id;
    bool rises = !check->has_previous || id > previous;
    check->has_previous = true;
    check->previous_id = id;
    if (!rises && id == previous)
        return REPORT(check, CODE_FRAGMENT_ID_WRONG, "two fragments have the id %" PRIu64, id);
    if (!rises)
        return REPORT(check, CODE_FRAGMENT_ID_WRONG,
                      "fragment %" PRIu64 " comes after fragment %" PRIu64, id, previous);
    return !message->has_max_fragment_id || id <= message->max_fragment_id ||
           REPORT(check, CODE_FRAGMENT_ID_WRONG,
                  "fragment %" PRIu64 " is above the highest id ever used, %" PRIu32
                  ", so a new one would repeat its id",
                  id, message->max_fragment_id);
}

static bool check_fragment(void *context, const Pb__Fragment *fragment, Error *error) {
    FragmentCheck *check = context;
    if (fragment->deletion_file &&
        (uint32_t)fragment->deletion_file->file_type > DELETION_FILE_ROARING &&
        !REPORT(check, CODE_FRAGMENT_INVALID,
                "fragment %" PRIu64 " has a deletion file of the unknown type %" PRId32,
                fragment->id, fragment->deletion_file->file_type))
        return false;
    return check_id(check, fragment->id, error) && check_fields(check, fragment, error) &&
           check_inline_deletions(check->findings, check->manifest, fragment, error);
}

static bool check_limits(FragmentCheck *check, Error *error) {
    const Pb__Manifest *message = check->manifest->message;
    const char *declared = message->data_format ? message->data_format->version : NULL;
    if (declared && check->format == FORMAT_UNKNOWN &&
        strcmp(declared, format_names[FORMAT_LEGACY]) != 0 &&
        !REPORT(check, CODE_DATA_FORMAT_WRONG, "the table has the unknown format '%s'", declared))
        return false;
    return message->max_fragment_id < UINT32_MAX ||
           REPORT(check, CODE_FRAGMENT_ID_WRONG,
                  "every fragment id is used up, so no row can be added");
}

bool check_fragments(Findings *findings, Manifest *manifest, const Schema *schema, Error *error) {
    FragmentCheck check = {findings, manifest, schema,
                           .format = declared_format(manifest->message)};
    check.mixes_formats = check.format != FORMAT_UNKNOWN &&
                          manifest->message->reader_flags & FLAG_MIXED_FILE_VERSIONS;
    bool ok = check_limits(&check, error);
    for (size_t i = 0; ok && i < schema->message_count; i++)
        ok = (VECTOR_APPEND(&check.parents, schema->messages[i]->parent_id) ||
              fail_no_memory(error)) &&
             check_highest_field(&check, schema->messages[i]->id, error);
    VECTOR_SORT(&check.parents, compare_ids);
    ok = ok && fragments_visit(manifest, check_fragment, &check, error);
    VECTOR_FREE(&check.parents);
    VECTOR_FREE(&check.stored);
    return ok;
}
