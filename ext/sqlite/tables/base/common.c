#include "sqlite/tables/base/common.h"

#include "util/limits.h"
#include "util/message.h"

#include <inttypes.h>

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

json_t *json_of_text(const char *text) {
    return text ? json_of_bytes(bytes_of_text(text)) : json_null();
}

json_t *json_of_unsigned(uint64_t value) {
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_sprintf("%" PRIu64, value);
}

json_t *json_of_ids(const int32_t *ids, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_with_item(list, json_integer(ids[i]));
    return list;
}

json_t *json_of_map(Pb__Entry *const *entries, size_t count) {
    json_t *map = json_object();
    for (size_t i = 0; i < count; i++)
        map =
            json_with_member(map, entries[i]->key, json_of_bytes(message_bytes(entries[i]->value)));
    return map;
}
