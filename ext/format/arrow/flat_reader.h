// Reads FlatBuffers. Damage is sticky: whatever lies out of bounds reads as absent, so a parser
// reads straight down and calls flat_check before it acts on the result.
#pragma once

#include "util/bytes.h"
#include "util/error.h"

typedef struct {
    Bytes bytes;
    // Offsets only point forward, but many may point at one object. Each vector and string that is
    // reached is paid for from here, which keeps any walk linear in the size of the input.
    size_t allowance;
    bool damaged;
} FlatReader;

typedef struct {
    FlatReader *reader;
    size_t at;   // 0 when the table is absent, and then so are all its slots
    Bytes slots; // the 16-bit offsets of its vtable
} FlatTable;

typedef struct {
    FlatReader *reader;
    const uint8_t *items;
    size_t count;
} FlatVector;

FlatTable flat_open(FlatReader *reader, Bytes bytes);
MUST_USE bool flat_check(const FlatReader *reader, Error *error);

// A signed scalar of `width` bytes.
int64_t flat_integer(FlatTable table, size_t slot, size_t width, int64_t fallback);
FlatTable flat_table(FlatTable table, size_t slot);
Bytes flat_string(FlatTable table, size_t slot);
FlatVector flat_vector(FlatTable table, size_t slot, size_t item_size);
FlatVector flat_tables(FlatTable table, size_t slot);
FlatTable flat_table_at(FlatVector tables, size_t index);
