// A page of version 2.0, which holds the slots of one field in buffers much like Arrow's.
#include "format/lance_file/write/layout.h"
#include "util/message.h"

// Room for the messages of one page. The deepest is a vector with nulls at both levels.
typedef struct {
    PageWriter *writer;
    struct ArrayNode {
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
    } nodes[6];
    size_t count;
} ArrayEncoder;

typedef struct ArrayNode ArrayNode;

typedef struct {
    const FieldPath *path;
    size_t length;
    Column leaf;           // the slots of a leaf
    VECTOR(uint64_t) ends; // of a list; a null has the top bit set
    uint64_t item_count;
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
    if (column->field->type.kind != TYPE_STRUCT)
        return column_append_range(&slots->leaf, column, start, end - start, error);
    for (size_t slot = start; column->null_count && slot < end; slot++)
        if (column_is_null(column, slot))
            return fail(error, "storage version 2.0 cannot hold a NULL in the struct \"%s\"",
                        column->field->name);
    return true;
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
    *node = (ArrayNode){PB__ARRAY_CODEC__INIT,    PB__FLAT_ARRAY__INIT,   PB__ARRAY_BUFFER__INIT,
                        PB__NULLABLE_ARRAY__INIT, PB__NO_NULLS__INIT,     PB__SOME_NULLS__INIT,
                        PB__VECTOR_ARRAY__INIT,   PB__BINARY_ARRAY__INIT, PB__LIST_ARRAY__INIT,
                        PB__NOTHING__INIT};
    return node;
}

// Takes `content` as the page's next buffer.
static Pb__ArrayCodec *put_flat(ArrayEncoder *encoder, Buffer *content, size_t bits) {
    ArrayNode *node = add_node(encoder);
    node->buffer.index = (uint32_t)encoder->writer->buffer_count;
    node->buffer.has_index = node->buffer.index > 0;
    node->flat.has_bits = true;
    node->flat.bits = bits;
    node->flat.buffer = &node->buffer;
    node->codec.flat = &node->flat;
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
    node->binary.content = put_flat(encoder, &column->values, 8);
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

static Pb__ArrayCodec *put_slots(ArrayEncoder *encoder, const Field *field, Slots *slots) {
    if (field->type.kind == TYPE_LIST)
        return put_lists(encoder, slots);
    if (type_has_offsets(&field->type))
        return put_strings(encoder, &slots->leaf);
    if (field->type.kind != TYPE_STRUCT)
        return put_fixed(encoder, &slots->leaf);
    ArrayNode *node = add_node(encoder);
    node->codec.structure = &node->nothing;
    return &node->codec;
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
    if (ok) {
        ArrayEncoder encoder = {writer};
        message_encode(&put_slots(&encoder, field, &slots)->base, &writer->layout);
    }
    *length = slots.length;
    column_free(&slots.leaf);
    VECTOR_FREE(&slots.ends);
    return ok;
}
