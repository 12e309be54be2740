// Reads the schema message of a stream or file.
#include "format/arrow/stored_schema.h"

#include "format/arrow/wire.h"
#include "util/limits.h"
#include "util/text.h"

// Arrow counts what Lance does not: a marker, and the item of each fixed-size list.
#define MOST_LEVELS (LIMIT_SCHEMA_DEPTH + 1)
#define MOST_FIELDS (2 * LIMIT_SCHEMA_FIELDS + 1)

typedef struct {
    int64_t version;
    Arena *arena;
    size_t field_count;
    size_t node_count;
} SchemaWalk;

static StoredPair read_pair(FlatVector pairs, size_t index) {
    FlatTable pair = flat_table_at(pairs, index);
    Bytes key = flat_string(pair, PAIR_KEY);
    return (StoredPair){key, flat_string(pair, PAIR_VALUE)};
}

// As in Lance, a value that is not a field id counts as none.
static int32_t read_field_id(FlatTable field) {
    FlatVector pairs = flat_tables(field, FIELD_METADATA);
    int32_t id = -1;
    for (size_t i = 0; i < pairs.count; i++) {
        StoredPair pair = read_pair(pairs, i);
        uint64_t number;
        if (bytes_equal(pair.key, bytes_of_text(ARROW_FIELD_ID_KEY)))
            id = text_to_u64(pair.value, &number) && number <= INT32_MAX ? (int32_t)number : -1;
    }
    return id;
}

static bool read_fields(SchemaWalk *walk, FlatVector tables, size_t level, StoredField **fields,
                        size_t *count, Error *error) {
    if (!tables.count)
        return true;
    if (level > MOST_LEVELS)
        return fail_over_limit(error,
                               "the Arrow schema is nested deeper than the limit of %zu levels",
                               LIMIT_SCHEMA_DEPTH);
    walk->field_count += tables.count;
    if (walk->field_count > MOST_FIELDS)
        return fail_over_limit(error, "the Arrow schema is wider than the limit of %zu fields",
                               LIMIT_SCHEMA_FIELDS);
    *fields = ARENA_ARRAY(walk->arena, StoredField, tables.count);
    if (!*fields)
        return fail_no_memory(error);
    *count = tables.count;
    for (size_t i = 0; i < tables.count; i++) {
        FlatTable table = flat_table_at(tables, i);
        StoredField *field = &(*fields)[i];
        field->name = flat_string(table, FIELD_NAME);
        field->id = read_field_id(table);
        field->type = arrow_type_read(table, walk->version);
        field->node = walk->node_count++;
        if (!field->type.dictionary &&
            !read_fields(walk, flat_tables(table, FIELD_CHILDREN), level + 1, &field->children,
                         &field->child_count, error))
            return false;
    }
    return true;
}

static bool read_metadata(FlatVector pairs, Arena *arena, StoredSchema *schema, Error *error) {
    if (pairs.count > LIMIT_SCHEMA_FIELDS)
        return fail_over_limit(error,
                               "the Arrow schema has more than the limit of %zu metadata entries",
                               LIMIT_SCHEMA_FIELDS);
    schema->metadata = ARENA_ARRAY(arena, StoredPair, pairs.count);
    if (!schema->metadata)
        return fail_no_memory(error);
    schema->metadata_count = pairs.count;
    for (size_t i = 0; i < pairs.count; i++)
        schema->metadata[i] = read_pair(pairs, i);
    return true;
}

bool stored_schema_read(FlatTable table, int64_t version, Arena *arena, StoredSchema *schema,
                        Error *error) {
    if (flat_integer(table, SCHEMA_BIG_ENDIAN, 2, 0))
        return fail(error, "big-endian Arrow data is unsupported");
    SchemaWalk walk = {version, arena};
    if (!read_fields(&walk, flat_tables(table, SCHEMA_FIELDS), 1, &schema->fields,
                     &schema->field_count, error) ||
        !read_metadata(flat_tables(table, SCHEMA_METADATA), arena, schema, error))
        return false;
    schema->node_count = walk.node_count;
    return flat_check(table.reader, error);
}
