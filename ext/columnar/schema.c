// Builds the tree of a schema from Lance's flat list of fields.
#include "columnar/schema.h"

#include "columnar/field.h"

#include <stdlib.h>

// A message and its place in the list. Sorted by parent, siblings lie together and in order, so the
// list may name a child before its parent.
typedef struct {
    Pb__Field *message;
    size_t place;
} Link;

typedef struct {
    Link *links;
    size_t link_count;
    size_t fixed_bytes;
    Arena *arena;
    Schema *schema;
} Builder;

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_links(const void *left, const void *right) {
    const Link *a = left, *b = right;
    int order = ORDER(a->message->parent_id, b->message->parent_id);
    return order ? order : ORDER(a->place, b->place);
}

static int compare_link_ids(const void *left, const void *right) {
    const Link *a = left, *b = right;
    return ORDER(a->message->id, b->message->id);
}

static int compare_ids(const void *left, const void *right) {
    const Field *a = *(const Field *const *)left, *b = *(const Field *const *)right;
    return ORDER(a->id, b->id);
}

static int compare_names(const void *left, const void *right) {
    return strcmp((*(const Field *const *)left)->name, (*(const Field *const *)right)->name);
}

static int compare_key_members(const void *left, const void *right) {
    const Field *a = *(const Field *const *)left, *b = *(const Field *const *)right;
    // Position 0, "not given", wraps around to come last.
    uint32_t first = a->message->primary_key_position - 1;
    uint32_t second = b->message->primary_key_position - 1;
    return first != second ? ORDER(first, second) : ORDER(a->id, b->id);
}

static const Link *find_children(const Builder *builder, int32_t parent, size_t *count) {
    size_t low = 0, high = builder->link_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (builder->links[middle].message->parent_id < parent)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < builder->link_count && builder->links[high].message->parent_id == parent)
        high++;
    *count = high - low;
    return builder->links + low;
}

static bool has_fitting_children(const Field *field) {
    if (field->type.kind == TYPE_STRUCT)
        return field->child_count > 0;
    return field->child_count == (field->type.kind == TYPE_LIST ? 1 : 0);
}

static bool add_item(Builder *builder, Field *field, const Type *item, Error *error) {
    field->children = ARENA_ARRAY(builder->arena, Field, 1);
    if (!field->children)
        return fail_no_memory(error);
    field->child_count = 1;
    field->children[0] = (Field){.name = "item",
                                 .logical_type = type_item_name(field->logical_type),
                                 .id = -1,
                                 .nullable = true,
                                 .type = *item};
    return true;
}

static bool index_members(Builder *builder, Field *field, Error *error) {
    field->by_name = ARENA_ARRAY(builder->arena, const Field *, field->child_count);
    if (!field->by_name)
        return fail_no_memory(error);
    for (size_t i = 0; i < field->child_count; i++)
        field->by_name[i] = &field->children[i];
    qsort((void *)field->by_name, field->child_count, sizeof(Field *), compare_names);
    for (size_t i = 1; i < field->child_count; i++)
        if (strcmp(field->by_name[i - 1]->name, field->by_name[i]->name) == 0)
            field->refusal = "two of its members have the same name";
    return true;
}

static const char TOO_WIDE[] = "the fixed-width values of a row pass the limit of 16 MiB";

static bool resolve_storage(Builder *builder, Field *field, Error *error) {
    if (!storage_resolve(field, builder->arena, error))
        return false;
    if (!storage_is_writable(field))
        return true;
    size_t fixed_bytes =
        field->type.kind == TYPE_FIXED_LIST ? field_slot_bytes(field) : field->type.width;
    field->refusal = fixed_bytes > LIMIT_FIXED_ROW_BYTES - builder->fixed_bytes ? TOO_WIDE : NULL;
    if (field->storage == STORAGE_PACKED && !index_members(builder, field, error))
        return false;
    field->read_only = field->refusal != NULL;
    builder->fixed_bytes += field->read_only ? 0 : fixed_bytes;
    return true;
}

static bool resolve_type(Builder *builder, Field *field, Error *error) {
    Type item;
    type_parse(field->logical_type, &field->type, &item);
    if (field->type.kind == TYPE_UNSUPPORTED && type_is_too_wide(field->logical_type))
        field->refusal = TOO_WIDE;
    if (field->type.kind == TYPE_UNSUPPORTED)
        return resolve_storage(builder, field, error);
    size_t fixed_bytes = field->type.width + (size_t)field->type.dimension * item.width;
    field->refusal = storage_reason(field->message);
    if (!field->refusal && !has_fitting_children(field))
        field->refusal = "its child fields do not fit its type";
    if (!field->refusal && fixed_bytes > LIMIT_FIXED_ROW_BYTES - builder->fixed_bytes)
        field->refusal = TOO_WIDE;
    if (!field->refusal && field->type.kind == TYPE_STRUCT && !index_members(builder, field, error))
        return false;
    if (field->refusal)
        return resolve_storage(builder, field, error);
    builder->fixed_bytes += fixed_bytes;
    return field->type.kind != TYPE_FIXED_LIST || add_item(builder, field, &item, error);
}

// Ids are known to be unique, so each message is reached at most once.
static bool build_level(Builder *builder, int32_t parent, size_t depth, Field **fields,
                        size_t *count, Error *error) {
    const Link *links = find_children(builder, parent, count);
    if (*count == 0)
        return true;
    if (depth >= LIMIT_SCHEMA_DEPTH)
        return fail_over_limit(error, "the schema is nested deeper than the limit of %zu levels",
                               LIMIT_SCHEMA_DEPTH);
    *fields = ARENA_ARRAY(builder->arena, Field, *count);
    if (!*fields)
        return fail_no_memory(error);
    Schema *schema = builder->schema;
    for (size_t i = 0; i < *count; i++) {
        Pb__Field *message = links[i].message;
        Field *field = &(*fields)[i];
        *field = (Field){.name = message->name,
                         .logical_type = message->logical_type,
                         .id = message->id,
                         .nullable = message->nullable,
                         .message = message};
        schema->by_id[schema->message_count] = field;
        schema->messages[schema->message_count++] = message;
        if (message->primary_key)
            schema->key[schema->key_count++] = field;
        if (!build_level(builder, field->id, depth + 1, &field->children, &field->child_count,
                         error) ||
            !resolve_type(builder, field, error))
            return false;
    }
    return true;
}

static bool check_ids(const Builder *builder, Error *error) {
    qsort(builder->links, builder->link_count, sizeof(Link), compare_link_ids);
    for (size_t i = 0; i < builder->link_count; i++) {
        const Pb__Field *message = builder->links[i].message;
        if (message->id < 0)
            return fail(error, "field \"%s\" has the negative id %d", message->name, message->id);
        if (i && message->id == builder->links[i - 1].message->id)
            return fail(error, "fields \"%s\" and \"%s\" share the id %d",
                        builder->links[i - 1].message->name, message->name, message->id);
    }
    return true;
}

static bool check_all_reached(const Builder *builder, Error *error) {
    for (size_t i = 0; i < builder->link_count; i++) {
        const Pb__Field *message = builder->links[i].message;
        if (!schema_find_by_id(builder->schema, message->id))
            return fail(error, "field \"%s\" has the parent id %d, which leads to no column",
                        message->name, message->parent_id);
    }
    return true;
}

bool schema_build(Pb__Field **messages, size_t message_count, Pb__Entry **metadata,
                  size_t metadata_count, Arena *arena, Schema *schema, Error *error) {
    *schema = (Schema){.metadata = metadata, .metadata_count = metadata_count};
    if (message_count > LIMIT_SCHEMA_FIELDS)
        return fail_over_limit(error, "the schema has %zu fields, more than the limit of %zu",
                               message_count, LIMIT_SCHEMA_FIELDS);
    if (message_count == 0)
        return true;
    Builder builder = {ARENA_ARRAY(arena, Link, message_count), message_count, 0, arena, schema};
    schema->messages = ARENA_ARRAY(arena, Pb__Field *, message_count);
    schema->key = ARENA_ARRAY(arena, const Field *, message_count);
    schema->by_id = ARENA_ARRAY(arena, const Field *, message_count);
    if (!builder.links || !schema->messages || !schema->key || !schema->by_id)
        return fail_no_memory(error);
    for (size_t i = 0; i < message_count; i++)
        builder.links[i] = (Link){messages[i], i};
    if (!check_ids(&builder, error))
        return false;
    qsort(builder.links, message_count, sizeof(Link), compare_links);
    if (!build_level(&builder, -1, 0, &schema->fields, &schema->field_count, error))
        return false;
    qsort((void *)schema->by_id, schema->message_count, sizeof(Field *), compare_ids);
    qsort((void *)schema->key, schema->key_count, sizeof(Field *), compare_key_members);
    return schema->message_count == message_count || check_all_reached(&builder, error);
}

const Field *schema_find_by_id(const Schema *schema, int32_t id) {
    if (schema->message_count == 0)
        return NULL;
    const Field *wanted = &(Field){.id = id};
    const Field *const *found =
        (const Field *const *)bsearch((const void *)&wanted, (const void *)schema->by_id,
                                      schema->message_count, sizeof(Field *), compare_ids);
    return found ? *found : NULL;
}

static bool is_same_field(const Pb__Field *a, const Pb__Field *b) {
    return a->id == b->id && a->parent_id == b->parent_id && a->nullable == b->nullable &&
           a->primary_key == b->primary_key && a->primary_key_position == b->primary_key_position &&
           strcmp(a->name, b->name) == 0 && strcmp(a->logical_type, b->logical_type) == 0;
}

bool schema_extends(const Schema *schema, const Schema *earlier) {
    size_t count = earlier->message_count;
    bool extends = schema->message_count >= count && schema->key_count == earlier->key_count;
    for (size_t i = 0; extends && i < count; i++)
        extends = is_same_field(schema->messages[i], earlier->messages[i]);
    for (size_t i = earlier->field_count; extends && i < schema->field_count; i++)
        extends = schema->fields[i].nullable;
    return extends && (schema->message_count == count || schema->messages[count]->parent_id == -1);
}

Pb__Entry metadata_entry(const char *key, const char *value) {
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.key = (char *)key;
    entry.has_value = true;
    entry.value = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
    return entry;
}
