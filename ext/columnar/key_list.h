// Distinct primary keys, both encoded and as the columns that they came from: what a look-up asks
// for. The batches that it meets may have any schema whose key has the same types.
#pragma once

#include "columnar/key.h"
#include "columnar/key_set.h"

enum {
    OUTLINE_WORDS = 64
};

typedef struct {
    KeySet set;
    Batch rows; // row N is member N of the set; only the key's columns are filled
    // Whether it stands for all keys that are alike, as in key.h, and holds them folded. It is set
    // while the list is empty. Only a KeyFinder takes such a list.
    bool is_loose;

    uint64_t lowest, highest; // the bounds of the first column's ranks, or of its values' sizes
    uint64_t outlines[OUTLINE_WORDS]; // a bit for a hash of each of those
    Buffer scratch;
} KeyList;

// The schema must outlive the list. The caller frees it whatever the outcome, as it may a zeroed
// one.
MUST_USE bool key_list_init(KeyList *list, const Schema *schema, Error *error);
void key_list_free(KeyList *list);
void key_list_clear(KeyList *list);

// Whether batches of this schema may meet the list.
bool key_list_fits(const KeyList *list, const Schema *schema);

static inline size_t key_list_count(const KeyList *list) {
    return list->rows.row_count;
}

static inline const Column *key_list_column(const KeyList *list, size_t member) {
    return key_column(list->rows.schema, &list->rows, member);
}

// Adds the key of a row, which must not be NULL, as key_set_add does.
MUST_USE bool key_list_add(KeyList *list, const Batch *batch, size_t row, size_t *number,
                           Error *error);

// Moves `*row` on to the next row of the batch, itself included, whose key is listed, and gives
// that key's number. At the end of the batch the number is KEY_ABSENT.
MUST_USE bool key_list_seek(KeyList *list, const Batch *batch, size_t *row, size_t *number,
                            Error *error);

// Adds a row that has only its key columns, as the `rows` of a list do.
MUST_USE bool key_rows_append(Batch *rows, const Batch *batch, size_t row, Error *error);
