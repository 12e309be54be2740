// The one encoding of a primary key as bytes. Equal keys have equal bytes, and bytes sort as their
// keys do. A key of one string or binary column is its bytes, and one of an integer or bool column
// is its rank in eight big-endian bytes. A composite key is a tuple, as `_pk_index` stores it.
#pragma once

#include "columnar/column.h"

// Refuses a key that Lance could not flush, with the reason. The functions below take only schemas
// that have a key and pass.
MUST_USE bool key_check_flushable(const Schema *schema, Error *error);
// The same, and refuses JSON or a dictionary, whose values are not stored as we hold them.
MUST_USE bool key_check_writable(const Schema *schema, Error *error);

bool key_takes_type(const Type *type);

// A schema in which one top-level column stands for the key. It must stay in place.
typedef struct {
    Schema schema;
    const Field *field;
} ColumnAsKey;

void column_as_key(const Schema *schema, size_t column, ColumnAsKey *as_key);

// The position of a member of the key among the top-level columns.
static inline size_t key_position(const Schema *schema, size_t member) {
    return (size_t)(schema->key[member] - schema->fields);
}

static inline const Column *key_column(const Schema *schema, const Batch *batch, size_t member) {
    return &batch->columns[key_position(schema, member)];
}

// Turns what column_integer gives into a rank, a number that sorts as the key does, and back.
static inline uint64_t key_flip_sign(const Field *field, uint64_t value) {
    return field->type.kind == TYPE_INT ? value ^ UINT64_C(1) << 63 : value;
}

static inline bool key_is_one_integer(const Schema *schema) {
    return schema->key_count == 1 && schema->key[0]->type.kind == TYPE_INT;
}

// For such a key: raises `*highest` to that of each row from `first` on.
void key_raise_highest(const Batch *batch, size_t first, int64_t *highest);

// Whether a member of the row's key is NULL. Such a row has no key, and must not be encoded.
bool key_is_null(const Batch *batch, size_t row);

// Appends the key of a row, by the batch's own schema. The caller checks the buffer.
void key_append(const Batch *batch, size_t row, Buffer *out);

// Appends bytes so that they sort as they are, whatever follows. The caller checks the buffer.
void key_append_escaped(Bytes value, Buffer *out);

// The key of a row, borrowed from the batch or from `scratch`, whose content is replaced.
MUST_USE bool key_of_row(const Batch *batch, size_t row, Buffer *scratch, Bytes *key, Error *error);

// Text without the spaces at its end, which RTRIM ignores.
static inline Bytes key_trim(Bytes text) {
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

static inline uint8_t key_lower(uint8_t byte) {
    return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte;
}

// Appends trimmed text with its ASCII letters in lower case. The caller checks the buffer.
void key_fold_text(Bytes text, Buffer *out);
// As key_of_row, with each string folded so. Keys that differ in nothing else are *alike*.
MUST_USE bool key_fold_row(const Batch *batch, size_t row, Buffer *scratch, Bytes *key,
                           Error *error);

// One valid slot as a key of that column alone, borrowed from the column or from `room`.
static inline Bytes key_of_slot(const Column *column, size_t slot, uint64_t *room) {
    if (type_has_offsets(&column->field->type))
        return column_bytes(column, slot);
    *room = __builtin_bswap64(key_flip_sign(column->field, column_integer(column, slot)));
    return (Bytes){(const uint8_t *)room, sizeof *room};
}

// For messages. Appends the likes of {"region":"eu","id":7}, by the batch's own schema. Binary
// members are in hex.
void key_describe(const Batch *batch, size_t row, Buffer *out);
