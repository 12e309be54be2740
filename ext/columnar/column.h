// Rows in memory, column by column, in Arrow's layout except that offsets are always 64 bits.
#pragma once

#include "columnar/schema.h"
#include "util/buffer.h"
#include "util/limits.h"

typedef struct Column Column;

// What we append is canonical: nothing lies under a null, and the children of a null STRUCT or
// FIXED_LIST are null too. A column decoded from a file keeps the layout that its writer chose (a
// null may span bytes or items, its children may be valid, a LIST's child may have items that no
// row uses), because Lance's sizes depend on that.
struct Column {
    const Field *field;
    size_t length;
    size_t null_count;
    Buffer validity;  // a bit for each slot, set when valid; empty while null_count is 0
    Buffer offsets;   // STRING, BINARY, LIST: length + 1 ascending uint64, or empty at length 0
    Buffer values;    // fixed-width values, a bitmap for BOOL, or the bytes of STRING and BINARY
    Column *children; // one for each child of the field
};

// On failure the column is still safe to free, as is a zeroed one.
MUST_USE bool column_init(Column *column, const Field *field, Error *error);
void column_free(Column *column);

// After a failed append, column_truncate to the earlier length makes the column whole again.
MUST_USE bool column_append_nulls(Column *column, size_t count, Error *error);
MUST_USE bool column_append_bool(Column *column, bool value, Error *error);
// `count` valid values of a fixed-width type.
MUST_USE bool column_append_fixed(Column *column, const void *values, size_t count, Error *error);
MUST_USE bool column_append_bytes(Column *column, Bytes value, Error *error);
// Adds a valid LIST, FIXED_LIST or STRUCT slot made of what was just appended to the children.
MUST_USE bool column_close_nested(Column *column, Error *error);
// Copies slots of a column of the same type. The copy is canonical if the source is.
MUST_USE bool column_append_range(Column *column, const Column *source, size_t start, size_t count,
                                  Error *error);
void column_truncate(Column *column, size_t length);

// For decoders, which fill the buffers and the children first and then count the slots.

// Room for the ends of `count` more STRING, BINARY or LIST slots, or NULL.
uint64_t *column_extend_offsets(Column *column, size_t count);
// Adds `count` bits from bit `start` of `bitmap` to the values of a BOOL.
MUST_USE bool column_extend_bits(Column *column, const uint8_t *bitmap, size_t start, size_t count,
                                 Error *error);
// Counts `count` more slots. One is null where bit `start + i` of `validity`, if given, is clear.
MUST_USE bool column_add_slots(Column *column, size_t count, const uint8_t *validity, size_t start,
                               Error *error);
// Makes slots null likewise, from `slot` on. What lies under them stays.
MUST_USE bool column_mask(Column *column, size_t slot, size_t count, const uint8_t *validity,
                          size_t start, Error *error);

static inline bool column_is_null(const Column *column, size_t slot) {
    return column->null_count && !bitmap_get(column->validity.data, slot);
}

static inline uint64_t column_offset(const Column *column, size_t slot) {
    return column->length ? load_u64(column->offsets.data + slot * sizeof(uint64_t)) : 0;
}

// The bytes of a STRING, BINARY or fixed-width slot. A BOOL has none.
static inline Bytes column_bytes(const Column *column, size_t slot) {
    size_t width = column->field->type.width;
    if (width)
        return (Bytes){column->values.data + slot * width, width};
    if (!column->offsets.data)
        return (Bytes){0};
    size_t start = column_offset(column, slot), size = column_offset(column, slot + 1) - start;
    return (Bytes){size ? column->values.data + start : NULL, size};
}

// A BOOL, or an integer-valued slot of up to 8 bytes, extended by its sign unless it is a UINT.
uint64_t column_integer(const Column *column, size_t slot);

// Fails if a member of a packed STRUCT is null in that slot, since a file would hold a zero for it.
MUST_USE bool packed_check_members(const Column *column, size_t slot, Error *error);

size_t column_memory_of_children(const Column *column);

// The bytes that its buffers hold, children included.
static inline size_t column_memory(const Column *column) {
    return column->validity.size + column->offsets.size + column->values.size +
           (column->children ? column_memory_of_children(column) : 0);
}

// Equally long columns, one for each top-level field of a schema.
typedef struct {
    const Schema *schema;
    Column *columns;
    size_t row_count; // whoever appends to the columns keeps this up
} Batch;

MUST_USE bool batch_init(Batch *batch, const Schema *schema, Error *error);
void batch_free(Batch *batch);
// Makes room for a little more than so many times what a batch of the same schema holds. An append
// reports a failure.
void batch_reserve_like(Batch *batch, const Batch *model, size_t times);
// Copies rows of a batch of the same schema. After a failure, truncate it or free it.
MUST_USE bool batch_append_range(Batch *batch, const Batch *source, size_t start, size_t count,
                                 Error *error);
void batch_truncate(Batch *batch, size_t row_count);
size_t batch_memory(const Batch *batch);
