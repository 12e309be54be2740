// Decodes the stored array as a plain column first, and then appends what each slot stands for.
#include "format/arrow/decode.h"

#include "columnar/value/jsonb.h"

// Counts what a few stored bytes expand to.
static bool charge_expansion(Decoder *decoder, size_t size, Error *error) {
    if (size > LIMIT_ARROW_FILLED_BYTES - decoder->filled_bytes)
        return fail_over_limit(error, "its dictionary expands past the limit of %zu bytes",
                               LIMIT_ARROW_FILLED_BYTES);
    decoder->filled_bytes += size;
    return true;
}

static bool append_items(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                         const StoredBatch *source, Column *items, Error *error) {
    const StoredBatch *batch = decoder->source;
    StoredField plain = {.type = stored->type};
    plain.type.dictionary = false;
    Column part = {items->field};
    decoder->source = source;
    bool ok = stored_batch_locate(source, &(StoredSchema){&plain, 1, .node_count = 1}, error) &&
              decode(decoder, &plain, source->row_count, &part, error) &&
              charge_expansion(decoder, column_memory(&part), error) &&
              column_append_range(items, &part, 0, part.length, error);
    decoder->source = batch;
    column_free(&part);
    return ok;
}

static bool gather_items(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                         Column *items, Error *error) {
    const StoredDictionary *all = decoder->dictionaries.items;
    size_t count = decoder->dictionaries.count, first = 0;
    int64_t id = stored->type.dictionary_id;
    if (!charge_expansion(decoder, count * sizeof *all, error))
        return false;
    for (size_t i = 0; i < count; i++)
        first = all[i].id == id && !all[i].is_delta ? i : first;
    for (size_t i = first; i < count; i++)
        if (all[i].id == id && !append_items(decoder, decode, stored, &all[i].items, items, error))
            return false;
    return true;
}

static bool append_item(Decoder *decoder, const Column *items, uint64_t index, Column *column,
                        Error *error) {
    if (index >= items->length)
        return fail(error, "an index lies outside its dictionary");
    return charge_expansion(decoder, column_bytes(items, index).size, error) &&
           column_append_range(column, items, index, 1, error);
}

bool decode_dictionary(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                       size_t length, Column *column, Error *error) {
    Field item_field = *column->field;
    item_field.storage = STORAGE_PLAIN;
    Field index_field = {"index", "an index", .nullable = true, .type = stored->type.index_type};
    StoredField plain = {.type = {index_field.type}, .node = stored->node, stored->first_buffer};
    Column items = {&item_field}, indices = {&index_field};
    uint32_t width = index_field.type.width;
    if (!width || width > sizeof(uint64_t) || (width & (width - 1)))
        return fail(error, "its indices have no usual width");
    bool ok = gather_items(decoder, decode, stored, &items, error) &&
              decode(decoder, &plain, length, &indices, error);
    for (size_t i = 0; ok && i < length; i++)
        ok = column_is_null(&indices, i)
                 ? charge_expansion(decoder, item_field.type.width, error) &&
                       column_append_nulls(column, 1, error)
                 : append_item(decoder, &items, column_integer(&indices, i), column, error);
    decoder->suspect_nulls |= column->null_count && !column->field->nullable;
    column_free(&items);
    column_free(&indices);
    return ok;
}

// Lance keeps JSON in memory, and so in a WAL, in the binary form of its files.
bool decode_json(Decoder *decoder, ColumnDecoder decode, const StoredField *stored, size_t length,
                 Column *column, Error *error) {
    Field field = {
        "json", "json", .nullable = column->field->nullable, {TYPE_BINARY, .large = true}};
    Column binary = {&field};
    Buffer text = {0};
    bool ok = decode(decoder, stored, length, &binary, error);
    for (size_t i = 0; ok && i < length; i++) {
        Bytes value = column_bytes(&binary, i);
        buffer_truncate(&text, 0);
        // Under a null struct a slot may be valid and empty.
        ok = column_is_null(&binary, i) || !value.size
                 ? column_append_nulls(column, 1, error)
                 : jsonb_to_text(value, &text, error) &&
                       column_append_bytes(column, buffer_bytes(&text), error);
    }
    buffer_free(&text);
    column_free(&binary);
    return ok;
}
