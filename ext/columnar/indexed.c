// Finds the distinct values of a column, and numbers its slots by them.
#include "columnar/indexed.h"

#include "columnar/key_set.h"

Type dictionary_index_type(const Field *field) {
    return (Type){field->index_is_signed ? TYPE_INT : TYPE_UINT, field->index_width};
}

size_t dictionary_capacity(const Field *field) {
    return (size_t)1 << size_min((size_t)8 * field->index_width - field->index_is_signed, 31);
}

bool dictionary_refuse(const Field *field, const char *holder, Error *error) {
    return fail(error, "%s has more distinct values in \"%s\" than the %zu that the type %s holds",
                holder, field->name, dictionary_capacity(field), field->logical_type);
}

Bytes dictionary_item(const Column *column, size_t slot) {
    static const uint8_t truths[] = {0, 1};
    return column->field->type.kind == TYPE_BOOL ? (Bytes){&truths[column_integer(column, slot)], 1}
                                                 : column_bytes(column, slot);
}

typedef struct {
    KeySet seen;
    size_t null_item; // KEY_ABSENT until there is one; the items behind it lie one further on
} Numbering;

static bool number_slot(Indexed *indexed, Numbering *numbering, const Column *column, size_t slot,
                        size_t *index, Error *error) {
    if (column_is_null(column, slot)) {
        *index = numbering->null_item = size_min(numbering->null_item, indexed->items.length);
    } else {
        if (!key_set_add(&numbering->seen, dictionary_item(column, slot), index, error))
            return false;
        *index += *index >= numbering->null_item;
    }
    return *index < indexed->items.length ||
           column_append_range(&indexed->items, column, slot, 1, error);
}

bool indexed_build(Indexed *indexed, const Column *column, NullIndex nulls, Error *error) {
    const Field *field = column->field;
    bool from_one = nulls == NULL_AS_ZERO;
    *indexed = (Indexed){*field, {"index", "an index", .nullable = true}, .fits = true};
    indexed->item_field.storage = STORAGE_PLAIN;
    indexed->index_field.type = from_one ? (Type){TYPE_UINT, 1} : dictionary_index_type(field);
    size_t capacity = from_one ? UINT8_MAX : dictionary_capacity(field);
    Numbering numbering = {.null_item = KEY_ABSENT};
    bool ok = column_init(&indexed->items, &indexed->item_field, error) &&
              column_init(&indexed->indices, &indexed->index_field, error);
    for (size_t slot = 0; ok && indexed->fits && slot < column->length; slot++) {
        size_t index = 0;
        if (!column_is_null(column, slot) || nulls == NULL_AS_ITEM) {
            ok = number_slot(indexed, &numbering, column, slot, &index, error);
            indexed->fits = index < capacity;
            index += from_one;
        }
        ok = ok && (column_is_null(column, slot) && nulls == NULL_AS_NULL
                        ? column_append_nulls(&indexed->indices, 1, error)
                        : column_append_fixed(&indexed->indices, &index, 1, error));
    }
    key_set_free(&numbering.seen);
    return ok;
}

void indexed_free(Indexed *indexed) {
    column_free(&indexed->items);
    column_free(&indexed->indices);
}
