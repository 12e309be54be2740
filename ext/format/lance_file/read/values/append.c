// Copies, expands or looks up stored values on their way into a column.
#include "format/lance_file/read/values/append.h"

enum {
    SHORT_VALUE = 16, // copied with one wide move, whatever its length
    USUAL_FSST_RATIO = 4
};

bool append_nulls(Decoding *decoding, size_t count, Column *out, Error *error) {
    return decoding_spend(decoding, count, field_slot_bytes(out->field), error) &&
           column_append_nulls(out, count, error);
}

static bool copy_fixed(const FixedValues *values, size_t layer, size_t first, size_t count,
                       Column *out, Error *error);

static bool copy_members(const uint8_t *data, size_t count, Column *out, Error *error) {
    size_t row_size = field_plain_bits(out->field) / 8;
    for (size_t i = 0; i < out->field->child_count; i++) {
        for (size_t row = 0; row < count; row++)
            if (!copy_fixed(&(FixedValues){data + row * row_size}, 0, 0, 1, &out->children[i],
                            error))
                return false;
        data += field_plain_bits(&out->field->children[i]) / 8;
    }
    return column_add_slots(out, count, NULL, 0, error);
}

static bool copy_bools(const FixedValues *values, size_t first, size_t count, Column *out,
                       Error *error) {
    if (!values->byte_for_bool)
        return column_extend_bits(out, values->data, first, count, error) &&
               column_add_slots(out, count, NULL, 0, error);
    for (size_t i = 0; i < count; i++)
        if (!column_append_bool(out, values->data[first + i] != 0, error))
            return false;
    return true;
}

static bool copy_fixed(const FixedValues *values, size_t layer, size_t first, size_t count,
                       Column *out, Error *error) {
    const Type *type = &out->field->type;
    if (type->kind == TYPE_FIXED_LIST) {
        Column *items = out->children;
        size_t slot = items->length, start = first * type->dimension,
               length = count * type->dimension;
        const uint8_t *validity = layer < LIMIT_VECTOR_DEPTH ? values->item_validity[layer] : NULL;
        return copy_fixed(values, layer + 1, start, length, items, error) &&
               (!validity || column_mask(items, slot, length, validity, start, error)) &&
               column_add_slots(out, count, NULL, 0, error);
    }
    if (!values->data)
        return column_append_nulls(out, count, error);
    if (type->kind == TYPE_BOOL)
        return copy_bools(values, first, count, out, error);
    if (type->kind == TYPE_STRUCT)
        return copy_members(values->data + first * (field_plain_bits(out->field) / 8), count, out,
                            error);
    return column_append_fixed(out, values->data + first * type->width, count, error);
}

bool append_fixed(Decoding *decoding, const FixedValues *values, size_t first, size_t count,
                  Column *out, Error *error) {
    return decoding_spend(decoding, count, field_slot_bytes(out->field), error) &&
           copy_fixed(values, 0, first, count, out, error);
}

size_t count_fitting(const uint64_t *offsets, size_t count, size_t room) {
    if (offsets[count] - offsets[0] <= room)
        return count;
    size_t fitting = 1;
    while (fitting < count && offsets[fitting + 1] - offsets[0] <= room)
        fitting++;
    return fitting;
}

static bool copy_variable(Decoding *decoding, VariableValues values, size_t count, Column *out,
                          Error *error) {
    size_t size = values.offsets[count] - values.offsets[0];
    if (!decoding_spend(decoding, size, 1, error))
        return false;
    uint64_t shift = out->values.size - values.offsets[0],
             *ends = column_extend_offsets(out, count);
    if (!ends)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        ends[i] = values.offsets[i + 1] + shift;
    if (size)
        buffer_append(&out->values, values.data + values.offsets[0], size);
    return buffer_check(&out->values, error);
}

bool append_variable(Decoding *decoding, VariableValues values, size_t count, size_t room,
                     Column *out, size_t *done, Error *error) {
    *done = count_fitting(values.offsets, count, values.symbols ? room / USUAL_FSST_RATIO : room);
    return decoding_spend(decoding, *done, sizeof(uint64_t), error) &&
           (values.symbols ? symbols_expand(decoding, values.symbols, values.data, values.offsets,
                                            *done, out, error)
                           : copy_variable(decoding, values, *done, out, error)) &&
           column_add_slots(out, *done, NULL, 0, error);
}

static bool gather_fixed(const Column *dictionary, const uint32_t *indices, size_t count,
                         Column *out, Error *error) {
    size_t width = out->field->type.width;
    const uint8_t *items = dictionary->values.data;
    uint8_t *at = buffer_extend(&out->values, count * width);
    if (!at)
        return fail_no_memory(error);
    if (width == sizeof(uint64_t))
        for (size_t i = 0; i < count; i++)
            memcpy(at + i * sizeof(uint64_t), items + indices[i] * sizeof(uint64_t),
                   sizeof(uint64_t));
    else
        for (size_t i = 0; i < count; i++)
            memcpy(at + i * width, items + indices[i] * width, width);
    return true;
}

static bool gather_variable(Decoding *decoding, const Column *dictionary, const uint32_t *indices,
                            size_t *count, size_t room, Column *out, Error *error) {
    const uint8_t *offsets = dictionary->offsets.data, *items = dictionary->values.data;
    size_t size = 0, taken = 0;
    do {
        const uint8_t *offset = offsets + indices[taken++] * sizeof(uint64_t);
        size += load_u64(offset + sizeof(uint64_t)) - load_u64(offset);
    } while (taken < *count && size < size_min(room, LIMIT_ROW_BYTES));
    *count = taken;
    if (!decoding_spend(decoding, size, 1, error))
        return false;
    uint64_t *ends = column_extend_offsets(out, taken);
    if (!ends || !buffer_reserve(&out->values, size + SHORT_VALUE))
        return fail_no_memory(error);
    uint8_t *base = out->values.data;
    size_t end = out->values.size, readable = dictionary->values.capacity;
    for (size_t i = 0; i < taken; i++) {
        const uint8_t *offset = offsets + indices[i] * sizeof(uint64_t);
        size_t start = load_u64(offset), length = load_u64(offset + sizeof(uint64_t)) - start;
        if (length <= SHORT_VALUE && start + SHORT_VALUE <= readable)
            memcpy(base + end, items + start, SHORT_VALUE);
        else if (length)
            memcpy(base + end, items + start, length);
        ends[i] = end += length;
    }
    out->values.size = end;
    return true;
}

static bool mask_null_items(Decoding *decoding, const Column *dictionary, const uint32_t *indices,
                            size_t count, Column *out, Error *error) {
    buffer_truncate(&decoding->bitmap, 0);
    uint8_t *validity = buffer_extend_zeroed(&decoding->bitmap, bitmap_size(count));
    if (!validity)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        validity[i / 8] |= (uint8_t)(bitmap_get(dictionary->validity.data, indices[i]) << i % 8);
    return column_mask(out, out->length - count, count, validity, 0, error);
}

bool append_indexed(Decoding *decoding, const Column *dictionary, const uint32_t *indices,
                    size_t count, size_t room, Column *out, size_t *done, Error *error) {
    const Type *type = &out->field->type;
    *done = count;
    if (type_has_offsets(type) &&
        !gather_variable(decoding, dictionary, indices, done, room, out, error))
        return false;
    if (!decoding_spend(decoding, *done, field_slot_bytes(out->field), error))
        return false;
    if (!type->width && !type_has_offsets(type)) {
        for (size_t i = 0; i < count; i++)
            if (!column_append_range(out, dictionary, indices[i], 1, error))
                return false;
        return true;
    }
    return (!type->width || gather_fixed(dictionary, indices, count, out, error)) &&
           column_add_slots(out, *done, NULL, 0, error) &&
           (!dictionary->null_count ||
            mask_null_items(decoding, dictionary, indices, *done, out, error));
}

static bool take(Bytes *rest, uint64_t size, Bytes *part, Error *error) {
    if (!bytes_slice(*rest, 0, size, part))
        return fail_damaged(error, "a packed struct is shorter than its members");
    return bytes_slice(*rest, size, rest->size - size, rest);
}

static bool append_members(Decoding *decoding, const Encoding *encoding, Bytes rest, Column *out,
                           Error *error) {
    for (size_t i = 0; i < out->field->child_count; i++) {
        const Encoding *member = &encoding->members[i];
        uint64_t size = encoding_value_bytes(member);
        Bytes part;
        if (member->length_bytes) {
            if (!take(&rest, member->length_bytes, &part, error))
                return false;
            size = part.data ? load_unsigned(part.data, part.size) : 0;
        }
        if (!take(&rest, size, &part, error) ||
            !append_zipped(decoding, member, part, &out->children[i], error))
            return false;
    }
    return (!rest.size || fail_damaged(error, "a packed struct is longer than its members")) &&
           column_add_slots(out, 1, NULL, 0, error);
}

static bool append_plain(Decoding *decoding, const Encoding *encoding, Bytes stored, Column *out,
                         Error *error) {
    size_t done;
    if (encoding->form == FORM_MEMBERS)
        return append_members(decoding, encoding, stored, out, error);
    if (encoding->form == FORM_VARIABLE) {
        const uint64_t offsets[] = {0, stored.size};
        VariableValues values = {stored.size ? stored.data : (const uint8_t *)"", offsets,
                                 encoding->symbols};
        return append_variable(decoding, values, 1, SIZE_MAX, out, &done, error);
    }
    FixedValues values = {.byte_for_bool = encoding->byte_for_bool};
    size_t at = 0;
    for (size_t i = 0; i < encoding->vector_depth; i++) {
        values.item_validity[i] = encoding->bitmap_items[i] ? stored.data + at : NULL;
        at += bitmap_size(encoding->bitmap_items[i]);
    }
    values.data = encoding->form == FORM_BLANK ? NULL : stored.data + at;
    return append_fixed(decoding, &values, 0, 1, out, error);
}

bool append_zipped(Decoding *decoding, const Encoding *encoding, Bytes stored, Column *out,
                   Error *error) {
    if (!encoding->scheme)
        return append_plain(decoding, encoding, stored, out, error);
    // The members of a compressed struct may need the scratch buffer for themselves.
    Buffer plain = decoding->plain;
    decoding->plain = (Buffer){0};
    bool ok = decoding_decompress(decoding, encoding->scheme, stored, &plain, error) &&
              append_plain(decoding, encoding, buffer_bytes(&plain), out, error);
    buffer_free(&decoding->plain);
    decoding->plain = plain;
    return ok;
}
