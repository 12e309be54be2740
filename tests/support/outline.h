// Schemas from a short text, and a comparison of columns, for the tests of values.
#pragma once

#include "columnar/column.h"

// One field a line, as "name type". Each leading space is a level of nesting, and a ! before the
// name makes the field non-nullable.
static inline bool schema_from_outline(Bytes outline, Arena *arena, Schema *schema, Error *error) {
    char *text = arena_copy(arena, outline), *rest = NULL;
    Pb__Field **messages = ARENA_ARRAY(arena, Pb__Field *, outline.size + 1);
    if (!text || !messages)
        return fail_no_memory(error);
    int32_t parents[2 * LIMIT_SCHEMA_DEPTH] = {-1}, count = 0;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        size_t depth = strspn(line, " ");
        char *name = line + depth, *gap = strchr(name, ' ');
        Pb__Field *message = ARENA_ARRAY(arena, Pb__Field, 1);
        if (!message || !gap || depth + 1 >= COUNT_OF(parents))
            return fail_as(error, ERROR_FAILED, "bad outline");
        *gap = 0;
        pb__field__init(message);
        message->nullable = *name != '!';
        message->name = name + !message->nullable;
        message->logical_type = gap + 1;
        message->parent_id = parents[depth];
        message->id = parents[depth + 1] = count;
        messages[count++] = message;
    }
    return schema_build(messages, (size_t)count, NULL, 0, arena, schema, error);
}

// Byte for byte, which for canonical columns is equality of their values.
static inline bool columns_identical(const Column *a, const Column *b) {
    bool same = a->length == b->length && a->null_count == b->null_count &&
                bytes_equal(buffer_bytes(&a->validity), buffer_bytes(&b->validity)) &&
                bytes_equal(buffer_bytes(&a->offsets), buffer_bytes(&b->offsets)) &&
                bytes_equal(buffer_bytes(&a->values), buffer_bytes(&b->values));
    for (size_t i = 0; same && i < a->field->child_count; i++)
        same = columns_identical(&a->children[i], &b->children[i]);
    return same;
}
