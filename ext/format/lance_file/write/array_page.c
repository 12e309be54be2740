// A page of version 2.0, which holds the slots of one field in buffers much like Arrow's.
#include "columnar/indexed.h"
#include "columnar/value/jsonb.h"
#include "format/lance_file/write/layout.h"
#include "util/message.h"

// One message of a page, and room for those that it may hold.
typedef struct {
    Pb__ArrayCodec codec;
    Pb__FlatArray flat;
    Pb__ArrayBuffer buffer;
    Pb__NullableArray nullable;
    Pb__NoNulls no_nulls;
    Pb__SomeNulls some_nulls;
    Pb__VectorArray vector;
    Pb__BinaryArray binary;
    Pb__ListArray list;
    Pb__Nothing nothing;
    Pb__DictionaryArray dictionary;
    Pb__MembersArray members;
    Pb__ArrayCompression compression;
} ArrayNode;

enum {
    MOST_NODES = 8,       // of a dictionary of strings, with room to spare
    NODES_PER_MEMBER = 2, // of a packed struct
    FEWEST_INDEXED_STRINGS = 100
};

typedef struct {
    PageWriter *writer;
    ArrayNode *nodes;
    size_t count;
    Pb__ArrayCodec **members;
    const HeldPage *held; // then the column has its distinct values, and a null if it has any
} ArrayEncoder;

typedef struct {
    const FieldPath *path;
    size_t length;
    Column leaf;           // the slots of a leaf
    VECTOR(uint64_t) ends; // of a list; a null has the top bit set
    uint64_t item_count;
    const HeldPage *held;
} Slots;

#define NULL_END (UINT64_C(1) << 63)

static bool add_lists(Slots *slots, const Column *lists, size_t start, size_t end, Error *error) {
    for (size_t slot = start; slot < end; slot++) {
        bool is_null = column_is_null(lists, slot);
        if (!is_null)
            slots->item_count += column_offset(lists, slot + 1) - column_offset(lists, slot);
        if (!VECTOR_APPEND(&slots->ends, slots->item_count | (is_null ? NULL_END : 0)))
            return fail_no_memory(error);
    }
    return true;
}

static bool add_slots(Slots *slots, const Column *column, size_t start, size_t end, Error *error) {
    slots->length += end - start;
    if (column->field->type.kind == TYPE_LIST)
        return add_lists(slots, column, start, end, error);
    bool is_struct = column->field->type.kind == TYPE_STRUCT;
    for (size_t slot = start; is_struct && column->null_count && slot < end; slot++)
        if (column_is_null(column, slot))
            return fail(error, "storage version 2.0 cannot hold a NULL in the struct \"%s\"",
                        column->field->name);
    return !field_is_leaf(column->field) ||
           column_append_range(&slots->leaf, column, start, end - start, error);
}

// Items that lie under a null list are left out.
static bool gather(Slots *slots, size_t step, const Column *column, size_t start, size_t end,
                   Error *error) {
    if (start == end)
        return true;
    if (step + 1 == slots->path->depth)
        return add_slots(slots, column, start, end, error);
    const Column *child = &column->children[slots->path->positions[step + 1]];
    if (column->field->type.kind == TYPE_STRUCT)
        return gather(slots, step + 1, child, start, end, error);
    for (size_t stop = start; start < end; start = ++stop) {
        while (stop < end && !column_is_null(column, stop))
            stop++;
        if (!gather(slots, step + 1, child, column_offset(column, start),
                    column_offset(column, stop), error))
            return false;
    }
    return true;
}

static ArrayNode *add_node(ArrayEncoder *encoder) {
    ArrayNode *node = &encoder->nodes[encoder->count++];
    *node =
        (ArrayNode){PB__ARRAY_CODEC__INIT,      PB__FLAT_ARRAY__INIT,       PB__ARRAY_BUFFER__INIT,
                    PB__NULLABLE_ARRAY__INIT,   PB__NO_NULLS__INIT,         PB__SOME_NULLS__INIT,
                    PB__VECTOR_ARRAY__INIT,     PB__BINARY_ARRAY__INIT,     PB__LIST_ARRAY__INIT,
                    PB__NOTHING__INIT,          PB__DICTIONARY_ARRAY__INIT, PB__MEMBERS_ARRAY__INIT,
                    PB__ARRAY_COMPRESSION__INIT};
    return node;
}

// Takes `content` as the page's next buffer. The member of a packed struct has none of its own.
static Pb__ArrayCodec *put_flat(ArrayEncoder *encoder, Buffer *content, size_t bits) {
    ArrayNode *node = add_node(encoder);
    node->buffer.index = (uint32_t)encoder->writer->buffer_count;
    node->buffer.has_index = node->buffer.index > 0;
    node->flat.has_bits = true;
    node->flat.bits = bits;
    node->flat.buffer = &node->buffer;
    node->codec.flat = &node->flat;
    if (content)
        page_writer_adopt(encoder->writer, content);
    return &node->codec;
}

// `validity` is NULL without nulls, and `values` too where there is nothing but nulls.
static Pb__ArrayCodec *nullable(ArrayEncoder *encoder, Pb__ArrayCodec *validity,
                                Pb__ArrayCodec *values) {
    ArrayNode *node = add_node(encoder);
    node->some_nulls.validity = validity;
    node->some_nulls.values = node->no_nulls.values = values;
    if (validity)
        node->nullable.some_nulls = &node->some_nulls;
    else if (values)
        node->nullable.no_nulls = &node->no_nulls;
    else
        node->nullable.all_nulls = &node->nothing;
    node->codec.nullable = &node->nullable;
    return &node->codec;
}

static Pb__ArrayCodec *put_fixed(ArrayEncoder *encoder, Column *column) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_NULL)
        return nullable(encoder, NULL, NULL);
    Pb__ArrayCodec *validity = column->null_count ? put_flat(encoder, &column->validity, 1) : NULL;
    if (type->kind != TYPE_FIXED_LIST) {
        size_t bits = type->kind == TYPE_BOOL ? 1 : (size_t)8 * type->width;
        return nullable(encoder, validity, put_flat(encoder, &column->values, bits));
    }
    ArrayNode *node = add_node(encoder);
    node->vector.has_dimension = true;
    node->vector.dimension = type->dimension;
    node->vector.items = put_fixed(encoder, column->children);
    node->codec.vector = &node->vector;
    return nullable(encoder, validity, &node->codec);
}

// A reader must then take the whole buffer for any row, so this is only done on request.
static Pb__ArrayCodec *put_content(ArrayEncoder *encoder, Buffer *content) {
    Compressor *compressor = &encoder->writer->compressor;
    Scheme scheme = compressor->asked.scheme;
    if (!scheme || !content->size || content->size > GIB / 2)
        return put_flat(encoder, content, 8);
    Buffer compressed = {0};
    compressor_append(compressor, scheme, buffer_bytes(content), &compressed);
    ArrayNode *node = &encoder->nodes[encoder->count];
    Pb__ArrayCodec *codec = put_flat(encoder, &compressed, 8);
    node->compression.scheme = scheme == SCHEME_LZ4 ? "lz4" : "zstd";
    node->flat.compression = &node->compression;
    return codec;
}

// A null is told by an end that is greater than any real one.
static Pb__ArrayCodec *put_strings(ArrayEncoder *encoder, Column *column) {
    ArrayNode *node = add_node(encoder);
    node->binary.has_null_adjustment = true;
    node->binary.null_adjustment = column->values.size + 1;
    Buffer ends = {0};
    for (size_t slot = 0; slot < column->length; slot++) {
        uint64_t adjustment = column_is_null(column, slot) ? node->binary.null_adjustment : 0;
        buffer_append_u64(&ends, column_offset(column, slot + 1) + adjustment);
    }
    node->binary.ends = nullable(encoder, NULL, put_flat(encoder, &ends, 64));
    node->binary.content = put_content(encoder, &column->values);
    node->codec.binary = &node->binary;
    return &node->codec;
}

static Pb__ArrayCodec *put_lists(ArrayEncoder *encoder, const Slots *slots) {
    ArrayNode *node = add_node(encoder);
    node->list.has_null_adjustment = node->list.has_items = true;
    node->list.null_adjustment = slots->item_count + 1;
    node->list.items = slots->item_count;
    Buffer ends = {0};
    for (size_t slot = 0; slot < slots->ends.count; slot++) {
        uint64_t end = slots->ends.items[slot];
        buffer_append_u64(&ends, end & NULL_END ? end - NULL_END + slots->item_count + 1 : end);
    }
    node->list.ends = nullable(encoder, NULL, put_flat(encoder, &ends, 64));
    node->codec.list = &node->list;
    return &node->codec;
}

static Pb__ArrayCodec *put_plain(ArrayEncoder *encoder, Column *column) {
    return type_has_offsets(&column->field->type) ? put_strings(encoder, column)
                                                  : put_fixed(encoder, column);
}

// Turns an index for each distinct value into one for each slot.
static bool spread_indices(const HeldPage *held, Column *indices, Error *error) {
    Column spread;
    bool ok = column_init(&spread, indices->field, error);
    for (size_t entry = 0, slot = 0; ok && slot < held_page_slots(held); entry++) {
        if (!page_entry_has_slot(&held->page, entry))
            continue;
        size_t number = held_page_number(held, slot++);
        ok = column_append_range(&spread, indices,
                                 held->page.definition.data[entry] ? held->value_count : number, 1,
                                 error);
    }
    column_free(indices);
    *indices = spread;
    return ok;
}

// Lance also reads a dictionary in a plain column of strings, where it has at most 255.
static bool put_indexed(ArrayEncoder *encoder, Column *column, Pb__ArrayCodec **codec,
                        Error *error) {
    bool must = column->field->storage == STORAGE_DICTIONARY;
    Indexed indexed;
    bool ok = indexed_build(&indexed, column, must ? NULL_AS_ITEM : NULL_AS_ZERO, error);
    ok = ok && (!encoder->held || spread_indices(encoder->held, &indexed.indices, error));
    if (ok && !must && !indexed.items.length) // Lance needs an item
        ok = column_append_bytes(&indexed.items, bytes_of_text(""), error);
    size_t count = indexed.items.length;
    if (ok && indexed.fits && (must || encoder->held || count < column->length / 2)) {
        ArrayNode *node = add_node(encoder);
        node->dictionary.has_size = true;
        node->dictionary.size = (uint32_t)count;
        node->dictionary.indices = put_fixed(encoder, &indexed.indices);
        node->dictionary.items = put_plain(encoder, &indexed.items);
        node->codec.dictionary = &node->dictionary;
        *codec = &node->codec;
    } else if (ok && must) {
        ok = dictionary_refuse(column->field, "one page", error);
    } else if (ok) {
        *codec = put_plain(encoder, column);
    }
    indexed_free(&indexed);
    return ok;
}

static bool put_packed(ArrayEncoder *encoder, const Column *column, Pb__ArrayCodec **codec,
                       Error *error) {
    const Field *field = column->field;
    if (!leaf_width(field))
        return packed_refuse_strings(field, error);
    for (size_t slot = 0; slot < column->length; slot++)
        if (!packed_check_members(column, slot, error))
            return false;
    ArrayNode *node = add_node(encoder);
    node->members.members = encoder->members;
    node->members.buffer = &node->buffer;
    for (size_t i = 0; i < field->child_count; i++)
        encoder->members[node->members.n_members++] = nullable(
            encoder, NULL, put_flat(encoder, NULL, (size_t)8 * field->children[i].type.width));
    Buffer rows = {0};
    for (size_t slot = 0; slot < column->length; slot++)
        packed_append(column, slot, &rows);
    page_writer_adopt(encoder->writer, &rows);
    node->codec.members = &node->members;
    *codec = &node->codec;
    return true;
}

static bool put_json(ArrayEncoder *encoder, const Column *column, Pb__ArrayCodec **codec,
                     Error *error) {
    Column stored;
    bool ok = jsonb_from_column(column, &stored, error);
    if (ok)
        *codec = put_strings(encoder, &stored);
    column_free(&stored);
    return ok;
}

static bool put_slots(ArrayEncoder *encoder, Slots *slots, Pb__ArrayCodec **codec, Error *error) {
    Column *leaf = &slots->leaf;
    const Field *field = leaf->field;
    if (field->storage == STORAGE_JSON)
        return put_json(encoder, leaf, codec, error);
    if (field->storage == STORAGE_PACKED)
        return put_packed(encoder, leaf, codec, error);
    if (field->storage == STORAGE_DICTIONARY || encoder->held ||
        (field->type.kind == TYPE_STRING && !field->type.large &&
         leaf->length >= FEWEST_INDEXED_STRINGS && !encoder->writer->compressor.prefers_speed))
        return put_indexed(encoder, leaf, codec, error);
    if (field->type.kind == TYPE_STRUCT) {
        ArrayNode *node = add_node(encoder);
        node->codec.structure = &node->nothing;
        *codec = &node->codec;
    } else if (!type_has_offsets(&field->type) && leaf->length &&
               leaf->null_count == leaf->length) {
        *codec = nullable(encoder, NULL, NULL);
    } else {
        *codec =
            field->type.kind == TYPE_LIST ? put_lists(encoder, slots) : put_plain(encoder, leaf);
    }
    return true;
}

static bool encode_slots(PageWriter *writer, Slots *slots, Error *error) {
    const Field *field = slots->leaf.field;
    size_t members = field->storage == STORAGE_PACKED ? field->child_count : 0;
    Arena memory = {0};
    ArrayEncoder encoder = {
        writer, ARENA_ARRAY(&memory, ArrayNode, MOST_NODES + members * NODES_PER_MEMBER),
        .members = ARENA_ARRAY(&memory, Pb__ArrayCodec *, members + 1), slots->held};
    Pb__ArrayCodec *codec = NULL;
    bool ok = ((encoder.nodes && encoder.members) || fail_no_memory(error)) &&
              put_slots(&encoder, slots, &codec, error);
    if (ok)
        message_encode(&codec->base, &writer->layout);
    arena_free(&memory);
    return ok;
}

bool array_page_write(PageWriter *writer, const FieldPath *path, RowSpan rows, uint64_t *length,
                      Error *error) {
    const Field *field = path->fields[path->depth - 1];
    Slots slots = {path};
    bool ok = column_init(&slots.leaf, field, error);
    while (ok && rows.count) {
        BatchRange range = row_span_take(&rows);
        ok = gather(&slots, 0, &range.batch->columns[path->positions[0]], range.start,
                    range.start + range.count, error);
    }
    ok = ok && encode_slots(writer, &slots, error);
    *length = slots.length;
    column_free(&slots.leaf);
    VECTOR_FREE(&slots.ends);
    return ok;
}

bool array_held_page_write(PageWriter *writer, const HeldPage *held, uint64_t *length,
                           Error *error) {
    Slots slots = {.held = held};
    bool ok = column_init(&slots.leaf, held->page.leaf, error);
    for (size_t i = 0; ok && i < held->value_count; i++)
        ok = column_append_bytes(&slots.leaf, key_set_member(&held->values, i), error);
    ok = ok && (!held->page.max_slot_definition || column_append_nulls(&slots.leaf, 1, error)) &&
         encode_slots(writer, &slots, error);
    *length = held_page_slots(held);
    column_free(&slots.leaf);
    return ok;
}
