// Finds the plain type that holds a dictionary, a map, JSON, a blob or an unusual fixed-size list.
#include "columnar/field.h"

#include "util/message.h"
#include "util/text.h"

static bool is_text(Bytes bytes, const char *text) {
    return bytes_equal(bytes, bytes_of_text(text));
}

const Pb__Entry *field_find_metadata(const Pb__Field *message, const char *key) {
    for (size_t i = 0; i < message->n_metadata; i++)
        if (strcmp(message->metadata[i]->key, key) == 0)
            return message->metadata[i];
    return NULL;
}

static Bytes extension_of(const Pb__Field *message) {
    const Pb__Entry *entry = field_find_metadata(message, "ARROW:extension:name");
    return entry && !*message->extension_name ? message_bytes(entry->value)
                                              : bytes_of_text(message->extension_name);
}

static bool is_switched_on(const Pb__Entry *entry) {
    return entry && !is_text(message_bytes(entry->value), "false") &&
           !is_text(message_bytes(entry->value), "0");
}

static bool is_packed(const Pb__Field *message) {
    return strcmp(message->logical_type, "struct") == 0 &&
           (is_switched_on(field_find_metadata(message, "lance-encoding:packed")) ||
            is_switched_on(field_find_metadata(message, "packed")));
}

// Other extensions, such as arrow.uuid, are stored as their storage type.
const char *storage_reason(const Pb__Field *message) {
    Bytes name = extension_of(message), head;
    if (is_text(name, "arrow.json") || (bytes_slice(name, 0, 6, &head) && is_text(head, "lance.")))
        return "an extension type with storage of its own";
    if (field_find_metadata(message, "lance-encoding:blob"))
        return "a blob";
    return is_packed(message) ? "a packed struct" : NULL;
}

static Storage storage_of(const Pb__Field *message, const Type *type) {
    Bytes extension = extension_of(message);
    if (type->kind == TYPE_STRUCT && is_text(extension, "lance.blob.v2"))
        return STORAGE_BLOB;
    if (type->kind == TYPE_BINARY && field_find_metadata(message, "lance-encoding:blob"))
        return STORAGE_BLOB;
    if (type->kind == TYPE_FIXED_BINARY && type->width == 2 && is_text(extension, BFLOAT16_NAME))
        return STORAGE_BFLOAT16;
    return is_packed(message) ? STORAGE_PACKED : STORAGE_PLAIN;
}

// Copies what lies between the first colon and the last, or the last but one.
static bool inner_name(const char *logical_type, int suffixes, Arena *arena, const char **name,
                       Error *error) {
    const char *start = strchr(logical_type, ':') + 1;
    size_t size = strlen(start);
    while (size && suffixes)
        suffixes -= start[--size] == ':';
    *name = arena_copy(arena, (Bytes){(const uint8_t *)start, size});
    return *name || fail_no_memory(error);
}

// As in "dict:string:int8:false", where `values` is the second part.
static bool resolve_index(Field *field, const char *values, Arena *arena, Error *error) {
    const char *name;
    Type index, item;
    if (!inner_name(field->logical_type + strlen("dict:") + strlen(values), 1, arena, &name, error))
        return false;
    type_parse(name, &index, &item);
    field->index_is_signed = index.kind == TYPE_INT;
    field->index_width =
        index.kind == TYPE_INT || index.kind == TYPE_UINT ? (uint8_t)index.width : 0;
    return true;
}

static bool resolve_dictionary(Field *field, Arena *arena, Error *error) {
    const char *name;
    Type values, item;
    if (!inner_name(field->logical_type, 2, arena, &name, error))
        return false;
    type_parse(name, &values, &item);
    if (values.width || values.kind == TYPE_BOOL || values.kind == TYPE_STRING ||
        values.kind == TYPE_BINARY) {
        field->type = values;
        field->storage = STORAGE_DICTIONARY;
        return resolve_index(field, name, arena, error);
    }
    return true;
}

static bool is_fixed_list(const Field *field) {
    return text_starts_with(field->logical_type, "fixed_size_list:");
}

static bool resolve_fixed_list(Field *field, size_t depth, Arena *arena, Error *error);

static bool add_item(Field *list, const char *name, size_t depth, Arena *arena, Error *error) {
    Field *item = ARENA_ARRAY(arena, Field, 1);
    if (!item)
        return fail_no_memory(error);
    *item = (Field){.name = "item", .logical_type = name, .id = -1, .nullable = true};
    Type inner;
    if (strcmp(name, BFLOAT16_NAME) == 0) {
        item->type = (Type){TYPE_FIXED_BINARY, 2};
        item->storage = STORAGE_BFLOAT16;
    } else if (!is_fixed_list(item)) {
        type_parse(name, &item->type, &inner);
    } else if (!resolve_fixed_list(item, depth + 1, arena, error)) {
        return false;
    }
    if (item->type.width || item->type.kind == TYPE_BOOL || item->type.kind == TYPE_FIXED_LIST) {
        list->children = item;
        list->child_count = 1;
    }
    return true;
}

static bool resolve_fixed_list(Field *field, size_t depth, Arena *arena, Error *error) {
    uint64_t dimension;
    const char *name;
    if (!text_to_u64(bytes_of_text(strrchr(field->logical_type, ':') + 1), &dimension) ||
        !dimension || dimension > LIMIT_FIXED_ROW_BYTES || depth == LIMIT_VECTOR_DEPTH)
        return true;
    if (!inner_name(field->logical_type, 1, arena, &name, error))
        return false;
    bool of_structs = strcmp(name, "struct") == 0;
    if (of_structs ? field->child_count != 1 || field->children->type.kind != TYPE_STRUCT
                   : field->child_count != 0)
        return true;
    if (!of_structs && !add_item(field, name, depth, arena, error))
        return false;
    if (field->child_count)
        field->type = (Type){TYPE_FIXED_LIST, .dimension = (uint32_t)dimension};
    return true;
}

static void resolve_named(Field *field) {
    Type type, item;
    type_parse(field->logical_type, &type, &item);
    Storage storage = storage_of(field->message, &type);
    bool fits = type.kind == TYPE_STRUCT || field->child_count == (type.kind == TYPE_LIST);
    if (strcmp(field->logical_type, "json") == 0) {
        type = (Type){TYPE_STRING, .large = true};
        storage = STORAGE_JSON;
    } else if (strcmp(field->logical_type, "map") == 0) {
        type = (Type){TYPE_LIST};
        storage = STORAGE_MAP;
        fits = field->child_count == 1 && field->children->type.kind == TYPE_STRUCT &&
               field->children->child_count == 2;
    } else if (storage == STORAGE_BLOB) {
        type = (Type){TYPE_BINARY, .large = true};
    }
    if (fits) {
        field->type = type;
        field->storage = storage;
    }
}

bool storage_resolve(Field *field, Arena *arena, Error *error) {
    field->read_only = true;
    field->type = (Type){TYPE_UNSUPPORTED};
    bool ok = true;
    if (is_fixed_list(field))
        ok = resolve_fixed_list(field, 0, arena, error);
    else if (text_starts_with(field->logical_type, "dict:") && !field->child_count)
        ok = resolve_dictionary(field, arena, error);
    else
        resolve_named(field);
    if (field->type.kind == TYPE_FIXED_LIST && field_slot_bytes(field) > LIMIT_FIXED_ROW_BYTES)
        field->type = (Type){TYPE_UNSUPPORTED};
    return ok;
}

// Lance cannot flush one with a vector from every version, and stores no other nested member.
static bool can_pack(const Field *field) {
    for (size_t i = 0; i < field->child_count; i++) {
        const Field *member = &field->children[i];
        TypeKind kind = member->type.kind;
        if (member->read_only || (member->storage && member->storage != STORAGE_BFLOAT16) ||
            !(member->type.width || kind == TYPE_STRING || kind == TYPE_BINARY))
            return false;
    }
    return true;
}

bool storage_is_writable(const Field *field) {
    switch (field->storage) {
    case STORAGE_PLAIN:
        return field->type.kind == TYPE_FIXED_LIST && field->children->type.width &&
               !storage_reason(field->message);
    case STORAGE_DICTIONARY:
        return field->index_width && !storage_reason(field->message);
    case STORAGE_PACKED:
        return field->child_count && can_pack(field);
    default:
        return field->storage != STORAGE_BLOB;
    }
}
