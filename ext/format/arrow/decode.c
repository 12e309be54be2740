// Checks each stored array against its field, and copies it into a column.
#include "format/arrow/decode.h"

#include "format/arrow/arrow.h"
#include "util/text.h"

// The order of an array's buffers.
enum {
    VALIDITY_BUFFER = 0,
    VALUES_BUFFER = 1,
    OFFSETS_BUFFER = 1,
    BYTES_BUFFER = 2,
};

static bool decode_column(Decoder *decoder, const StoredField *stored, size_t length,
                          Column *column, Error *error);

static bool fail_in_column(const Field *field, bool top_level, Error *error) {
    return fail_within(error, "%s \"%s\"", top_level ? "column" : "field", field->name);
}

// The first `count` items of one of the field's buffers.
static bool load(Decoder *decoder, const StoredField *stored, size_t which, size_t count,
                 size_t item_size, Bytes *bytes, Error *error) {
    PackedBuffer packed;
    size_t size;
    if (!stored_batch_buffer(decoder->source, stored->first_buffer + which, &packed, error))
        return false;
    if (!checked_multiply(count, item_size, &size) || size > packed.plain_size)
        return fail(error, "a buffer of %zu bytes is too short for its array", packed.plain_size);
    if (!decompressor_unpack(&decoder->decompressor, &packed, bytes, error))
        return false;
    bytes->size = size;
    return true;
}

static bool load_bitmap(Decoder *decoder, const StoredField *stored, size_t which, size_t length,
                        Buffer *bitmap, Error *error) {
    Bytes bytes;
    if (!load(decoder, stored, which, bitmap_size(length), 1, &bytes, error))
        return false;
    buffer_append(bitmap, bytes.data, bytes.size);
    if (!buffer_check(bitmap, error))
        return false;
    if (length % 8)
        bitmap->data[length / 8] &= (uint8_t)((1U << (length % 8)) - 1);
    return true;
}

static size_t count_set_bits(Bytes bitmap) {
    size_t count = 0, at = 0;
    for (; at + sizeof(uint64_t) <= bitmap.size; at += sizeof(uint64_t))
        count += (size_t)__builtin_popcountll(load_u64(bitmap.data + at));
    for (; at < bitmap.size; at++)
        count += (size_t)__builtin_popcount(bitmap.data[at]);
    return count;
}

// Where the count is 0, Arrow's readers ignore the bitmap, and so do we.
static bool decode_validity(Decoder *decoder, const StoredField *stored, ArrowNode node,
                            Column *column, Error *error) {
    if (!node.null_count)
        return true;
    if (!load_bitmap(decoder, stored, VALIDITY_BUFFER, node.length, &column->validity, error))
        return false;
    size_t nulls = node.length - count_set_bits(buffer_bytes(&column->validity));
    if (nulls != node.null_count)
        return fail(error, "it has %zu nulls but claims %zu", nulls, (size_t)node.null_count);
    column->null_count = nulls;
    decoder->suspect_nulls |= !column->field->nullable;
    return true;
}

// Of an array that is not empty. It returns them, or NULL.
static uint64_t *decode_offsets(Decoder *decoder, const StoredField *stored, size_t length,
                                Column *column, Error *error) {
    bool large = column->field->type.large;
    Bytes bytes;
    if (!load(decoder, stored, OFFSETS_BUFFER, length + 1, large ? 8 : 4, &bytes, error))
        return NULL;
    uint64_t *offsets = buffer_extend(&column->offsets, (length + 1) * sizeof *offsets);
    if (!offsets) {
        fail_no_memory(error);
        return NULL;
    }
    bool descends = false;
    int64_t previous = 0;
    for (size_t i = 0; i <= length; i++) {
        int64_t offset =
            large ? (int64_t)load_u64(bytes.data + 8 * i) : (int32_t)load_u32(bytes.data + 4 * i);
        descends |= offset < previous;
        offsets[i] = (uint64_t)offset;
        previous = offset;
    }
    if (descends)
        fail(error, "its offsets are negative or out of order");
    return descends ? NULL : offsets;
}

// The whole is valid, and no value starts inside a character.
static bool holds_utf8(const uint64_t *offsets, size_t length, Bytes text) {
    for (size_t i = 1; i < length && offsets[i] < text.size; i++)
        if ((text.data[offsets[i]] & 0xC0) == 0x80)
            return false;
    return text_is_utf8(text);
}

// Bytes before the first offset and after the last belong to no slot, and Lance counts none.
static bool decode_bytes(Decoder *decoder, const StoredField *stored, size_t length, Column *column,
                         Error *error) {
    if (!length)
        return true;
    uint64_t *offsets = decode_offsets(decoder, stored, length, column, error);
    if (!offsets)
        return false;
    uint64_t first = offsets[0];
    Bytes bytes;
    if (!load(decoder, stored, BYTES_BUFFER, offsets[length], 1, &bytes, error))
        return false;
    if (first) {
        bytes = (Bytes){bytes.data + first, bytes.size - first};
        for (size_t i = 0; i <= length; i++)
            offsets[i] -= first;
    }
    if (column->field->type.kind == TYPE_STRING && !holds_utf8(offsets, length, bytes))
        return fail(error, "a string is not valid UTF-8");
    buffer_append(&column->values, bytes.data, bytes.size);
    return buffer_check(&column->values, error);
}

static bool decode_fixed(Decoder *decoder, const StoredField *stored, size_t length, Column *column,
                         Error *error) {
    Bytes bytes;
    if (!load(decoder, stored, VALUES_BUFFER, length, column->field->type.width, &bytes, error))
        return false;
    buffer_append(&column->values, bytes.data, bytes.size);
    return buffer_check(&column->values, error);
}

// A list has one item field, so that is the match whatever its name and id.
static bool decode_list(Decoder *decoder, const StoredField *stored, size_t length, Column *column,
                        Error *error) {
    if (stored->child_count != 1)
        return fail(error, "a list is stored with %zu item fields", stored->child_count);
    size_t items = stored_batch_node(decoder->source, stored->children->node).length;
    if (column->field->type.kind == TYPE_FIXED_LIST) {
        if (!checked_multiply(length, column->field->type.dimension, &items))
            return fail(error, "it has too many items");
    } else if (length) {
        const uint64_t *offsets = decode_offsets(decoder, stored, length, column, error);
        if (!offsets)
            return false;
        if (offsets[length] > items)
            return fail(error, "its offsets reach past its %zu items", items);
    }
    return decode_column(decoder, stored->children, items, column->children, error) ||
           fail_in_column(column->children->field, false, error);
}

static size_t bits_in_null_slot(const Field *field) {
    const Type *type = &field->type;
    if (type_has_offsets(type))
        return 1 + 64;
    size_t bits = (type->kind == TYPE_BOOL ? 2U : 1U) + 8 * (size_t)type->width;
    for (size_t i = 0; i < field->child_count; i++)
        bits += bits_in_null_slot(&field->children[i]) * size_max(type->dimension, 1);
    return bits;
}

static bool charge_fill(Decoder *decoder, const Field *field, size_t length, Error *error) {
    size_t bits;
    if (!checked_multiply(length, bits_in_null_slot(field), &bits) ||
        bitmap_size(bits) > LIMIT_ARROW_FILLED_BYTES - decoder->filled_bytes)
        return fail_over_limit(
            error, "the nulls for fields that were not stored pass the limit of %zu bytes",
            LIMIT_ARROW_FILLED_BYTES);
    decoder->filled_bytes += bitmap_size(bits);
    return true;
}

static bool fill_with_nulls(Decoder *decoder, size_t length, Column *column, Error *error) {
    decoder->suspect_nulls |= !column->field->nullable;
    return charge_fill(decoder, column->field, length, error) &&
           column_append_nulls(column, length, error);
}

static bool fill_missing(Decoder *decoder, size_t length, bool top_level, Column *column,
                         Error *error) {
    const Field *field = column->field;
    if (field->is_marker) {
        buffer_append_zeros(&column->values, bitmap_size(length));
        column->length = length;
        return buffer_check(&column->values, error);
    }
    if (top_level && !field->nullable)
        return fail(error, "it is missing, and is not nullable");
    return fill_with_nulls(decoder, length, column, error);
}

// Looks only at the slots from `start` to `end`, and at what lies under the valid ones.
static bool check_nulls(const Column *column, size_t start, size_t end, Error *error) {
    const Field *field = column->field;
    while (start < end) {
        size_t stop = column->null_count ? start : end;
        while (stop < end && !column_is_null(column, stop))
            stop++;
        if (stop < end && !field->nullable)
            return fail(error, "it holds a null, and is not nullable");
        size_t scale = size_max(field->type.dimension, 1);
        bool list = field->type.kind == TYPE_LIST;
        size_t from = list ? column_offset(column, start) : start * scale;
        size_t to = list ? column_offset(column, stop) : stop * scale;
        for (size_t i = 0; from < to && i < field->child_count; i++)
            if (!check_nulls(&column->children[i], from, to, error))
                return fail_in_column(&field->children[i], false, error);
        start = stop + 1;
    }
    return true;
}

static bool decode_member(Decoder *decoder, const FieldMatcher *matcher, size_t position,
                          size_t length, Column *column, Error *error) {
    const Field *field = column->field;
    const StoredField *stored = NULL;
    bool passed =
        decoder->passes_over && !field->is_marker && field->id >= decoder->first_passed_id;
    if (matcher->top_level)
        decoder->suspect_nulls = false;
    return (passed || field_matcher_find(matcher, field, position, &stored, error)) &&
           (stored ? decode_column(decoder, stored, length, column, error)
                   : fill_missing(decoder, length, matcher->top_level, column, error)) &&
           (!matcher->top_level || !decoder->suspect_nulls ||
            check_nulls(column, 0, length, error));
}

// Frees the matcher.
static bool decode_members(Decoder *decoder, FieldMatcher *matcher, size_t length, Column *columns,
                           size_t count, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = decode_member(decoder, matcher, i, length, &columns[i], error) ||
             fail_in_column(columns[i].field, matcher->top_level, error);
    field_matcher_free(matcher);
    return ok;
}

static bool decode_struct(Decoder *decoder, const StoredField *stored, size_t length,
                          Column *column, Error *error) {
    const Field *field = column->field;
    FieldMatcher matcher;
    return field_matcher_init(&matcher, stored->children, stored->child_count, field->children,
                              field->child_count, false, error) &&
           decode_members(decoder, &matcher, length, column->children, field->child_count, error);
}

static bool decode_content(Decoder *decoder, const StoredField *stored, size_t length,
                           Column *column, Error *error) {
    switch (column->field->type.kind) {
    case TYPE_BOOL:
        return load_bitmap(decoder, stored, VALUES_BUFFER, length, &column->values, error);
    case TYPE_STRING:
    case TYPE_BINARY:
        return decode_bytes(decoder, stored, length, column, error);
    case TYPE_LIST:
    case TYPE_FIXED_LIST:
        return decode_list(decoder, stored, length, column, error);
    case TYPE_STRUCT:
        return decode_struct(decoder, stored, length, column, error);
    default:
        return decode_fixed(decoder, stored, length, column, error);
    }
}

static bool is_undecodable(const Field *field) {
    return field->type.kind == TYPE_UNSUPPORTED || field->storage == STORAGE_BLOB;
}

const Field *arrow_find_undecodable(const Field *field) {
    size_t child_count = field->child_count;
    const Field *found = is_undecodable(field) ? field : NULL;
    for (size_t i = 0; !found && i < child_count; i++)
        found = arrow_find_undecodable(&field->children[i]);
    return found;
}

static bool check_type(const StoredField *stored, const Field *field, Error *error) {
    if (is_undecodable(field))
        return fail(error, "its type %s is unsupported", field->logical_type);
    if (arrow_type_equals(&stored->type, &field->type) &&
        stored->type.map == (field->storage == STORAGE_MAP) &&
        stored->type.dictionary == (field->storage == STORAGE_DICTIONARY))
        return true;
    char name[96];
    arrow_type_describe(&stored->type, name, sizeof name);
    return fail(error, "it is stored as %s, but its type is %s", name, field->logical_type);
}

static bool decode_column(Decoder *decoder, const StoredField *stored, size_t length,
                          Column *column, Error *error) {
    if (column->field->storage == STORAGE_JSON)
        return decode_json(decoder, decode_column, stored, length, column, error);
    if (!check_type(stored, column->field, error))
        return false;
    if (stored->type.dictionary)
        return decode_dictionary(decoder, decode_column, stored, length, column, error);
    ArrowNode node = stored_batch_node(decoder->source, stored->node);
    if (node.length != length)
        return fail(error, "it has %zu values instead of %zu", (size_t)node.length, length);
    if (column->field->type.kind == TYPE_NULL)
        return fill_with_nulls(decoder, length, column, error);
    if (!decode_validity(decoder, stored, node, column, error) ||
        !decode_content(decoder, stored, length, column, error))
        return false;
    column->length = length;
    return true;
}

bool decoder_decode(Decoder *decoder, StoredSchema *schema, const StoredBatch *source, Batch *batch,
                    Error *error) {
    const Schema *wanted = batch->schema;
    FieldMatcher matcher;
    decoder->source = source;
    if (!stored_batch_locate(source, schema, error) ||
        !field_matcher_init(&matcher, schema->fields, schema->field_count, wanted->fields,
                            wanted->field_count, true, error) ||
        !decode_members(decoder, &matcher, source->row_count, batch->columns, wanted->field_count,
                        error))
        return false;
    batch->row_count = source->row_count;
    return true;
}

void decoder_free(Decoder *decoder) {
    decompressor_free(&decoder->decompressor);
    VECTOR_FREE(&decoder->dictionaries);
}
