// Whether Lance can make sense of a version's fields.
#include "doctor/look.h"

// Only the part before any colon is judged, so that new parameters raise no alarm.
static bool is_known_type(const char *logical_type) {
    static const char *const families[] = {"null",
                                           "bool",
                                           "int8",
                                           "int16",
                                           "int32",
                                           "int64",
                                           "uint8",
                                           "uint16",
                                           "uint32",
                                           "uint64",
                                           "halffloat",
                                           "float",
                                           "double",
                                           "decimal",
                                           "string",
                                           "large_string",
                                           "binary",
                                           "large_binary",
                                           "fixed_size_binary",
                                           "date32",
                                           "date64",
                                           "time32",
                                           "time64",
                                           "timestamp",
                                           "duration",
                                           "dict",
                                           "struct",
                                           "list",
                                           "list.struct",
                                           "large_list",
                                           "large_list.struct",
                                           "fixed_size_list",
                                           "map",
                                           "json",
                                           "blob"};
    Bytes family = {(const uint8_t *)logical_type, strcspn(logical_type, ":")};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (bytes_equal(family, bytes_of_text(families[i])))
            return true;
    return false;
}

bool check_schema(Look *look, Manifest *manifest, bool is_latest, Error *error) {
    Schema schema;
    if (look->goal == SURVEY_FILES)
        return true;
    if (!manifest_schema(manifest, &schema, error))
        return report_error(look, CODE_SCHEMA_INVALID, manifest->key, error);
    for (size_t i = 0; is_latest && i < schema.message_count; i++) {
        const Pb__Field *field = schema.messages[i];
        if (!is_known_type(field->logical_type))
            return report(error, look, CODE_TYPE_UNKNOWN, manifest->key,
                          "field \"%s\" has the unknown type '%s'", field->name,
                          field->logical_type);
    }
    return true;
}
