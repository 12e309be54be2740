// Decodes the pages of version 2.0, by following the tree of encodings that each declares.
#include "format/lance_file/read/pages/array.h"

#include "format/lance_file/read/values/append.h"
#include "util/message.h"

enum {
    MOST_SLOTS = 4096 // of a variable size in one step
};

// Some slots of one array of the open page, on their way to a column.
typedef struct {
    Decoding *decoding;
    ArrayColumn *array;
    uint64_t first;
    size_t count; // a decoder lowers it to what it appended
    size_t room;
    Column *out;
} Slots;

static bool decode(const Pb__ArrayCodec *codec, Slots *slots, Error *error);

static void close_page(ArrayColumn *array) {
    array->page = NULL;
    array->has_symbols = array->has_dictionary = false;
    arena_free(&array->page_memory);
    column_free(&array->dictionary);
    for (size_t i = 0; i < MOST_ARRAY_BUFFERS; i++) {
        buffer_free(&array->plain[i]);
        array->has_plain[i] = false;
    }
}

void array_free(ArrayColumn *array) {
    close_page(array);
    column_free(&array->conversion.stored);
    VECTOR_FREE(&array->offsets);
    buffer_free(&array->validity);
}

static bool hold(Decoding *decoding, ArrayColumn *array, Error *error) {
    size_t size = column_memory(&array->dictionary);
    for (size_t i = 0; i < MOST_ARRAY_BUFFERS; i++)
        size += array->plain[i].capacity;
    return decoding_hold(decoding, &array->held, size, error);
}

static bool check_codec(const Pb__ArrayCodec *codec, Error *error) {
    if (codec && !check_known(&codec->base, "the array encoding", error))
        return false;
    int set = !codec ? 0
                     : !!codec->flat + !!codec->nullable + !!codec->vector + !!codec->list +
                           !!codec->structure + !!codec->binary + !!codec->dictionary +
                           !!codec->symbols + !!codec->members;
    return set == 1 || fail_damaged(error, "a page does not have exactly one encoding");
}

static const Pb__ArrayCodec *decode_codec(const Pb__Page *page, Arena *arena, Error *error) {
    const Pb__ArrayCodec *codec = file_decode_encoding(page->encoding, ARRAY_ENCODING_URL,
                                                       &pb__array_codec__descriptor, arena, error);
    return codec && check_codec(codec, error) ? codec : NULL;
}

bool array_seek(ArrayColumn *array, uint64_t *first, size_t *count, Error *error) {
    const FileColumn *column = array->column;
    if (*first >= column->first_rows[column->message->n_pages])
        return fail_damaged(error, "its pages end before its rows do");
    size_t number = file_column_page(column, *first);
    *count = size_min(*count, column->first_rows[number + 1] - *first);
    *first -= column->first_rows[number];
    if (array->page && array->page_number == number)
        return true;
    close_page(array);
    array->codec = decode_codec(column->message->pages[number], &array->page_memory, error);
    array->page = array->codec ? column->message->pages[number] : NULL;
    array->page_number = number;
    return array->codec != NULL;
}

static bool find_buffer(const ArrayColumn *array, const Pb__ArrayBuffer *named, Extent *buffer,
                        Error *error) {
    if (named && named->owner)
        return fail_unsupported(error,
                                "buffers that belong to a column or to the file are not supported");
    return page_buffer(array->page, named ? named->index : 0, buffer, error);
}

static bool view_compressed(const Slots *slots, const Pb__FlatArray *flat, Extent buffer,
                            Extent part, Bytes *view, Error *error) {
    ArrayColumn *array = slots->array;
    const char *name = flat->compression->scheme;
    Scheme scheme = !strcmp(name, "zstd")  ? SCHEME_ZSTD
                    : !strcmp(name, "lz4") ? SCHEME_LZ4
                                           : SCHEME_NONE;
    size_t index = flat->buffer ? flat->buffer->index : 0;
    if (!scheme || flat->bits % 8 || index >= MOST_ARRAY_BUFFERS)
        return fail_unsupported(error,
                                "the compression of this page is not supported; " REWRITE_ADVICE);
    Bytes stored;
    if (!array->has_plain[index] &&
        (!range_cache_view_all(&slots->decoding->ranges, array->conversion.file, buffer, &stored,
                               error) ||
         !decoding_decompress(slots->decoding, scheme, stored, &array->plain[index], error) ||
         !hold(slots->decoding, array, error)))
        return false;
    array->has_plain[index] = true;
    return bytes_slice(buffer_bytes(&array->plain[index]), part.offset, part.size, view) ||
           fail_damaged(error, "values lie outside their buffer");
}

// The bytes that hold `count` values from `first`, the first of them perhaps in the middle of one.
static bool view_flat(const Slots *slots, const Pb__FlatArray *flat, uint64_t first, size_t count,
                      Bytes *view, Error *error) {
    Extent buffer;
    uint64_t end;
    if (!find_buffer(slots->array, flat->buffer, &buffer, error))
        return false;
    if (!checked_add(first, count, &end) || !checked_multiply(end, flat->bits, &end))
        return fail_damaged(error, "values lie outside their buffer");
    Extent part = {first * flat->bits / 8, bitmap_size(end) - first * flat->bits / 8};
    if (flat->compression && strcmp(flat->compression->scheme, "none") != 0)
        return view_compressed(slots, flat, buffer, part, view, error);
    return range_cache_view(&slots->decoding->ranges, slots->array->conversion.file, buffer, part,
                            0, view, error);
}

// The Flat of an array that cannot have nulls: validity, offsets, indices or bytes.
static const Pb__FlatArray *plain_array(const Pb__ArrayCodec *codec, size_t bits, Error *error) {
    if (codec && codec->nullable && codec->nullable->no_nulls)
        codec = codec->nullable->no_nulls->values;
    if (!check_codec(codec, error))
        return NULL;
    if (codec->flat && (!bits || codec->flat->bits == bits))
        return codec->flat;
    fail_unsupported(error,
                     "the encoding of a page's offsets, indices or validity is not supported");
    return NULL;
}

static bool decode_flat(const Pb__FlatArray *flat, const Slots *slots, Error *error) {
    const Field *field = slots->out->field;
    Bytes view;
    if (!flat->bits || flat->bits != field_plain_bits(field) || (flat->bits != 1 && flat->bits % 8))
        return refuse_type(field, error);
    return view_flat(slots, flat, slots->first, slots->count, &view, error) &&
           append_fixed(slots->decoding, &(FixedValues){view.data},
                        flat->bits == 1 ? slots->first % 8 : 0, slots->count, slots->out, error);
}

static bool decode_nullable(const Pb__NullableArray *nullable, Slots *slots, Error *error) {
    if (!!nullable->no_nulls + !!nullable->some_nulls + !!nullable->all_nulls != 1)
        return fail_damaged(error, "a page does not say whether it has nulls");
    if (nullable->all_nulls)
        return append_nulls(slots->decoding, slots->count, slots->out, error);
    if (nullable->no_nulls)
        return decode(nullable->no_nulls->values, slots, error);
    const Pb__FlatArray *validity = plain_array(nullable->some_nulls->validity, 1, error);
    size_t start = slots->out->length;
    Bytes view;
    return validity && decode(nullable->some_nulls->values, slots, error) &&
           view_flat(slots, validity, slots->first, slots->count, &view, error) &&
           column_mask(slots->out, start, slots->count, view.data, slots->first % 8, error);
}

static bool decode_vector(const Pb__VectorArray *vector, const Slots *slots, Error *error) {
    const Field *field = slots->out->field;
    Slots items = *slots;
    if (field->type.kind != TYPE_FIXED_LIST || field->type.dimension != vector->dimension ||
        !checked_multiply(slots->first, vector->dimension, &items.first) ||
        !checked_multiply(slots->count, vector->dimension, &items.count))
        return refuse_type(field, error);
    items.out = slots->out->children;
    size_t count = items.count;
    return decode(vector->items, &items, error) &&
           (items.count == count || refuse_type(field, error)) &&
           column_add_slots(slots->out, slots->count, NULL, 0, error);
}

// Ends restart in each page, and that of a null has the adjustment added.
static bool read_offsets(const Pb__ArrayCodec *codec, uint64_t adjustment, const Slots *slots,
                         Error *error) {
    ArrayColumn *array = slots->array;
    const Pb__FlatArray *flat = plain_array(codec, 64, error);
    size_t count = slots->count, before = slots->first != 0;
    Bytes view;
    if (!flat || !view_flat(slots, flat, slots->first - before, count + before, &view, error))
        return false;
    buffer_truncate(&array->validity, 0);
    uint8_t *validity = buffer_extend_zeroed(&array->validity, bitmap_size(count));
    if (!validity || !VECTOR_RESERVE(&array->offsets, count + 1) || !array->offsets.items)
        return fail_no_memory(error);
    uint64_t *offsets = array->offsets.items, previous = before ? load_u64(view.data) : 0;
    offsets[0] = previous -= previous >= adjustment ? adjustment : 0;
    bool wrong = !adjustment;
    for (size_t i = 0; i < count; i++) {
        uint64_t end = load_u64(view.data + (i + before) * sizeof end);
        bool valid = end < adjustment;
        end -= valid ? 0 : adjustment;
        validity[i / 8] |= (uint8_t)(valid << i % 8);
        wrong |= end < previous;
        offsets[i + 1] = previous = end;
    }
    return !wrong || fail_damaged(error, "the offsets of values do not ascend");
}

static bool decode_binary(const Pb__BinaryArray *binary, const SymbolTable *symbols, Slots *slots,
                          Error *error) {
    ArrayColumn *array = slots->array;
    Column *out = slots->out;
    if (out->field->type.kind != TYPE_STRING && out->field->type.kind != TYPE_BINARY)
        return refuse_type(out->field, error);
    slots->count = size_min(slots->count, MOST_SLOTS);
    const Pb__FlatArray *content = plain_array(binary->content, 8, error);
    if (!content || !read_offsets(binary->ends, binary->null_adjustment, slots, error))
        return false;
    uint64_t *offsets = array->offsets.items, start = offsets[0];
    size_t count = count_fitting(offsets, slots->count, slots->room);
    for (size_t i = 0; i <= count; i++)
        offsets[i] -= start;
    Bytes view;
    return view_flat(slots, content, start, offsets[count], &view, error) &&
           append_variable(slots->decoding, (VariableValues){view.data, offsets, symbols}, count,
                           slots->room, out, &slots->count, error) &&
           column_mask(out, out->length - slots->count, slots->count, array->validity.data, 0,
                       error);
}

static bool decode_symbols(const Pb__SymbolArray *symbols, Slots *slots, Error *error) {
    ArrayColumn *array = slots->array;
    if (!check_codec(symbols->binary, error))
        return false;
    if (!symbols->binary->binary)
        return fail_unsupported(error, "the encoding of this page is not supported inside Fsst");
    if (!array->has_symbols && !symbol_table_parse(message_bytes(symbols->table),
                                                   &array->page_memory, &array->symbols, error))
        return false;
    array->has_symbols = true;
    return decode_binary(symbols->binary->binary, array->symbols, slots, error);
}

// Where Lance chose the dictionary itself, index 0 is null and the items follow.
static bool read_dictionary(const Pb__DictionaryArray *dictionary, const Slots *slots,
                            Error *error) {
    ArrayColumn *array = slots->array;
    const Field *field = slots->out->field;
    size_t spent = slots->decoding->spent;
    column_free(&array->dictionary);
    if (!column_init(&array->dictionary, field, error) ||
        (field->storage != STORAGE_DICTIONARY &&
         !column_append_nulls(&array->dictionary, 1, error)))
        return false;
    for (size_t done = 0; done < dictionary->size;) {
        Slots items = {slots->decoding,         array,    done,
                       dictionary->size - done, SIZE_MAX, &array->dictionary};
        if (!decode(dictionary->items, &items, error))
            return false;
        done += items.count;
    }
    slots->decoding->spent = spent;
    array->has_dictionary = hold(slots->decoding, array, error);
    return array->has_dictionary;
}

static bool decode_dictionary(const Pb__DictionaryArray *dictionary, Slots *slots, Error *error) {
    ArrayColumn *array = slots->array;
    if (slots->out == &array->dictionary || slots->out->field->child_count ||
        (array->has_dictionary && array->dictionary.field != slots->out->field))
        return refuse_type(slots->out->field, error);
    const Pb__FlatArray *flat = plain_array(dictionary->indices, 0, error);
    if (!flat || (!array->has_dictionary && !read_dictionary(dictionary, slots, error)))
        return false;
    if (flat->bits != 8 && flat->bits != 16 && flat->bits != 32 && flat->bits != 64)
        return refuse_type(NULL, error);
    size_t count = size_min(slots->count, MOST_SLOTS);
    uint32_t indices[MOST_SLOTS];
    Bytes view;
    if (!view_flat(slots, flat, slots->first, count, &view, error))
        return false;
    for (size_t i = 0, width = flat->bits / 8; i < count; i++) {
        uint64_t index = load_unsigned(view.data + i * width, width);
        if (index >= array->dictionary.length)
            return fail_damaged(error, "an index lies outside its dictionary");
        indices[i] = (uint32_t)index;
    }
    return append_indexed(slots->decoding, &array->dictionary, indices, count, slots->room,
                          slots->out, &slots->count, error);
}

// The bits of a member of a packed struct, or 0.
static uint64_t member_bits(const Pb__ArrayCodec *codec) {
    if (codec && codec->nullable && codec->nullable->no_nulls)
        return member_bits(codec->nullable->no_nulls->values);
    if (codec && codec->vector)
        return codec->vector->dimension * member_bits(codec->vector->items);
    return codec && codec->flat ? codec->flat->bits : 0;
}

static bool decode_members(const Pb__MembersArray *packed, const Slots *slots, Error *error) {
    const Field *field = slots->out->field;
    bool fit = field->type.kind == TYPE_STRUCT && field->child_count == packed->n_members;
    for (size_t i = 0; fit && i < packed->n_members; i++)
        fit = member_bits(packed->members[i]) == field_plain_bits(&field->children[i]);
    Pb__FlatArray rows = {.bits = field_plain_bits(field), .buffer = packed->buffer};
    return fit ? decode_flat(&rows, slots, error) : refuse_type(field, error);
}

static bool decode(const Pb__ArrayCodec *codec, Slots *slots, Error *error) {
    if (!check_codec(codec, error))
        return false;
    return codec->flat         ? decode_flat(codec->flat, slots, error)
           : codec->nullable   ? decode_nullable(codec->nullable, slots, error)
           : codec->vector     ? decode_vector(codec->vector, slots, error)
           : codec->binary     ? decode_binary(codec->binary, NULL, slots, error)
           : codec->symbols    ? decode_symbols(codec->symbols, slots, error)
           : codec->dictionary ? decode_dictionary(codec->dictionary, slots, error)
           : codec->members    ? decode_members(codec->members, slots, error)
                               : refuse_type(slots->out->field, error);
}

bool array_append(Decoding *decoding, ArrayColumn *array, uint64_t first, size_t count, size_t room,
                  Column *out, size_t *done, Error *error) {
    Column *stored = &array->conversion.stored;
    Slots slots = {decoding, array, first, count, room, out};
    size_t spent = decoding->spent;
    if (stored->field) {
        column_truncate(stored, 0);
        slots.out = stored;
        slots.count = size_min(count, CONVERSION_STEP);
    }
    if (!decoding_step(decoding, error) || !decode(array->codec, &slots, error))
        return false;
    *done = slots.count;
    if (!stored->field)
        return true;
    decoding->spent = spent;
    return conversion_append(decoding, &array->conversion, room, out, done, error);
}

bool array_read_lists(Decoding *decoding, ArrayColumn *array, uint64_t first, size_t count,
                      Error *error) {
    const Pb__ListArray *list = array->codec->list;
    if (!list)
        return refuse_type(array->field, error);
    return decoding_step(decoding, error) &&
           read_offsets(list->ends, list->null_adjustment, &(Slots){decoding, array, first, count},
                        error) &&
           (array->offsets.items[count] <= list->items ||
            fail_damaged(error, "a list has more items than its page"));
}

bool array_count_items(const ArrayColumn *array, Arena *arena, uint64_t **first_items,
                       Error *error) {
    const Pb__ColumnMetadata *column = array->column->message;
    uint64_t *sums = ARENA_ARRAY(arena, uint64_t, column->n_pages + 1);
    Arena scratch = {0};
    bool ok = sums || fail_no_memory(error);
    for (size_t i = 0; ok && i < column->n_pages; i++) {
        arena_reset(&scratch);
        const Pb__ArrayCodec *codec = decode_codec(column->pages[i], &scratch, error);
        ok = codec && ((codec->list && checked_add(sums[i], codec->list->items, &sums[i + 1])) ||
                       refuse_type(array->field, error));
    }
    arena_free(&scratch);
    *first_items = ok ? sums : NULL;
    return ok;
}
