// What the files of this folder share. Their errors give the reason alone; value_append adds the
// column and the value.
#pragma once

#include "columnar/value/number.h"
#include "columnar/value/value.h"
#include "util/limits.h"

enum {
    VALUE_SHOWN_SIZE = 400
};

static inline Value value_of_text(Bytes text) {
    return (Value){VALUE_TEXT, .bytes = text};
}

static inline Bytes without_spaces(Bytes text) {
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_space(text.data[0]))
        text = (Bytes){text.data + 1, text.size - 1};
    return text;
}

// A value as SQL would spell it, shortened and safe to print.
const char *value_show(const Value *value, char room[VALUE_SHOWN_SIZE]);

// Any value but NULL, to a column of any type without children.
MUST_USE bool scalar_append(Column *column, const Value *value, Error *error);
MUST_USE bool scalar_append_null(Column *column, bool nullable, Error *error);
// A number in any form, to a column of integers or of counts of a unit of time.
MUST_USE bool scalar_append_integer(Column *column, const Value *value, Error *error);
// Appends the text of a valid slot that SQL sees as TEXT though it is not stored so. False, with
// nothing appended, for any other slot.
bool scalar_format(const Column *column, size_t slot, Buffer *out);
// A valid slot that scalar_format declined.
Value scalar_read(const Column *column, size_t slot);

MUST_USE bool decimal_append(Column *column, const Numeral *numeral, Error *error);
void decimal_format(const Type *type, Bytes stored, Buffer *out);
// Whether a REAL tells all values of the type apart, so that SQL sees them as numbers.
bool decimal_is_narrow(const Type *type);
// The same for one value, since another writer may have stored more digits than the type has.
bool decimal_is_number(const Type *type, Bytes stored);
// Such a value as NUMERIC affinity would keep it: an INTEGER if it is whole, and otherwise a REAL.
Value decimal_read(const Type *type, Bytes stored);

// Dates, times and timestamps, as counts of their type's unit.
MUST_USE bool time_parse(const Type *type, Bytes text, int64_t *count, Error *error);
// Why a count is no date or time of this type, or NULL.
const char *time_flaw(const Type *type, int64_t count);
void time_format(const Type *type, int64_t count, Buffer *out);

// A column that holds bytes, and not a number in their place.
static inline bool field_is_binary(const Field *field) {
    return (field->type.kind == TYPE_BINARY || field->type.kind == TYPE_FIXED_BINARY) &&
           field->storage != STORAGE_BFLOAT16;
}

// To a column of the type JSON or a nested one.
MUST_USE bool value_json_append(Column *column, Bytes text, bool nullable, Error *error);
// Gives up soon after `out` passes LIMIT_JSON_TEXT_BYTES.
void value_json_format(const Column *column, size_t slot, Buffer *out);
