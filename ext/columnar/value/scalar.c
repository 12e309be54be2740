// Which SQL values each type without children takes, and which it gives back.
#include "columnar/value/parts.h"
#include "util/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static bool is_any_word(Bytes text, const char *const *words) {
    for (; *words; words++)
        if (text_is_word(text, *words))
            return true;
    return false;
}

static bool refuse_non_number(const Value *value, Error *error) {
    bool comma = value->kind == VALUE_TEXT && value->bytes.size &&
                 memchr(value->bytes.data, ',', value->bytes.size);
    return fail(error, "not a number%s",
                comma ? "; use a point for decimals and no separator for thousands" : "");
}

static bool refuse_inexact_real(Error *error) {
    return fail(error, "a REAL with this many digits may have been rounded; give it as TEXT");
}

static bool refuse_range(const Type *type, Error *error) {
    uint64_t most = UINT64_MAX >> (64 - 8 * type->width);
    if (type->kind == TYPE_UINT)
        return fail(error, "outside the range 0 to %" PRIu64, most);
    return fail(error, "outside the range -%" PRIu64 " to %" PRIu64, most / 2 + 1, most / 2);
}

static bool is_calendar(const Type *type) {
    return type->kind == TYPE_DATE || type->kind == TYPE_TIME || type->kind == TYPE_TIMESTAMP;
}

static inline bool store_integer(Column *column, bool negative, uint64_t size, Error *error) {
    const Type *type = &column->field->type;
    uint64_t most = UINT64_MAX >> (64 - 8 * type->width), bits = negative ? -size : size;
    if (type->kind != TYPE_UINT)
        most = most / 2 + negative;
    else if (negative)
        most = 0;
    if (size > most)
        return refuse_range(type, error);
    const char *flaw = is_calendar(type) ? time_flaw(type, (int64_t)bits) : NULL;
    return flaw ? fail(error, "%s", flaw) : column_append_fixed(column, &bits, 1, error);
}

static inline bool store_signed(Column *column, int64_t number, Error *error) {
    return store_integer(column, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number,
                         error);
}

static bool store_numeral(Column *column, const Numeral *numeral, Error *error) {
    if (numeral->exponent < 0)
        return fail(error, "not a whole number");
    size_t length = numeral_length(numeral);
    uint64_t size = 0;
    for (size_t i = 0; i < length + (size_t)numeral->exponent; i++)
        if (!checked_multiply(size, 10, &size) ||
            !checked_add(size, i < length ? numeral_digit(numeral, i) : 0, &size))
            return refuse_range(&column->field->type, error);
    return store_integer(column, numeral->negative, size, error);
}

static bool append_integer_text(Column *column, const Value *value, Error *error) {
    Bytes text = without_spaces(value->bytes);
    Numeral numeral;
    if (numeral_parse(text, &numeral))
        return store_numeral(column, &numeral, error);
    if (type_is_number(&column->field->type) &&
        (text_is_word(text, "true") || text_is_word(text, "false")))
        return store_signed(column, text_is_word(text, "true"), error);
    return refuse_non_number(value, error);
}

bool scalar_append_integer(Column *column, const Value *value, Error *error) {
    if (value->kind == VALUE_INTEGER)
        return store_signed(column, value->integer, error);
    if (value->kind == VALUE_TEXT)
        return append_integer_text(column, value, error);
    if (value->kind != VALUE_REAL)
        return refuse_non_number(value, error);
    if (value->real != floor(value->real))
        return fail(error, "not a whole number");
    if (fabs(value->real) <= LARGEST_EXACT_REAL)
        return store_signed(column, (int64_t)value->real, error);
    const Type *type = &column->field->type;
    return type->width < sizeof(int64_t) || fabs(value->real) > 0x1p64 ? refuse_range(type, error)
                                                                       : refuse_inexact_real(error);
}

// 0 or 1, or anything else for text that is neither.
static int parse_truth(Bytes text) {
    static const char *const yes[] = {"true", "t", "yes", "y", "on", NULL};
    static const char *const no[] = {"false", "f", "no", "n", "off", NULL};
    Numeral numeral;
    if (!numeral_parse(text, &numeral)) {
        if (is_any_word(text, yes))
            return 1;
        return is_any_word(text, no) ? 0 : -1;
    }
    if (numeral_length(&numeral) == 0)
        return 0;
    bool one_digit = numeral_length(&numeral) == 1 && numeral.exponent == 0 && !numeral.negative;
    return one_digit ? (int)numeral_digit(&numeral, 0) : -1;
}

static bool append_bool(Column *column, const Value *value, Error *error) {
    double truth = -1;
    if (value->kind == VALUE_INTEGER)
        truth = (double)value->integer;
    else if (value->kind == VALUE_REAL)
        truth = value->real;
    else if (value->kind == VALUE_TEXT)
        truth = parse_truth(without_spaces(value->bytes));
    if (truth != 0 && truth != 1)
        return fail(error, "expected 1 or 0, true or false, yes or no");
    return column_append_bool(column, truth == 1, error);
}

// The last two are how SQLite writes infinity in JSON and in SQL.
static bool parse_non_finite(Bytes text, double *number) {
    static const char *const infinite[] = {"inf", "infinity", "9e999", "9.0e+999", NULL};
    bool negative = text.size && text.data[0] == '-';
    if (negative || (text.size && text.data[0] == '+'))
        text = (Bytes){text.data + 1, text.size - 1};
    if (is_any_word(text, infinite)) {
        *number = negative ? -INFINITY : INFINITY;
        return true;
    }
    *number = NAN;
    return text_is_word(text, "nan");
}

static bool is_infinity(uint64_t bits, uint32_t width) {
    return isinf(float_to_double(bits, width));
}

static bool refuse_overflow(Error *error) {
    return fail(error, "too large for a float of this width");
}

static bool narrow_double(double number, uint32_t width, uint64_t *bits, Error *error) {
    *bits = float_from_double(number, width);
    return width == sizeof(double) || !is_infinity(*bits, width) || isinf(number) ||
           refuse_overflow(error);
}

static bool parse_float(const Value *value, uint32_t width, uint64_t *bits, Error *error) {
    if (value->kind == VALUE_REAL)
        return narrow_double(value->real, width, bits, error);
    if (value->kind == VALUE_BLOB)
        return refuse_non_number(value, error);
    bool integer = value->kind == VALUE_INTEGER;
    if (integer && fabs((double)value->integer) < LARGEST_EXACT_REAL)
        return narrow_double((double)value->integer, width, bits, error);

    char room[NUMBER_TEXT_SIZE];
    Bytes text = integer ? format_signed(value->integer, room) : without_spaces(value->bytes);
    Numeral numeral;
    bool numeric = numeral_parse(text, &numeral);
    *bits = numeric ? float_from_numeral(&numeral, width) : 0;
    if (numeric && !is_infinity(*bits, width))
        return true;
    double special;
    if (parse_non_finite(text, &special))
        return narrow_double(special, width, bits, error);
    return numeric ? refuse_overflow(error) : refuse_non_number(value, error);
}

static bool append_float(Column *column, const Value *value, Error *error) {
    uint64_t bits = 0;
    return parse_float(value, column->field->type.width, &bits, error) &&
           column_append_fixed(column, &bits, 1, error);
}

// The upper half of a float, rounded with ties to even.
static bool append_bfloat16(Column *column, const Value *value, Error *error) {
    uint64_t bits = 0;
    if (!parse_float(value, sizeof(float), &bits, error))
        return false;
    uint64_t half = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    if (is_infinity(half << 16, sizeof(float)) && !is_infinity(bits, sizeof(float)))
        return refuse_overflow(error);
    return column_append_fixed(column, &half, 1, error);
}

static Bytes as_bytes(const Value *value, char room[NUMBER_TEXT_SIZE]) {
    if (value->kind == VALUE_INTEGER)
        return format_signed(value->integer, room);
    return value->kind == VALUE_REAL ? format_float(value->real, sizeof(double), room)
                                     : value->bytes;
}

// Whether a REAL is sure to have the digits that were written for it.
static bool kept_its_digits(double real, const Numeral *shortest) {
    return fabs(real) <= LARGEST_EXACT_REAL &&
           (numeral_length(shortest) <= DBL_DIG || shortest->exponent >= 0);
}

static bool append_decimal(Column *column, const Value *value, Error *error) {
    char room[NUMBER_TEXT_SIZE];
    Numeral numeral;
    if (value->kind == VALUE_BLOB ||
        !numeral_parse(without_spaces(as_bytes(value, room)), &numeral))
        return refuse_non_number(value, error);
    if (!decimal_append(column, &numeral, error))
        return false;
    return value->kind != VALUE_REAL || kept_its_digits(value->real, &numeral) ||
           refuse_inexact_real(error);
}

static bool append_time(Column *column, const Value *value, Error *error) {
    if (value->kind == VALUE_BLOB)
        return fail(error, "expected ISO 8601 TEXT or an INTEGER");
    if (value->kind != VALUE_TEXT)
        return scalar_append_integer(column, value, error);
    int64_t count;
    return time_parse(&column->field->type, without_spaces(value->bytes), &count, error) &&
           column_append_fixed(column, &count, 1, error);
}

static bool append_bytes(Column *column, const Value *value, Error *error) {
    const Type *type = &column->field->type;
    char room[NUMBER_TEXT_SIZE];
    Bytes bytes = as_bytes(value, room);
    if (column->field->storage == STORAGE_BFLOAT16)
        return append_bfloat16(column, value, error);
    if (column->field->storage == STORAGE_JSON)
        return value_json_append(column, bytes, false, error) ||
               (error->kind == ERROR_FAILED && fail_within(error, "invalid JSON"));
    if (type->kind == TYPE_STRING && !text_is_utf8(bytes))
        return fail(error, "not valid UTF-8");
    if (type->kind != TYPE_FIXED_BINARY)
        return column_append_bytes(column, bytes, error);
    if (bytes.size != type->width)
        return fail(error, "expected %" PRIu32 " bytes, not %zu", type->width, bytes.size);
    return column_append_fixed(column, bytes.data, 1, error);
}

bool scalar_append(Column *column, const Value *value, Error *error) {
    switch (column->field->type.kind) {
    case TYPE_INT:
    case TYPE_UINT:
    case TYPE_DURATION:
        return scalar_append_integer(column, value, error);
    case TYPE_BOOL:
        return append_bool(column, value, error);
    case TYPE_FLOAT:
        return append_float(column, value, error);
    case TYPE_DECIMAL:
        return append_decimal(column, value, error);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
        return append_time(column, value, error);
    case TYPE_STRING:
    case TYPE_BINARY:
    case TYPE_FIXED_BINARY:
        return append_bytes(column, value, error);
    case TYPE_NULL:
        return fail(error, "the type holds only NULL");
    default:
        return fail(error, "the type is unsupported");
    }
}

bool scalar_append_null(Column *column, bool nullable, Error *error) {
    return nullable ? column_append_nulls(column, 1, error) : fail(error, "it is not nullable");
}

static bool is_real(const Field *field) {
    return field->type.kind == TYPE_FLOAT || field->storage == STORAGE_BFLOAT16;
}

static double read_float(const Column *column, size_t slot) {
    if (column->field->storage == STORAGE_BFLOAT16)
        return float_to_double((uint32_t)column_integer(column, slot) << 16, sizeof(float));
    return float_to_double(column_integer(column, slot), column->field->type.width);
}

bool scalar_format(const Column *column, size_t slot, Buffer *out) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_DECIMAL && !decimal_is_number(type, column_bytes(column, slot))) {
        decimal_format(type, column_bytes(column, slot), out);
    } else if (is_calendar(type)) {
        time_format(type, (int64_t)column_integer(column, slot), out);
    } else if (type->kind == TYPE_UINT && column_integer(column, slot) > INT64_MAX) {
        buffer_printf(out, "%" PRIu64, column_integer(column, slot));
    } else if (is_real(column->field) && isnan(read_float(column, slot))) {
        buffer_append_text(out, "NaN"); // SQLite would turn the REAL into NULL
    } else {
        return false;
    }
    return true;
}

Value scalar_read(const Column *column, size_t slot) {
    TypeKind kind = column->field->type.kind;
    if (is_real(column->field))
        return (Value){VALUE_REAL, .real = read_float(column, slot)};
    if (kind == TYPE_DECIMAL)
        return decimal_read(&column->field->type, column_bytes(column, slot));
    if (kind != TYPE_STRING && kind != TYPE_BINARY && kind != TYPE_FIXED_BINARY)
        return (Value){VALUE_INTEGER, .integer = (int64_t)column_integer(column, slot)};
    // SQLite takes a null pointer for NULL, whatever the length.
    Bytes bytes = column_bytes(column, slot);
    return (Value){kind == TYPE_STRING ? VALUE_TEXT : VALUE_BLOB,
                   .bytes = bytes.size ? bytes : bytes_of_text("")};
}
