// Keeps the keys of a look-up, and finds them in batches.
#include "columnar/key_list.h"

bool key_list_init(KeyList *list, const Schema *schema, Error *error) {
    *list = (KeyList){.lowest = UINT64_MAX};
    return batch_init(&list->rows, schema, error);
}

void key_list_free(KeyList *list) {
    key_set_free(&list->set);
    batch_free(&list->rows);
    buffer_free(&list->scratch);
}

static void truncate_rows(Batch *rows, size_t count) {
    for (size_t member = 0; member < rows->schema->key_count; member++)
        column_truncate(&rows->columns[key_position(rows->schema, member)], count);
    rows->row_count = count;
}

static size_t bit_of(uint64_t outline) {
    return (size_t)(outline * UINT64_C(0x9e3779b97f4a7c15) >> 32) % ((size_t)OUTLINE_WORDS * 64);
}

static bool may_have(const KeyList *list, uint64_t outline) {
    return outline - list->lowest <= list->highest - list->lowest &&
           list->outlines[bit_of(outline) / 64] >> bit_of(outline) % 64 & 1;
}

void key_list_clear(KeyList *list) {
    if (list->lowest < list->highest)
        memset(list->outlines, 0, sizeof list->outlines);
    else
        list->outlines[bit_of(list->lowest) / 64] = 0;
    key_set_clear(&list->set);
    truncate_rows(&list->rows, 0);
    list->lowest = UINT64_MAX;
    list->highest = 0;
    list->is_loose = false;
}

// A number that is far cheaper to get than a hash, and rules most rows out.
static uint64_t outline_of(const KeyList *list, const Column *column, size_t slot) {
    if (!type_has_offsets(&column->field->type))
        return key_flip_sign(column->field, column_integer(column, slot));
    Bytes value = column_bytes(column, slot);
    return list->is_loose ? key_trim(value).size : value.size;
}

static bool encode(KeyList *list, const Batch *batch, size_t row, Bytes *key, Error *error) {
    return (list->is_loose ? key_fold_row : key_of_row)(batch, row, &list->scratch, key, error);
}

bool key_rows_append(Batch *rows, const Batch *batch, size_t row, Error *error) {
    bool ok = true;
    for (size_t member = 0; ok && member < rows->schema->key_count; member++)
        ok = column_append_range(&rows->columns[key_position(rows->schema, member)],
                                 key_column(batch->schema, batch, member), row, 1, error);
    if (!ok)
        truncate_rows(rows, rows->row_count);
    rows->row_count += ok;
    return ok;
}

bool key_list_add(KeyList *list, const Batch *batch, size_t row, size_t *number, Error *error) {
    Bytes key;
    if (!encode(list, batch, row, &key, error))
        return false;
    *number = key_set_find(&list->set, key);
    if (*number != KEY_ABSENT)
        return true;
    if (!key_rows_append(&list->rows, batch, row, error))
        return false;
    if (!key_set_add(&list->set, key, number, error)) {
        truncate_rows(&list->rows, list->rows.row_count - 1);
        return false;
    }
    uint64_t outline = outline_of(list, key_column(batch->schema, batch, 0), row);
    list->lowest = size_min(list->lowest, outline);
    list->highest = size_max(list->highest, outline);
    list->outlines[bit_of(outline) / 64] |= UINT64_C(1) << bit_of(outline) % 64;
    return true;
}

static size_t next_within_bounds(const KeyList *list, const Column *column, size_t row,
                                 size_t end) {
    const Type *type = &column->field->type;
    if (type->width == sizeof(uint64_t)) {
        const uint8_t *values = column->values.data;
        uint64_t sign = key_flip_sign(column->field, 0);
        while (row < end && !may_have(list, load_u64(values + row * sizeof sign) ^ sign))
            row++;
        return row;
    }
    while (row < end && !may_have(list, outline_of(list, column, row)))
        row++;
    return row;
}

bool key_list_seek(KeyList *list, const Batch *batch, size_t *row, size_t *number, Error *error) {
    const Column *first = key_column(batch->schema, batch, 0);
    *number = KEY_ABSENT;
    for (; (*row = next_within_bounds(list, first, *row, batch->row_count)) < batch->row_count;
         ++*row) {
        Bytes key;
        if (key_is_null(batch, *row))
            continue;
        if (!encode(list, batch, *row, &key, error))
            return false;
        *number = key_set_find(&list->set, key);
        if (*number != KEY_ABSENT)
            break;
    }
    return true;
}

bool key_list_fits(const KeyList *list, const Schema *schema) {
    const Schema *own = list->rows.schema;
    bool same = own->key_count == schema->key_count;
    for (size_t i = 0; same && i < own->key_count; i++)
        same = strcmp(own->key[i]->logical_type, schema->key[i]->logical_type) == 0;
    return same;
}
