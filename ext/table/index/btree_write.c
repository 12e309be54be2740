// Turns sort keys back into values, encodes them in steps, and notes the bounds of each page.
#include "table/index/btree_write.h"

#include "table/index/file_schema.h"

#define TOP_BIT (UINT64_C(1) << 63)
#define LARGEST_STEP_BYTES (4 * MIB)

enum {
    BLOCK_ROWS = 512,
    KEY_INDEX_PAGE_ROWS = 8192,
    WIDEST_DECIMAL = 32,
    BORROWED_WIDTH = 256 // see data_file_write_content
};

enum {
    VALUES,
    IDS
};
enum {
    MIN,
    MAX,
    NULL_COUNT,
    PAGE_NUMBER
};

// ---- Sort keys

// Floats are in IEEE's total order: a NaN with the sign bit, -inf, -0, +0, inf, any other NaN.
static uint64_t rank_of(const Type *type, uint64_t value) {
    if (type->kind == TYPE_FLOAT) {
        value <<= 64 - 8 * type->width;
        return value & TOP_BIT ? ~value : value | TOP_BIT;
    }
    return type->kind == TYPE_UINT || type->kind == TYPE_BOOL ? value : value ^ TOP_BIT;
}

static uint64_t value_of(const Type *type, uint64_t rank) {
    return type->kind == TYPE_FLOAT
               ? (rank & TOP_BIT ? rank ^ TOP_BIT : ~rank) >> (64 - 8 * type->width)
               : rank_of(type, rank);
}

void btree_rank_slots(const Column *column, size_t start, size_t count, uint64_t *ranks) {
    const Type type = column->field->type;
    for (size_t i = 0; i < count; i++)
        ranks[i] = rank_of(&type, type.width == sizeof(uint64_t)
                                      ? load_u64(column->values.data + (start + i) * type.width)
                                      : column_integer(column, start + i));
}

static void reverse(Bytes from, uint8_t *to) {
    for (size_t i = 0; i < from.size; i++)
        to[i] = from.data[from.size - 1 - i];
}

// A decimal sorts as big-endian bytes with the sign bit flipped.
void btree_append_sort_key(const Column *column, size_t slot, Buffer *out) {
    Bytes value = column_bytes(column, slot);
    uint8_t digits[WIDEST_DECIMAL] = {0};
    if (column->field->type.kind == TYPE_DECIMAL) {
        reverse(value, digits);
        digits[0] ^= 0x80;
        value.data = digits;
    }
    buffer_append(out, value.data, value.size);
}

static bool append_sort_key(Column *column, Bytes key, Error *error) {
    const Type *type = &column->field->type;
    uint8_t digits[WIDEST_DECIMAL] = {0};
    if (type->kind == TYPE_DECIMAL) {
        reverse(key, digits);
        digits[type->width - 1] ^= 0x80;
        key.data = digits;
    }
    return type->width ? column_append_fixed(column, key.data, 1, error)
                       : column_append_bytes(column, key, error);
}

// Numbers are appended together, which is several times faster than one by one.
static bool append_ranks(Column *column, const KeyEntry *entries, size_t count, Error *error) {
    const Type type = column->field->type;
    uint64_t values[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++) {
        uint64_t value = value_of(&type, entries[i].rank);
        if (type.kind == TYPE_BOOL && !column_append_bool(column, value, error))
            return false;
        memcpy((uint8_t *)values + i * type.width, &value, sizeof value); // the next cuts it
    }
    return type.kind == TYPE_BOOL || column_append_fixed(column, values, count, error);
}

// ---- Files

bool btree_writer_open(BtreeWriter *writer, BtreeShape shape, Error *error) {
    writer->shape = shape;
    const IndexField page_fields[] = {{"values", shape.logical_type, true}, {"ids", "uint64"}};
    const IndexField lookup_fields[] = {{"min", shape.logical_type, true},
                                        {"max", shape.logical_type, true},
                                        {"null_count", "uint32"},
                                        {"page_idx", "uint32"}};
    const IndexSetting settings[] = {
        {"batch_size", arena_printf(&writer->memory, "%zu", shape.page_rows)},
        {"range_partitioned", "false"}};
    return (settings[0].value || fail_no_memory(error)) &&
           index_schema_build(page_fields, COUNT_OF(page_fields), NULL, 0, &writer->memory,
                              &writer->page_schema, error) &&
           index_schema_build(lookup_fields, COUNT_OF(lookup_fields), settings, COUNT_OF(settings),
                              &writer->memory, &writer->lookup_schema, error) &&
           batch_init(&writer->entries, &writer->page_schema, error) &&
           batch_init(&writer->directory, &writer->lookup_schema, error);
}

void btree_writer_free(BtreeWriter *writer) {
    rope_free(&writer->pages);
    rope_free(&writer->lookup);
    batch_free(&writer->entries);
    batch_free(&writer->directory);
    data_file_steps_free(&writer->steps);
    spill_free(&writer->early_pages);
    arena_free(&writer->memory);
}

// A page may begin in one step and end in a later one. Its bounds are its first and last value,
// NULL or not, and Lance goes by its exact count of NULLs.
static bool note_pages(BtreeWriter *writer, bool is_last, Error *error) {
    const Column *values = &writer->entries.columns[VALUES];
    Batch *directory = &writer->directory;
    uint64_t end = writer->entry_count, start = end - values->length;
    for (;; directory->row_count++) {
        uint64_t first = directory->row_count * writer->shape.page_rows;
        uint64_t after = first + writer->shape.page_rows;
        if (first >= end)
            return true;
        if (first >= start &&
            !column_append_range(&directory->columns[MIN], values, first - start, 1, error))
            return false;
        if (after > end && !is_last)
            return true;
        after = size_min(after, end);
        uint32_t number = (uint32_t)directory->row_count;
        uint32_t nulls = (uint32_t)(size_min(size_max(writer->null_count, first), after) - first);
        if (!column_append_range(&directory->columns[MAX], values, after - 1 - start, 1, error) ||
            !column_append_fixed(&directory->columns[NULL_COUNT], &nulls, 1, error) ||
            !column_append_fixed(&directory->columns[PAGE_NUMBER], &number, 1, error))
            return false;
    }
}

// The rope keeps its size, from which later pages learn their places in the file.
static bool spill_pages(BtreeWriter *writer, Error *error) {
    for (size_t i = 0; i < rope_part_count(&writer->pages); i++)
        if (!spill_append(&writer->early_pages, rope_part(&writer->pages, i), error))
            return false;
    rope_free(&writer->pages);
    writer->pages.size = writer->early_pages.size;
    return true;
}

static bool encode_step(BtreeWriter *writer, bool is_last, Error *error) {
    Batch *entries = &writer->entries;
    BatchRange all = {entries, 0, entries->row_count};
    DataFileContent content = {
        &writer->page_schema, &all, 1, writer->shape.version, .interrupt = writer->shape.interrupt,
        .prefers_speed = true};
    if (!note_pages(writer, is_last, error) ||
        !data_file_step(&writer->steps, &content, &writer->pages, error))
        return false;
    if (is_last)
        return data_file_end(&writer->steps, &content, &writer->pages, error);
    bool spills = writer->pages.size - writer->early_pages.size > writer->shape.max_bytes / 2 ||
                  entries->columns[VALUES].field->type.width >= BORROWED_WIDTH;
    if (spills && !spill_pages(writer, error))
        return false;
    batch_truncate(entries, 0);
    return true;
}

// It comes before entries are added, so that the last step is never empty.
static bool make_room(BtreeWriter *writer, Error *error) {
    return !writer->entries.row_count ||
           batch_memory(&writer->entries) <
               size_min(writer->shape.max_bytes / 4, LARGEST_STEP_BYTES) ||
           encode_step(writer, false, error);
}

static bool append_ids(BtreeWriter *writer, const uint64_t *ids, size_t count, Error *error) {
    writer->entries.row_count += count;
    writer->entry_count += count;
    return column_append_fixed(&writer->entries.columns[IDS], ids, count, error);
}

bool btree_writer_add_null(BtreeWriter *writer, uint64_t id, Error *error) {
    if (!make_room(writer, error))
        return false;
    writer->null_count++;
    return column_append_nulls(&writer->entries.columns[VALUES], 1, error) &&
           append_ids(writer, &id, 1, error);
}

bool btree_writer_add(BtreeWriter *writer, const KeyOrder *order, const uint64_t *ids,
                      Error *error) {
    Column *values = &writer->entries.columns[VALUES];
    // Growing by steps would touch twice the memory. The appends report a failure.
    size_t room =
        size_min(order->count * sizeof *ids, size_min(writer->shape.max_bytes, LARGEST_STEP_BYTES));
    for (size_t i = 0; !writer->entry_count && i < writer->page_schema.field_count; i++)
        buffer_reserve(&writer->entries.columns[i].values, room);
    for (size_t done = 0, count; done < order->count; done += count) {
        const KeyEntry *entries = order->entries + done;
        uint64_t block[BLOCK_ROWS];
        size_t most = size_min(order->count - done, BLOCK_ROWS);
        if (!make_room(writer, error) ||
            (!order->keys && !append_ranks(values, entries, most, error)))
            return false;
        count = order->keys ? 0 : most;
        for (size_t bytes = 0; count < most && bytes < 64 * KIB; count++) {
            Bytes key = order->keys[entries[count].row];
            bytes += key.size;
            if (!append_sort_key(values, key, error))
                return false;
        }
        for (size_t i = 0; i < count; i++)
            block[i] = ids ? ids[entries[i].row] : entries[i].row;
        if (!append_ids(writer, block, count, error))
            return false;
    }
    return true;
}

bool btree_writer_finish(BtreeWriter *writer, Error *error) {
    Bytes early;
    if (!encode_step(writer, true, error) || !spill_map(&writer->early_pages, &early, error))
        return false;
    Rope late = writer->pages;
    writer->pages = (Rope){0};
    rope_borrow(&writer->pages, early);
    rope_join(&writer->pages, &late);
    return rope_check(&writer->pages, error) &&
           data_file_write(&writer->lookup_schema, &writer->directory, 1, writer->shape.version,
                           &writer->lookup, error);
}

// With no limit on memory and no wide values, the files borrow nothing from the writer.
bool key_index_write(const Schema *schema, const KeyOrder *order, DataFileVersion version,
                     Rope *pages, Rope *lookup, Error *error) {
    BtreeShape shape = {schema->key_count > 1 ? "binary" : schema->key[0]->logical_type, version,
                        KEY_INDEX_PAGE_ROWS, SIZE_MAX};
    BtreeWriter writer = {0};
    bool ok = btree_writer_open(&writer, shape, error) &&
              btree_writer_add(&writer, order, NULL, error) && btree_writer_finish(&writer, error);
    rope_join(pages, &writer.pages);
    rope_join(lookup, &writer.lookup);
    btree_writer_free(&writer);
    return ok && rope_check(pages, error) && rope_check(lookup, error);
}
