// Walks the rows of a page down to their leaf, and records levels and values on the way.
#include "format/lance_file/write/page.h"

#include "columnar/value/jsonb.h"
#include "format/lance_file/container.h"

// While rows are gathered, every step of the path has a code for null, and a list has the next one
// for empty. The codes that no entry took are dropped afterwards.
typedef struct {
    Page *page;
    const FieldPath *path;
    uint8_t null_code[PATH_CAPACITY];
    uint8_t lists_from[PATH_CAPACITY + 1]; // how many lists the path has at and below each step
    bool failed;
    Error *error;
} Gatherer;

void page_free(Page *page) {
    buffer_free(&page->repetition);
    buffer_free(&page->definition);
    buffer_free(&page->values);
    VECTOR_FREE(&page->slices);
    buffer_free(&page->item_validity);
    buffer_free(&page->converted);
}

static void append_repeated(Buffer *buffer, uint8_t byte, size_t count) {
    uint8_t *at = buffer_extend(buffer, count);
    if (at)
        memset(at, byte, count);
}

// Adds unset slices and returns them, or NULL. A failure is kept with the values.
static Bytes *extend_slices(Page *page, size_t count) {
    page->values.failed |= !VECTOR_RESERVE(&page->slices, count);
    if (page->values.failed || !page->slices.items)
        return NULL;
    page->slices.count += count;
    return page->slices.items + page->slices.count - count;
}

static void add_entries(Gatherer *gatherer, size_t step, size_t count, uint8_t first_repetition,
                        uint8_t code) {
    Page *page = gatherer->page;
    if (page->max_repetition) {
        buffer_append_u8(&page->repetition, first_repetition);
        append_repeated(&page->repetition, gatherer->lists_from[step], count - 1);
    }
    append_repeated(&page->definition, code, count);
    gatherer->page->used[code] = true;
    page->entry_count += count;
}

static void add_nulls(Gatherer *gatherer, size_t step, size_t count, uint8_t first_repetition) {
    Page *page = gatherer->page;
    add_entries(gatherer, step, count, first_repetition, gatherer->null_code[step]);
    if (gatherer->lists_from[step])
        return;
    Bytes *slices = page->borrowed ? extend_slices(page, count) : NULL;
    if (slices)
        memset(slices, 0, count * sizeof *slices);
    else
        append_repeated(&page->values, 0, count * page->width);
    page->slot_count += count;
}

// How many slots from `start` are, like the first, null or not.
static size_t validity_run(const Column *column, size_t start, size_t end) {
    if (!column->null_count)
        return end - start;
    const uint8_t *validity = column->validity.data;
    bool valid = bitmap_get(validity, start);
    uint8_t whole_byte = valid ? UINT8_MAX : 0;
    size_t at = start + 1;
    while (at < end && bitmap_get(validity, at) == valid)
        at += at % 8 == 0 && validity[at / 8] == whole_byte ? 8 : 1;
    return size_min(at, end) - start;
}

// Gives every slot so far its bitmap; those that had none are all valid.
static void fill_item_validity(Page *page, size_t slot_count) {
    size_t size = slot_count * bitmap_size(page->leaf->type.dimension);
    append_repeated(&page->item_validity, UINT8_MAX, size - page->item_validity.size);
}

static void note_null_items(Page *page, const Column *items, size_t start, size_t count) {
    size_t dimension = page->leaf->type.dimension, stride = bitmap_size(dimension);
    size_t first = start * dimension, end = first + count * dimension;
    if (!column_is_null(items, first) && validity_run(items, first, end) == end - first)
        return;
    fill_item_validity(page, page->slot_count + count);
    if (page->item_validity.failed)
        return;
    for (size_t slot = 0; slot < count; slot++) {
        uint8_t *bitmap = page->item_validity.data + (page->slot_count + slot) * stride;
        memset(bitmap, 0, stride);
        for (size_t item = 0; item < dimension; item++)
            if (!column_is_null(items, first + slot * dimension + item))
                bitmap_set(bitmap, item);
    }
}

static void add_fixed(Page *page, const uint8_t *values, size_t count) {
    if (!page->borrowed) {
        if (!page->max_repetition && count == page->row_count)
            page->fixed = values;
        else
            buffer_append(&page->values, values, count * page->width);
        return;
    }
    Bytes *slots = extend_slices(page, count);
    for (size_t i = 0; slots && i < count; i++)
        slots[i] = (Bytes){values + i * page->width, page->width};
}

static void add_variable(Page *page, const Column *column, size_t start, size_t count) {
    Bytes *slots = extend_slices(page, count);
    size_t longest = page->longest_value;
    for (size_t i = 0; slots && i < count; i++) {
        slots[i] = column_bytes(column, start + i);
        longest = size_max(longest, slots[i].size);
    }
    page->longest_value = longest;
    page->value_bytes += column_offset(column, start + count) - column_offset(column, start);
}

static void add_bools(Page *page, const uint8_t *bitmap, size_t start, size_t count) {
    uint8_t *slots = buffer_extend(&page->values, count);
    for (size_t i = 0; slots && i < count; i++)
        slots[i] = bitmap_get(bitmap, start + i);
}

void packed_append(const Column *column, size_t slot, Buffer *out) {
    for (size_t i = 0; i < column->field->child_count; i++) {
        const Column *member = &column->children[i];
        const Type *type = &member->field->type;
        Bytes value = column_bytes(member, slot);
        if (!type->width)
            buffer_append(out, &value.size, type->large ? sizeof(uint64_t) : sizeof(uint32_t));
        buffer_append(out, value.data, value.size);
    }
}

// Slices get their sizes now, and their places once `converted` has stopped growing.
static void add_packed(Gatherer *gatherer, const Column *column, size_t start, size_t count) {
    Page *page = gatherer->page;
    Bytes *slots = page->borrowed ? extend_slices(page, count) : NULL;
    Buffer *out = page->borrowed ? &page->converted : &page->values;
    for (size_t i = 0; i < count; i++) {
        size_t before = out->size;
        gatherer->failed =
            gatherer->failed || !packed_check_members(column, start + i, gatherer->error);
        packed_append(column, start + i, out);
        if (slots)
            slots[i] = (Bytes){NULL, out->size - before};
    }
}

static void add_values(Gatherer *gatherer, const Column *column, size_t start, size_t count) {
    Page *page = gatherer->page;
    TypeKind kind = page->leaf->type.kind;
    if (kind == TYPE_STRUCT) {
        add_packed(gatherer, column, start, count);
    } else if (kind == TYPE_BOOL) {
        add_bools(page, column->values.data, start, count);
    } else if (kind == TYPE_FIXED_LIST) {
        note_null_items(page, column->children, start, count);
        add_fixed(page, column->children->values.data + start * page->width, count);
    } else if (page->width) {
        add_fixed(page, column->values.data + start * page->width, count);
    } else {
        add_variable(page, column, start, count);
    }
    page->slot_count += count;
    page->has_value = true;
}

static void add_range(Gatherer *gatherer, size_t step, const Column *column, size_t start,
                      size_t count, uint8_t repetition);

static void add_valid(Gatherer *gatherer, size_t step, const Column *column, size_t start,
                      size_t count, uint8_t repetition) {
    if (step + 1 == gatherer->path->depth) {
        add_entries(gatherer, step, count, repetition, 0);
        add_values(gatherer, column, start, count);
        return;
    }
    const Column *child = &column->children[gatherer->path->positions[step + 1]];
    if (column->field->type.kind == TYPE_STRUCT) {
        add_range(gatherer, step + 1, child, start, count, repetition);
        return;
    }
    for (size_t slot = start; slot < start + count; slot++) {
        size_t first = column_offset(column, slot), items = column_offset(column, slot + 1) - first;
        if (items)
            add_range(gatherer, step + 1, child, first, items, repetition);
        else
            add_entries(gatherer, step, 1, repetition, (uint8_t)(gatherer->null_code[step] + 1));
        repetition = gatherer->lists_from[step];
    }
}

// `repetition` is the level of the first entry.
static void add_range(Gatherer *gatherer, size_t step, const Column *column, size_t start,
                      size_t count, uint8_t repetition) {
    if (column->field->type.kind == TYPE_NULL) {
        add_nulls(gatherer, step, count, repetition);
        return;
    }
    for (size_t end = start + count; start < end;) {
        size_t run = validity_run(column, start, end);
        if (column_is_null(column, start))
            add_nulls(gatherer, step, run, repetition);
        else
            add_valid(gatherer, step, column, start, run, repetition);
        start += run;
        repetition = gatherer->lists_from[step];
    }
}

static Layer layer_of(bool is_list, bool nulls, bool empties) {
    if (!is_list)
        return nulls ? LAYER_NULLABLE_ITEM : LAYER_VALID_ITEM;
    if (nulls)
        return empties ? LAYER_NULLABLE_EMPTYABLE_LIST : LAYER_NULLABLE_LIST;
    return empties ? LAYER_EMPTYABLE_LIST : LAYER_VALID_LIST;
}

// Lance miscounts the slots of a layer that is declared all valid when it lies directly inside a
// null struct, or is a list anywhere inside one. Lance 13 also does so for a struct around a list,
// if another page has a null there. Declaring nulls that never occur is harmless.
static void declare_nulls_that_lance_needs(Gatherer *gatherer) {
    bool in_null_struct = false, parent_is_null_struct = false;
    for (size_t step = 0; step < gatherer->path->depth; step++) {
        TypeKind kind = gatherer->path->fields[step]->type.kind;
        bool *nulls = &gatherer->page->used[gatherer->null_code[step]];
        *nulls |= kind == TYPE_STRUCT && gatherer->lists_from[step];
        *nulls |= kind == TYPE_LIST ? in_null_struct : parent_is_null_struct;
        parent_is_null_struct = kind == TYPE_STRUCT && *nulls;
        in_null_struct |= parent_is_null_struct;
    }
}

static void number_layers(const Gatherer *gatherer) {
    Page *page = gatherer->page;
    uint8_t final_code[CODE_CAPACITY] = {0};
    bool renumber = false;
    for (size_t step = gatherer->path->depth; step-- > 0;) {
        bool is_list = gatherer->path->fields[step]->type.kind == TYPE_LIST;
        size_t null_code = gatherer->null_code[step];
        for (size_t code = null_code; code <= null_code + is_list; code++)
            if (gatherer->page->used[code]) {
                final_code[code] = ++page->max_definition;
                renumber |= final_code[code] != code;
            }
        if (!gatherer->lists_from[step])
            page->max_slot_definition = page->max_definition;
        page->layers[page->layer_count++] =
            (int32_t)layer_of(is_list, gatherer->page->used[null_code],
                              is_list && gatherer->page->used[null_code + 1]);
    }
    for (size_t i = 0; renumber && i < page->entry_count; i++)
        page->definition.data[i] = final_code[page->definition.data[i]];
}

static bool convert_values(Page *page, Error *error) {
    for (size_t i = 0; page->leaf->storage == STORAGE_JSON && i < page->slices.count; i++) {
        size_t before = page->converted.size;
        Bytes *slot = &page->slices.items[i];
        if (slot->size && !jsonb_from_text(*slot, &page->converted, error))
            return false;
        slot->size = page->converted.size - before;
    }
    if (!buffer_check(&page->converted, error))
        return false;
    if (!page->converted.size)
        return true;
    page->value_bytes = page->longest_value = 0;
    for (size_t i = 0; i < page->slices.count; i++) {
        Bytes *slot = &page->slices.items[i];
        slot->data = page->converted.data + page->value_bytes;
        page->value_bytes += slot->size;
        page->longest_value = size_max(page->longest_value, slot->size);
    }
    return true;
}

static Gatherer start_gathering(Page *page, const FieldPath *path, Error *error) {
    Gatherer gatherer = {.page = page, .path = path, .error = error};
    uint8_t next_code = 1;
    for (size_t step = path->depth; step-- > 0;) {
        bool is_list = path->fields[step]->type.kind == TYPE_LIST;
        gatherer.null_code[step] = next_code;
        gatherer.lists_from[step] = (uint8_t)(gatherer.lists_from[step + 1] + is_list);
        next_code = (uint8_t)(next_code + 1 + is_list);
    }
    return gatherer;
}

bool page_add(Page *page, const FieldPath *path, RowSpan rows, Error *error) {
    page->leaf = path->fields[path->depth - 1];
    page->width = leaf_width(page->leaf);
    page->borrowed = page->leaf->storage == STORAGE_PACKED
                         ? !page->width
                         : type_has_offsets(&page->leaf->type) || page->width >= NARROW_VALUE_BYTES;
    page->row_count += rows.count;
    Gatherer gatherer = start_gathering(page, path, error);
    page->max_repetition = gatherer.lists_from[0];

    // Most pages have an entry and a slot for each row, and growing by steps would copy them.
    buffer_reserve(&page->definition, rows.count);
    if (!page->borrowed)
        buffer_reserve(&page->values, rows.count * page->width);
    else if (!VECTOR_RESERVE(&page->slices, rows.count))
        return fail_no_memory(error);
    while (rows.count) {
        BatchRange range = row_span_take(&rows);
        add_range(&gatherer, 0, &range.batch->columns[path->positions[0]], range.start, range.count,
                  page->max_repetition);
    }
    if (!page->fixed)
        page->fixed = page->values.data;
    if (page->item_validity.size)
        fill_item_validity(page, page->slot_count);
    if (!buffer_check(&page->repetition, error) || !buffer_check(&page->definition, error) ||
        !buffer_check(&page->values, error) || !buffer_check(&page->item_validity, error))
        return false;
    return !gatherer.failed && convert_values(page, error);
}

void page_finish(Page *page, const FieldPath *path) {
    Gatherer gatherer = start_gathering(page, path, NULL);
    declare_nulls_that_lance_needs(&gatherer);
    number_layers(&gatherer);
}

bool page_gather(Page *page, const FieldPath *path, RowSpan rows, Error *error) {
    if (!page_add(page, path, rows, error))
        return false;
    page_finish(page, path);
    return true;
}
