// Reads an object from each line, whose members are columns.
#include "upkeep/import/parts.h"

#include "columnar/value/parts.h"
#include "util/json_reader.h"

typedef struct {
    Import *import;
    JsonReader json;
    bool *is_given;  // for each column
    Buffer *decoded; // likewise, for a string with escapes
} Objects;

// Members mostly come in the table's order, so `expected` is tried first.
static bool take_name(Objects *objects, size_t expected, size_t *column, Error *error) {
    const Schema *table = objects->import->table;
    Value name = {VALUE_TEXT};
    char room[VALUE_SHOWN_SIZE];
    if (!json_take(&objects->json, '"'))
        return json_refuse(&objects->json, "a name in double quotes", error);
    if (!json_take_string(&objects->json, &name.bytes, error))
        return false;
    *column = expected < table->field_count &&
                      bytes_equal(name.bytes, bytes_of_text(table->fields[expected].name))
                  ? expected
                  : import_find_column(objects->import, name.bytes);
    if (*column == SIZE_MAX)
        return fail(error, NO_SUCH_COLUMN, value_show(&name, room));
    if (objects->is_given[*column])
        return fail(error, "%s is given twice", value_show(&name, room));
    objects->is_given[*column] = true;
    return json_take(&objects->json, ':') || json_refuse(&objects->json, "a colon", error);
}

static bool take_string(Objects *objects, size_t column, Bytes *string, Error *error) {
    if (!json_take_string(&objects->json, string, error))
        return false;
    if (string->data == objects->json.decoded.data) {
        Buffer kept = objects->json.decoded;
        objects->json.decoded = objects->decoded[column];
        objects->decoded[column] = kept;
    }
    return true;
}

// A number stays text, so that it loses no digit.
static bool take_value(Objects *objects, size_t column, Error *error) {
    const Field *field = &objects->import->table->fields[column];
    Value *value = &objects->import->values[column];
    char room[VALUE_SHOWN_SIZE];
    if (json_take_null(&objects->json))
        return true;
    value->kind = VALUE_TEXT;
    if (field->storage != STORAGE_JSON && json_take(&objects->json, '"'))
        return take_string(objects, column, &value->bytes, error);
    if (!json_take_source(&objects->json, &value->bytes, error))
        return false;
    // Programs count seconds, milliseconds or more, and a file does not say which.
    TypeKind kind = field->type.kind;
    return (kind != TYPE_DATE && kind != TYPE_TIME && kind != TYPE_TIMESTAMP) ||
           fail(error, "column \"%s\" takes a string in ISO 8601, since %s names no unit",
                field->name, value_show(value, room));
}

static bool take_object(Objects *objects, Error *error) {
    JsonReader *json = &objects->json;
    size_t count = objects->import->table->field_count, column = SIZE_MAX;
    memset(objects->is_given, false, count);
    memset(objects->import->values, 0, count * sizeof(Value));
    if (!json_take(json, '{'))
        return json_refuse(json, "an object", error);
    if (!json_take(json, '}')) {
        do {
            if (!take_name(objects, column + 1, &column, error) ||
                !take_value(objects, column, error))
                return false;
        } while (json_take(json, ','));
        if (!json_take(json, '}'))
            return json_refuse(json, "a comma or }", error);
    }
    return json_peek(json) < 0 || json_refuse(json, "nothing more", error);
}

static bool insert_line(Objects *objects, Error *error) {
    const Lines *lines = &objects->import->lines;
    JsonReader *json = &objects->json;
    json->text = lines->line;
    json->at = 0;
    if (json_peek(json) < 0)
        return true;
    if (take_object(objects, error))
        return import_row(objects->import, lines->number, error);
    if (json->at == json->text.size && error->kind == ERROR_FAILED)
        fail(error, "%s; each line must hold one whole object", error->message);
    return lines_point_at(lines, lines->number, error);
}

bool import_json_lines(Import *import, Error *error) {
    size_t count = import->table->field_count;
    Objects objects = {import, .is_given = ARENA_ARRAY(&import->memory, bool, count),
                       .decoded = ARENA_ARRAY(&import->memory, Buffer, count)};
    if (!objects.is_given || !objects.decoded)
        return fail_no_memory(error);
    bool ok = true;
    while (ok && import->lines.line.size)
        ok = insert_line(&objects, error) && lines_next(&import->lines, error);
    for (size_t i = 0; i < count; i++)
        buffer_free(&objects.decoded[i]);
    buffer_free(&objects.json.decoded);
    return ok;
}
