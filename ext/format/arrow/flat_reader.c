// Reads FlatBuffers, checking every offset.
#include "format/arrow/flat_reader.h"

enum {
    OFFSET_SIZE = 4,
    VTABLE_HEADER_SIZE = 4,
    // Some builders store equal strings once, so an honest walk can cover more than the input.
    SHARING_FACTOR = 8,
};

static bool holds(FlatReader *reader, size_t at, size_t size) {
    bool inside = at <= reader->bytes.size && size <= reader->bytes.size - at;
    reader->damaged |= !inside;
    return inside;
}

// Where the offset stored at `at` leads, or 0. Tables and vectors both start with four bytes.
static size_t follow(FlatReader *reader, size_t at) {
    if (!holds(reader, at, OFFSET_SIZE))
        return 0;
    size_t offset = load_u32(reader->bytes.data + at);
    reader->damaged |= offset < OFFSET_SIZE;
    return !reader->damaged && holds(reader, at + offset, OFFSET_SIZE) ? at + offset : 0;
}

static FlatTable table_from(FlatReader *reader, size_t at) {
    FlatTable absent = {reader};
    if (!at)
        return absent;
    size_t vtable = (size_t)((int64_t)at - (int32_t)load_u32(reader->bytes.data + at));
    if (!holds(reader, vtable, VTABLE_HEADER_SIZE))
        return absent;
    const uint8_t *start = reader->bytes.data + vtable;
    size_t size = load_u16(start);
    reader->damaged |= size < VTABLE_HEADER_SIZE;
    if (reader->damaged || !holds(reader, vtable, size))
        return absent;
    return (FlatTable){reader, at, {start + VTABLE_HEADER_SIZE, size - VTABLE_HEADER_SIZE}};
}

static size_t slot_position(FlatTable table, size_t slot) {
    size_t offset = slot < table.slots.size / 2 ? load_u16(table.slots.data + 2 * slot) : 0;
    return offset ? table.at + offset : 0;
}

static size_t slot_target(FlatTable table, size_t slot) {
    size_t at = slot_position(table, slot);
    return at ? follow(table.reader, at) : 0;
}

FlatTable flat_open(FlatReader *reader, Bytes bytes) {
    *reader = (FlatReader){bytes, bytes.size * SHARING_FACTOR};
    return table_from(reader, follow(reader, 0));
}

bool flat_check(const FlatReader *reader, Error *error) {
    return !reader->damaged || fail(error, "the Arrow metadata is damaged");
}

int64_t flat_integer(FlatTable table, size_t slot, size_t width, int64_t fallback) {
    size_t at = slot_position(table, slot);
    if (!at || !holds(table.reader, at, width))
        return fallback;
    uint64_t value = 0, sign = (uint64_t)1 << (8 * width - 1);
    memcpy(&value, table.reader->bytes.data + at, width);
    return (int64_t)((value ^ sign) - sign);
}

FlatTable flat_table(FlatTable table, size_t slot) {
    return table_from(table.reader, slot_target(table, slot));
}

FlatVector flat_vector(FlatTable table, size_t slot, size_t item_size) {
    FlatReader *reader = table.reader;
    size_t at = slot_target(table, slot);
    if (!at)
        return (FlatVector){reader};
    size_t count = load_u32(reader->bytes.data + at), size = count * item_size;
    reader->damaged |= size > reader->allowance;
    if (reader->damaged || !holds(reader, at + OFFSET_SIZE, size))
        return (FlatVector){reader};
    reader->allowance -= size;
    return (FlatVector){reader, reader->bytes.data + at + OFFSET_SIZE, count};
}

Bytes flat_string(FlatTable table, size_t slot) {
    FlatVector vector = flat_vector(table, slot, 1);
    return (Bytes){vector.items, vector.count};
}

FlatVector flat_tables(FlatTable table, size_t slot) {
    return flat_vector(table, slot, OFFSET_SIZE);
}

FlatTable flat_table_at(FlatVector tables, size_t index) {
    FlatReader *reader = tables.reader;
    size_t first = (size_t)(tables.items - reader->bytes.data);
    return table_from(reader, follow(reader, first + index * OFFSET_SIZE));
}
