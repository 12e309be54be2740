// The column of a dictionary holds its values. Files and the WAL hold them once, and an index for
// each slot.
#pragma once

#include "columnar/column.h"

typedef enum {
    NULL_AS_NULL, // a null index
    NULL_AS_ITEM, // the index of a null item
    NULL_AS_ZERO, // the items count from 1, in one unsigned byte; for a plain column
} NullIndex;

// Its columns point at its fields, so it must not be moved.
typedef struct {
    Field item_field, index_field;
    Column items, indices;
    bool fits; // false where the index type is too narrow for all the items
} Indexed;

// The caller frees `indexed` whatever the outcome.
MUST_USE bool indexed_build(Indexed *indexed, const Column *column, NullIndex nulls, Error *error);
void indexed_free(Indexed *indexed);

Type dictionary_index_type(const Field *field);
// How many items its indices tell apart.
size_t dictionary_capacity(const Field *field);
// Says that `holder`, such as "one row", has more items than that. It is false.
bool dictionary_refuse(const Field *field, const char *holder, Error *error);
// What tells the valid slots of a dictionary's column apart.
Bytes dictionary_item(const Column *column, size_t slot);
