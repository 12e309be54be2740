// Unpacks the value buffers of a chunk or a dictionary, and hands their slots to a column.
#include "format/lance_file/read/values/values.h"

#include "format/lance_file/read/values/numbers.h"

enum {
    CONSTANT_STEP = 1024
};

void values_free(Values *values) {
    buffer_free(&values->data);
    buffer_free(&values->bitmaps);
    VECTOR_FREE(&values->offsets);
    VECTOR_FREE(&values->indices);
}

size_t values_memory(const Values *values) {
    return values->data.capacity + values->bitmaps.capacity +
           values->offsets.capacity * sizeof(uint64_t) +
           values->indices.capacity * sizeof(uint32_t);
}

size_t values_buffer_count(const Encoding *encoding) {
    size_t count = encoding->form == FORM_RUNS ? 2 : 1;
    for (size_t i = 0; i < encoding->vector_depth; i++)
        count += encoding->bitmap_items[i] != 0;
    return count;
}

static bool refuse_offsets(Error *error) {
    return fail_damaged(error, "the offsets of values do not ascend inside their buffer");
}

// `table` starts with `count + 1` offsets into `data`.
static bool read_variable(Bytes table, Bytes data, size_t count, Values *values, Error *error) {
    size_t width = values->encoding->bits / 8;
    if (count >= table.size / width)
        return refuse_offsets(error);
    values->offsets.count = 0;
    if (!VECTOR_RESERVE(&values->offsets, count + 1) || !values->offsets.items)
        return fail_no_memory(error);
    uint64_t *offsets = values->offsets.items;
    uint64_t start = load_unsigned(table.data, width), previous = start;
    bool descends = false;
    for (size_t i = 0; i <= count; i++) {
        uint64_t offset = width == 4 ? load_u32(table.data + 4 * i) : load_u64(table.data + 8 * i);
        descends |= offset < previous;
        offsets[i] = offset - start;
        previous = offset;
    }
    if (descends || previous > data.size)
        return refuse_offsets(error);
    values->kind = VALUES_VARIABLE;
    if (!piece_allocate(&values->data, previous - start, 1, error))
        return false;
    if (previous > start)
        memcpy(values->data.data, data.data + start, previous - start);
    return true;
}

static bool read_fixed(Numbers *numbers, Values *values, Error *error) {
    if (!numbers_decode(numbers, 0, numbers->count, &values->data, error))
        return false;
    values->kind = VALUES_FIXED;
    values->fixed.data = values->data.data;
    return true;
}

// Moves `*buffers` past the bitmaps of the vectors' items.
static bool read_bitmaps(Bytes **buffers, size_t count, Values *values, Error *error) {
    const Encoding *encoding = values->encoding;
    size_t starts[LIMIT_VECTOR_DEPTH] = {0};
    buffer_truncate(&values->bitmaps, 0);
    for (size_t i = 0; i < encoding->vector_depth; i++) {
        starts[i] = values->bitmaps.size;
        if (!encoding->bitmap_items[i])
            continue;
        Bytes bitmap = *(*buffers)++;
        if (bitmap.size < bitmap_size(count * encoding->bitmap_items[i]))
            return fail_damaged(error, "a bitmap is too short for the items of its vectors");
        buffer_append(&values->bitmaps, bitmap.data, bitmap.size);
    }
    for (size_t i = 0; i < encoding->vector_depth && values->bitmaps.size; i++)
        if (encoding->bitmap_items[i])
            values->fixed.item_validity[i] = values->bitmaps.data + starts[i];
    return buffer_check(&values->bitmaps, error);
}

static bool begin(Decoding *decoding, const Encoding *encoding, Bytes *first_buffer, Values *values,
                  Error *error) {
    values->kind = VALUES_NONE;
    values->encoding = encoding;
    values->fixed = (FixedValues){0};
    if (!encoding->scheme)
        return true;
    if (!decoding_decompress(decoding, encoding->scheme, *first_buffer, &decoding->plain, error))
        return false;
    *first_buffer = buffer_bytes(&decoding->plain);
    return true;
}

bool values_read_chunk(Decoding *decoding, const Encoding *encoding, Bytes *buffers, size_t count,
                       Values *values, Error *error) {
    if (!begin(decoding, encoding, buffers, values, error) ||
        !read_bitmaps(&buffers, count, values, error))
        return false;
    if (encoding->form == FORM_VARIABLE)
        return read_variable(buffers[0], buffers[0], count, values, error);
    Numbers numbers = {encoding, count * encoding->items, buffers[0]};
    if (encoding->form == FORM_RUNS)
        numbers.run_lengths = buffers[1];
    return read_fixed(&numbers, values, error);
}

bool values_index(Values *values, size_t count, const Column *dictionary, Error *error) {
    size_t width = values->encoding->bits / 8;
    values->indices.count = 0;
    if (!VECTOR_RESERVE(&values->indices, count + 1) || !values->indices.items)
        return fail_no_memory(error);
    if (width == sizeof(uint32_t))
        memcpy(values->indices.items, values->data.data, count * width);
    for (size_t i = 0; width != sizeof(uint32_t) && i < count; i++) {
        uint64_t index = load_unsigned(values->data.data + i * width, width);
        values->indices.items[i] = (uint32_t)size_min(index, UINT32_MAX);
    }
    values->kind = VALUES_INDEXED;
    values->dictionary = dictionary;
    return true;
}

// The block begins with the width of its offsets and the position of its data. In an early form
// that width is one byte, and the count follows it.
static bool read_variable_block(Bytes block, size_t count, Values *values, Error *error) {
    size_t width = values->encoding->bits / 8;
    bool early = block.size >= 4 && load_u32(block.data) > UINT8_MAX;
    size_t header = 2 * width + early;
    if (block.size < header || block.data[0] != 8 * width)
        return fail_damaged(error, "a dictionary does not have the offsets that its page declares");
    uint64_t start = load_unsigned(block.data + header - width, width);
    Bytes table, data;
    if (!bytes_slice(block, header, start - header, &table) ||
        !bytes_slice(block, start, block.size - start, &data))
        return refuse_offsets(error);
    return read_variable(table, data, count, values, error);
}

bool values_read_dictionary(Decoding *decoding, const Encoding *encoding, Bytes block,
                            uint64_t count, Column *out, Error *error) {
    if (count > LIMIT_PIECE_BYTES / sizeof(uint64_t))
        return fail_over_limit(error, "a dictionary of %zu items is over the limit of %zu GiB",
                               (size_t)count, LIMIT_PIECE_BYTES / GIB);
    if (!count)
        return true;
    Values values = {0};
    Numbers numbers;
    size_t spent = decoding->spent, done;
    bool ok = begin(decoding, encoding, &block, &values, error) &&
              (encoding->form == FORM_VARIABLE
                   ? read_variable_block(block, count, &values, error)
                   : numbers_open_block(encoding, block, count, &numbers, error) &&
                         read_fixed(&numbers, &values, error)) &&
              values_append(decoding, &values, 0, count, NULL, SIZE_MAX, out, &done, error);
    decoding->spent = spent;
    values_free(&values);
    return ok;
}

// A null slot is pointed at the first item, which it then hides.
static bool check_indices(uint32_t *indices, size_t count, const uint16_t *definition,
                          size_t dictionary_size, Error *error) {
    uint32_t size = (uint32_t)dictionary_size;
    bool outside = false;
    for (size_t i = 0; definition && i < count; i++)
        indices[i] = definition[i] ? 0 : indices[i];
    for (size_t i = 0; i < count; i++)
        outside |= indices[i] >= size;
    return !outside || fail_damaged(error, "an index lies outside its dictionary");
}

static bool append_only_nulls(Decoding *decoding, size_t count, const uint16_t *definition,
                              Column *out, Error *error) {
    for (size_t i = 0; out->field->type.kind != TYPE_NULL && i < count; i++)
        if (!definition || !definition[i])
            return fail_damaged(error, "a page without values has a slot that is not null");
    return append_nulls(decoding, count, out, error);
}

static bool append_each(Decoding *decoding, const Values *values, size_t first, size_t count,
                        const uint16_t *definition, size_t room, Column *out, size_t *done,
                        Error *error) {
    const uint64_t *offsets = values->offsets.items + first;
    size_t spent = decoding->spent, i = 0;
    do {
        Bytes stored = {values->data.data + offsets[i], offsets[i + 1] - offsets[i]};
        if (definition && definition[i]
                ? !append_nulls(decoding, 1, out, error)
                : !append_zipped(decoding, values->encoding, stored, out, error))
            return false;
    } while (++i < count && decoding_room(decoding, spent, room));
    *done = i;
    return true;
}

static bool append_slots(Decoding *decoding, Values *values, size_t first, size_t count,
                         const uint16_t *definition, size_t room, Column *out, size_t *done,
                         Error *error) {
    static const uint32_t zeros[CONSTANT_STEP];
    *done = count;
    if (values->kind == VALUES_NONE ||
        (values->kind == VALUES_INDEXED && !values->dictionary->length))
        return append_only_nulls(decoding, count, definition, out, error);
    switch (values->kind) {
    case VALUES_CONSTANT:
        return append_indexed(decoding, values->dictionary, zeros, size_min(count, CONSTANT_STEP),
                              room, out, done, error);
    case VALUES_INDEXED:
        return check_indices(values->indices.items + first, count, definition,
                             values->dictionary->length, error) &&
               append_indexed(decoding, values->dictionary, values->indices.items + first, count,
                              room, out, done, error);
    case VALUES_FIXED:
        return append_fixed(decoding, &values->fixed, first, count, out, error);
    case VALUES_VARIABLE:
        return append_variable(decoding,
                               (VariableValues){values->data.data, values->offsets.items + first,
                                                values->encoding->symbols},
                               count, room, out, done, error);
    default:
        return append_each(decoding, values, first, count, definition, room, out, done, error);
    }
}

// A bit for each of four levels, set where the level is 0. No level has its highest bit set.
static inline unsigned zero_levels(const uint16_t *levels) {
    const uint64_t high_bits = 0x8000800080008000U;
    uint64_t zero = (high_bits - load_u64(levels)) & high_bits;
    return (unsigned)((zero >> 15) * 0x1000200040008000U >> 60);
}

static bool mask_nulls(Decoding *decoding, const uint16_t *definition, size_t count, Column *out,
                       Error *error) {
    if (!piece_allocate(&decoding->bitmap, count / 8 + 1, 1, error))
        return false;
    uint8_t *validity = decoding->bitmap.data;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        validity[i / 8] =
            (uint8_t)(zero_levels(definition + i) | zero_levels(definition + i + 4) << 4);
    for (validity[i / 8] = 0; i < count; i++)
        validity[i / 8] |= (uint8_t)(!definition[i] << i % 8);
    return column_mask(out, out->length - count, count, validity, 0, error);
}

bool values_append(Decoding *decoding, Values *values, size_t first, size_t count,
                   const uint16_t *definition, size_t room, Column *out, size_t *done,
                   Error *error) {
    return append_slots(decoding, values, first, count, definition, room, out, done, error) &&
           (!definition || mask_nulls(decoding, definition, *done, out, error));
}
