// Stores the commonest values as they come. It is inline, since it runs for each value of an
// INSERT.
#pragma once

#include "columnar/value/value.h"
#include "util/text.h"

#include <float.h>
#include <math.h>

static inline bool direct_has_room(const Buffer *buffer, size_t size) {
    return buffer->capacity - buffer->size >= size;
}

// There must be room for the whole word, of which the first `width` bytes count.
static inline void direct_put_word(Buffer *buffer, uint64_t word, size_t width) {
    size_t size = buffer->size;
    buffer->size = size + width;
    memcpy(buffer->data + size, &word, sizeof word);
}

static inline size_t direct_put_text(Column *column, Bytes text) {
    Buffer *values = &column->values;
    if (column->field->type.kind != TYPE_STRING || column->field->storage == STORAGE_JSON ||
        !direct_has_room(values, text.size + 1) ||
        !direct_has_room(&column->offsets, sizeof(uint64_t)) ||
        !text_copy_utf8(text, values->data + values->size))
        return 0;
    values->size += text.size;
    direct_put_word(&column->offsets, values->size, sizeof(uint64_t));
    return text.size + sizeof(uint64_t);
}

// A number that fits, as the bits of a slot of four bytes.
static inline bool direct_narrow(const Type *type, const Value *value, uint64_t *bits) {
    if (value->kind == VALUE_INTEGER)
        return type->kind == TYPE_INT && value->integer == (int32_t)value->integer;
    *bits = load_u32(&(float){(float)value->real});
    return fabs(value->real) <= FLT_MAX;
}

static inline size_t direct_put_number(Column *column, const Value *value) {
    const Type *type = &column->field->type;
    uint64_t bits = (uint64_t)value->integer;
    bool same = value->kind == VALUE_INTEGER
                    ? type->kind == TYPE_INT || type->kind == TYPE_TIMESTAMP
                    : value->kind == VALUE_REAL && type->kind == TYPE_FLOAT;
    if (!same || !direct_has_room(&column->values, sizeof bits))
        return 0;
    size_t width = type->width;
    if (width != sizeof bits && (width != sizeof(uint32_t) || !direct_narrow(type, value, &bits)))
        return 0;
    direct_put_word(&column->values, bits, width);
    return width;
}

// Does what value_append would and returns how much column_memory grew, or does nothing and returns
// 0 where that takes a conversion, an allocation or a refusal.
static ALWAYS_INLINE size_t value_append_direct(Column *column, const Value *value) {
    size_t slot = column->length;
    if (slot == 0 || (column->null_count && slot % 8 == 0))
        return 0;
    size_t added = value->kind == VALUE_TEXT ? direct_put_text(column, value->bytes)
                                             : direct_put_number(column, value);
    if (!added)
        return 0;
    if (column->null_count)
        bitmap_set(column->validity.data, slot);
    column->length = slot + 1;
    return added;
}
