// Matches the fields of a schema with the columns of a file, by id.
#include "format/lance_file/read/fields/binding.h"

#include <inttypes.h>

typedef struct {
    const FileMap *map;
    Arena *arena;
    const Field *path[MOST_STEPS];
    Leaf **next_leaf;
} Binder;

static const Field BYTE_FIELD = {"item", "uint8", .type = {TYPE_UINT, 1}};

static int compare_ids(const void *left, const void *right) {
    const FieldColumn *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

bool file_map_init(FileMap *map, const int32_t *ids, const int32_t *columns, size_t count,
                   Error *error) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= 0 && columns[i] >= 0 &&
            !VECTOR_APPEND(&map->columns, ((FieldColumn){ids[i], columns[i]})))
            return fail_no_memory(error);
    VECTOR_SORT(&map->columns, compare_ids);
    for (size_t i = 1; i < map->columns.count; i++)
        if (map->columns.items[i].id == map->columns.items[i - 1].id)
            return fail_damaged(error, "two of its columns are said to hold the field with id %d",
                                map->columns.items[i].id);
    return true;
}

static const FieldColumn *find_column(const FileMap *map, const Field *field) {
    if (!map->columns.count)
        return NULL;
    return bsearch(&(FieldColumn){field->id}, map->columns.items, map->columns.count,
                   sizeof(FieldColumn), compare_ids);
}

bool field_has_columns_inside(const Field *field) {
    return field->child_count && field->children->message && field->storage != STORAGE_BLOB;
}

bool field_is_one_column(const Field *field) {
    return !field_has_columns_inside(field) || field->storage == STORAGE_PACKED;
}

static bool stores_inside(const FileMap *map, const Field *field) {
    for (size_t i = 0; field_has_columns_inside(field) && i < field->child_count; i++)
        if (file_map_stores(map, &field->children[i]))
            return true;
    return false;
}

// After version 2.0 a struct has a column only if it is packed or had no members.
static bool may_be_leaf(const FileMap *map, const Field *field) {
    return !field_has_columns_inside(field) ||
           (field->type.kind == TYPE_STRUCT &&
            (map->file->minor_version || field->storage == STORAGE_PACKED));
}

bool file_map_stores(const FileMap *map, const Field *field) {
    return stores_inside(map, field) || (may_be_leaf(map, field) && find_column(map, field));
}

static size_t count_fields(const Field *field) {
    size_t count = 1;
    for (size_t i = 0; i < field->child_count; i++)
        count += count_fields(&field->children[i]);
    return count;
}

static bool check_rows(const FileColumn *column, uint64_t rows, uint64_t repeats, Error *error) {
    uint64_t found = column->first_rows[column->message->n_pages], expected;
    return (checked_multiply(rows, repeats, &expected) && found == expected) ||
           fail_damaged(error, "its pages have %" PRIu64 " rows, but the file has %" PRIu64,
                        found / size_max(repeats, 1), rows);
}

static bool describe_steps(const Binder *binder, size_t count, LeafSteps *steps, Error *error) {
    uint64_t repeats = 1;
    steps->count = count;
    for (size_t step = count; step--;) {
        const Type *type = &binder->path[step]->type;
        steps->lists[step] = (uint8_t)(steps->lists[step + 1] + (type->kind == TYPE_LIST));
        repeats *= type->kind == TYPE_FIXED_LIST && step + 1 < count ? type->dimension : 1;
        if (repeats > LIMIT_FIXED_ROW_BYTES)
            return fail_over_limit(
                error, "its fixed-size lists together have more items than the limit of %zu",
                LIMIT_FIXED_ROW_BYTES);
        steps->repeats[step] = (uint32_t)repeats;
    }
    return true;
}

static const Field *field_as_stored(const BoundField *bound) {
    return bound->order ? &bound->order->stored : bound->field;
}

static bool bind_leaf(Binder *binder, BoundField *bound, const FileColumn *column, Error *error) {
    const FileMap *map = binder->map;
    Leaf *leaf = ARENA_ARRAY(binder->arena, Leaf, 1);
    if (!leaf)
        return fail_no_memory(error);
    *leaf = (Leaf){field_as_stored(bound), column, .conversion = {map->file, map->blobs}};
    *binder->next_leaf++ = leaf;
    bound->leaf_count = 1;
    return describe_steps(binder, bound->step + 1, &leaf->steps, error) &&
           check_rows(column, map->file->row_count, leaf->steps.repeats[0], error);
}

static bool new_array(const Binder *binder, const Field *field, size_t index, ArrayColumn **array,
                      Error *error) {
    const FileMap *map = binder->map;
    const FileColumn *column;
    if (!file_column(map->file, index, &column, error))
        return false;
    *array = ARENA_ARRAY(binder->arena, ArrayColumn, 1);
    if (*array)
        **array = (ArrayColumn){field, column, {map->file, map->blobs}};
    return *array || fail_no_memory(error);
}

static bool set_conversion(const Binder *binder, ArrayColumn *array, Error *error) {
    const Pb__ColumnEncoding *encoding =
        file_decode_encoding(array->column->message->encoding, COLUMN_ENCODING_URL,
                             &pb__column_encoding__descriptor, binder->arena, error);
    if (!encoding || !check_known(&encoding->base, "the column encoding", error))
        return false;
    if (encoding->blob && array->field->type.kind != TYPE_BINARY)
        return refuse_type(array->field, error);
    return conversion_set(&array->conversion,
                          encoding->blob                          ? &BLOB_RANGE_FIELD
                          : array->field->storage == STORAGE_JSON ? &JSONB_FIELD
                                                                  : NULL,
                          error);
}

static bool is_list_of_bytes(ArrayColumn *array, bool *found, Error *error) {
    const FileColumn *column = array->column;
    uint64_t first = 0;
    size_t count = 1;
    *found = false;
    if (!type_has_offsets(&array->field->type) || array->conversion.stored.field ||
        !column->first_rows[column->message->n_pages])
        return true;
    if (!array_seek(array, &first, &count, error))
        return false;
    *found = array->codec->list != NULL;
    return true;
}

static bool is_under_list(const Binder *binder, size_t step) {
    while (step--)
        if (binder->path[step]->type.kind == TYPE_LIST)
            return true;
    return false;
}

static bool bind_array(const Binder *binder, BoundField *bound, size_t index, Error *error) {
    bool of_bytes = false;
    if (!new_array(binder, field_as_stored(bound), index, &bound->array, error) ||
        !set_conversion(binder, bound->array, error) ||
        (!bound->children && !is_list_of_bytes(bound->array, &of_bytes, error)) ||
        (of_bytes && !new_array(binder, &BYTE_FIELD, index + 1, &bound->bytes, error)))
        return false;
    if ((bound->children || of_bytes) &&
        !array_count_items(bound->array, binder->arena, &bound->first_items, error))
        return false;
    return is_under_list(binder, bound->step) ||
           check_rows(bound->array->column, binder->map->file->row_count, 1, error);
}

static bool bind(Binder *binder, const Field *field, size_t step, BoundField *bound, Error *error) {
    const FileMap *map = binder->map;
    *bound =
        (BoundField){field, file_map_stores(map, field), .step = step, .leaves = binder->next_leaf};
    if (!bound->stored)
        return true;
    binder->path[step] = field;
    if (stores_inside(map, field)) {
        bound->children = ARENA_ARRAY(binder->arena, BoundField, field->child_count);
        if (!bound->children)
            return fail_no_memory(error);
        for (size_t i = 0; i < field->child_count; i++) {
            if (!bind(binder, &field->children[i], step + 1, &bound->children[i], error))
                return false;
            bound->leaf_count += bound->children[i].leaf_count;
        }
        if (map->file->minor_version || field->type.kind == TYPE_STRUCT)
            return true;
    }
    const FieldColumn *found = find_column(map, field);
    if (!found || (bound->children && field->type.kind != TYPE_LIST))
        return fail_damaged(error, "the file has the items of a list but not the list");
    if (field->type.kind == TYPE_STRUCT && field->child_count &&
        !member_order_find(map->file, field, (size_t)found->column, binder->arena, &bound->order,
                           error))
        return false;
    if (!map->file->minor_version)
        return bind_array(binder, bound, (size_t)found->column, error);
    const FileColumn *column;
    return file_column(map->file, (size_t)found->column, &column, error) &&
           bind_leaf(binder, bound, column, error);
}

bool field_bind(const FileMap *map, const Field *field, Arena *arena, BoundField *bound,
                Error *error) {
    Binder binder = {map, arena, .next_leaf = ARENA_ARRAY(arena, Leaf *, count_fields(field))};
    return binder.next_leaf ? bind(&binder, field, 0, bound, error) : fail_no_memory(error);
}

void bound_field_free(BoundField *bound) {
    for (size_t i = 0; bound->children && i < bound->field->child_count; i++)
        bound_field_free(&bound->children[i]);
    if (!bound->children && bound->leaf_count)
        leaf_free(bound->leaves[0]);
    if (bound->array)
        array_free(bound->array);
    if (bound->bytes)
        array_free(bound->bytes);
}

size_t bound_field_column_count(const BoundField *bound) {
    size_t count = bound->children ? bound->array != NULL : bound->stored;
    for (size_t i = 0; bound->children && i < bound->field->child_count; i++)
        count += bound_field_column_count(&bound->children[i]);
    return count;
}
