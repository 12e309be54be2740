// Whether Lance can make sense of a version's fields.
#include "doctor/checks/checks.h"

#include "util/text.h"

// Only the part before any colon is judged, so that new parameters raise no alarm.
static bool is_known_type(const char *logical_type) {
    static const char families[] =
        " null bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 halffloat float double "
        "decimal"
        " string large_string binary large_binary fixed_size_binary date32 date64 time32 time64"
        " timestamp duration dict struct list list.struct large_list large_list.struct"
        " fixed_size_list map json blob";
    Bytes family = {(const uint8_t *)logical_type, strcspn(logical_type, ":")}, known = {0};
    for (const char *at = families; *at; at += 1 + known.size) {
        known = (Bytes){(const uint8_t *)at + 1, strcspn(at + 1, " ")};
        if (bytes_equal(family, known))
            return true;
    }
    return false;
}

// Why Lance cannot scan a table with this field, or NULL. `names` are those of the columns so far.
static const char *field_flaw(const Pb__Field *field, const NameMap *names) {
    if (field->parent_id < 0 && strchr(field->name, '.'))
        return "is a column with a dot in its name";
    if (field->parent_id < 0 && name_map_find(names, bytes_of_text(field->name)))
        return "has the name of another column";
    if (field->primary_key && field->nullable)
        return "is in the primary key, but is nullable";
    const char *size = strrchr(field->logical_type, ':');
    return text_starts_with(field->logical_type, "fixed_size_list:") &&
                   strtol(size + 1, NULL, 10) <= 0
               ? "is a fixed-size list whose size is not positive"
               : NULL;
}

static bool check_fields(Findings *findings, const char *key, const Schema *schema, NameMap *names,
                         Error *error) {
    for (size_t i = 0; i < schema->message_count; i++) {
        Pb__Field *field = schema->messages[i];
        const char *flaw = field_flaw(field, names);
        if (flaw)
            return report(error, findings, CODE_SCHEMA_INVALID, key, "field \"%s\" %s", field->name,
                          flaw);
        if (!is_known_type(field->logical_type))
            return report(error, findings, CODE_TYPE_UNKNOWN, key,
                          "field \"%s\" has the unknown type '%s'", field->name,
                          field->logical_type);
        if (field->parent_id < 0 && !name_map_add(names, field->name, field, error))
            return false;
    }
    return true;
}

bool check_schema(Findings *findings, Manifest *manifest, bool is_head, Schema *schema,
                  Error *error) {
    if (!manifest_schema(manifest, schema, error)) {
        *schema = (Schema){0};
        return report_error(findings, CODE_SCHEMA_INVALID, manifest->key, error);
    }
    NameMap names = {0};
    bool ok = !is_head || check_fields(findings, manifest->key, schema, &names, error);
    name_map_free(&names);
    return ok;
}
