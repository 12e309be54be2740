// Column types, and Lance's strings for them.
#pragma once

#include "util/bytes.h"
#include "util/limits.h"

typedef enum {
    TYPE_UNSUPPORTED, // whatever we cannot hold
    TYPE_NULL,
    TYPE_BOOL,
    TYPE_INT,
    TYPE_UINT,
    TYPE_FLOAT,
    TYPE_DECIMAL,
    TYPE_DATE, // days when 4 bytes wide, milliseconds when 8
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_DURATION,
    TYPE_FIXED_BINARY,
    TYPE_STRING,
    TYPE_BINARY,
    TYPE_FIXED_LIST, // of a type with a width, unless its field is read-only
    TYPE_LIST,
    TYPE_STRUCT,
} TypeKind;

typedef enum {
    UNIT_SECOND,
    UNIT_MILLISECOND,
    UNIT_MICROSECOND,
    UNIT_NANOSECOND,
} TimeUnit;

typedef struct {
    TypeKind kind;
    uint32_t width;     // bytes in a value, from INT to FIXED_BINARY; otherwise 0
    bool large;         // STRING, BINARY, LIST: offsets are 64 bits wide in files
    uint32_t dimension; // FIXED_LIST
    TimeUnit unit;      // TIME, TIMESTAMP, DURATION
    const char *zone;   // TIMESTAMP: NULL without one
    int32_t precision;  // DECIMAL
    int32_t scale;
} Type;

static inline bool type_has_offsets(const Type *type) {
    return type->kind == TYPE_STRING || type->kind == TYPE_BINARY || type->kind == TYPE_LIST;
}

static inline bool type_is_number(const Type *type) {
    return type->kind == TYPE_INT || type->kind == TYPE_UINT || type->kind == TYPE_FLOAT;
}

// Anything but a plain type is TYPE_UNSUPPORTED here; see storage.c. `item` is set for a
// FIXED_LIST, and `zone` points into `logical_type`.
void type_parse(const char *logical_type, Type *type, Type *item);

// Whether it is TYPE_UNSUPPORTED only because one value passes LIMIT_FIXED_ROW_BYTES.
bool type_is_too_wide(const char *logical_type);

// Lance's string for the item of a FIXED_LIST. It is never freed.
const char *type_item_name(const char *logical_type);
