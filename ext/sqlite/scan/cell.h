// One value of a read-only table. Every setter is true, so that `return cell_text(...)` ends a
// `column` callback; the cursor notices when one ran out of memory.
#pragma once

#include "util/buffer.h"
#include "util/calendar.h"
#include "util/json_writer.h"

#include <inttypes.h>

typedef enum {
    CELL_NULL,
    CELL_INTEGER,
    CELL_TEXT, // reaches SQL as a BLOB if it is not UTF-8
} CellKind;

typedef struct {
    CellKind kind;
    int64_t integer;
    Buffer text;
} Cell;

static inline bool cell_null(Cell *cell) {
    cell->kind = CELL_NULL;
    return true;
}

// Also for booleans and bit patterns.
static inline bool cell_integer(Cell *cell, int64_t value) {
    cell->kind = CELL_INTEGER;
    cell->integer = value;
    return true;
}

// These copy. A NULL pointer gives NULL.
bool cell_text(Cell *cell, const char *text);
bool cell_bytes(Cell *cell, Bytes text);
bool cell_printf(Cell *cell, const char *format, ...) PRINTF_LIKE(2);

// Decimal text above 2^63-1.
static inline bool cell_unsigned(Cell *cell, uint64_t value) {
    return value <= INT64_MAX ? cell_integer(cell, (int64_t)value)
                              : cell_printf(cell, "%" PRIu64, value);
}

// The same, or NULL when storage does not record the value.
static inline bool cell_optional(Cell *cell, bool present, uint64_t value) {
    return present ? cell_unsigned(cell, value) : cell_null(cell);
}

// NULL outside the years 0 to 9999.
bool cell_instant(Cell *cell, Instant instant);

// The cell holds what the caller goes on to write.
JsonWriter cell_begin_json(Cell *cell);
