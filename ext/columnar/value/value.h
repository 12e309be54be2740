// Between SQL values and columns. docs/reference.md gives the rules.
#pragma once

#include "columnar/column.h"

typedef enum {
    VALUE_NULL,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT,
    VALUE_BLOB,
} ValueKind;

typedef struct {
    ValueKind kind;
    union {
        int64_t integer;
        double real;
        Bytes bytes; // borrowed; TEXT need not end in a NUL
    };
} Value;

// Appends one slot. A value that does not fit is an error that names the column, its type and the
// value, and leaves the column as it was. Whether the top level may be null is the caller's to
// say, since the WAL makes every column but the key nullable.
MUST_USE bool value_append(Column *column, const Value *value, bool nullable, Error *error);

// The result borrows from the column or from `scratch`, which is overwritten.
MUST_USE bool value_read(const Column *column, size_t slot, Buffer *scratch, Value *value,
                         Error *error);

// True for a fixed-size list of numbers.
bool value_is_packed_vector(const Field *field);
// Such a list as a BLOB of little-endian items. One with a null item, which no BLOB can show, is
// read as by value_read.
MUST_USE bool value_read_packed(const Column *column, size_t slot, Buffer *scratch, Value *value,
                                Error *error);

// How a column of this field is declared: INTEGER, REAL, NUMERIC, TEXT or BLOB, and after TEXT the
// COLLATE clause of one of the collations in collation.h, where bytes would give the wrong order.
const char *value_declared_type(const Field *field);
