// Words the paths of fields, and lists and maps as JSON.
#include "sqlite/tables/base/common.h"

#include "util/limits.h"
#include "util/message.h"

static void append_name(const char *name, Buffer *out) {
    if (!strpbrk(name, ".`")) {
        buffer_append_text(out, name);
        return;
    }
    buffer_append_u8(out, '`');
    for (; *name; name++) {
        if (*name == '`')
            buffer_append_u8(out, '`');
        buffer_append_u8(out, (uint8_t)*name);
    }
    buffer_append_u8(out, '`');
}

void append_field_path(const Schema *schema, const Pb__Field *field, Buffer *out) {
    const char *names[LIMIT_SCHEMA_DEPTH + 1];
    size_t depth = 0;
    while (field && depth < COUNT_OF(names)) {
        names[depth++] = field->name;
        const Field *parent =
            field->parent_id < 0 ? NULL : schema_find_by_id(schema, field->parent_id);
        field = parent && parent->message != field ? parent->message : NULL;
    }
    while (depth > 0) {
        append_name(names[--depth], out);
        buffer_append_text(out, depth ? "." : "");
    }
}

void put_field_ids(JsonWriter *json, const char *name, const int32_t *ids, size_t count) {
    json_begin_array(json, name);
    for (size_t i = 0; i < count; i++)
        json_put_signed(json, NULL, ids[i]);
    json_end_array(json);
}

void put_entries(JsonWriter *json, const char *name, Pb__Entry *const *entries, size_t count) {
    json_begin_object(json, name);
    for (size_t i = 0; i < count; i++)
        json_put_bytes(json, entries[i]->key, message_bytes(entries[i]->value));
    json_end_object(json);
}
