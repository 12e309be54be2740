// Decides which values are worth holding, and swaps them for their numbers.
#include "format/lance_file/write/held_page.h"

#include "format/lance_file/bit_pack.h"
#include "format/lance_file/write/codec.h"

#define MOST_VALUE_BYTES (8 * MIB) // a reader loads them all to get at any one row

enum {
    MOST_SLOTS = 1 << 20,
    FEWEST_REPEATED_BYTES = 1024
};

void held_page_free(HeldPage *held) {
    page_free(&held->page);
    key_set_free(&held->values);
    buffer_free(&held->numbers);
    *held = (HeldPage){0};
}

size_t held_page_memory(const HeldPage *held) {
    return key_set_memory(&held->values) + held->numbers.size + held->page.definition.size +
           held->page.repetition.size;
}

// What Lance puts in dictionaries.
static bool can_hold(const FieldPath *path, DataFileVersion version) {
    const Field *leaf = path->fields[path->depth - 1];
    size_t width = leaf->type.width;
    if (leaf->type.kind != TYPE_STRING && leaf->type.kind != TYPE_BINARY &&
        !(width == 16 && version >= DATA_FILE_2_1) && !(width == 8 && version >= DATA_FILE_2_2))
        return false;
    Asked asked = settings_of(path);
    if (asked.is_plain || asked.wants_full_zip)
        return false;
    if (leaf->storage == STORAGE_DICTIONARY)
        return path->depth == 1 && leaf->index_width >= sizeof(int32_t);
    return version > DATA_FILE_2_0 || (leaf->type.kind == TYPE_STRING && !leaf->type.large);
}

// A dictionary that is small beside its indices may as well be in every page.
static bool is_worth_holding(const FieldPath *path, RowSpan rows, size_t bytes) {
    Repeats sample = rows_sample_repeats(path, rows);
    size_t index_bytes = sample.all_slots * bit_length(sample.distinct_count) / 8;
    if (sample.repeated_bytes < size_max(sample.distinct_bytes / 3, FEWEST_REPEATED_BYTES) ||
        sample.distinct_bytes < index_bytes / 8)
        return false;
    if (path->fields[path->depth - 1]->type.width == 8) // small numbers are packed, and need none
        return bit_length(sample.number_bits) > 2 * bit_length(sample.distinct_count);
    return sample.repeated_bytes / 3 > sample.distinct_bytes ||
           rows_before_outlier(path, rows, bytes) == rows.count;
}

// Stops once there are more than `most` values.
static bool number_values(HeldPage *held, size_t most, size_t *known_bytes, Error *error) {
    Page *page = &held->page;
    size_t count = page->slot_count - held_page_slots(held);
    page->value_bytes += count * page->width;
    for (size_t i = 0, number; i < count && key_set_count(&held->values) <= most; i++) {
        Bytes value = page_value(page, i);
        if (!key_set_add(&held->values, value, &number, error))
            return false;
        *known_bytes += number < held->value_count ? value.size : 0;
        buffer_append_u32(&held->numbers, (uint32_t)number);
    }
    VECTOR_FREE(&page->slices);
    buffer_free(&page->converted);
    buffer_free(&page->values);
    page->fixed = NULL;
    return buffer_check(&held->numbers, error);
}

bool held_page_add(HeldPage *held, const FieldPath *path, RowSpan rows, DataFileVersion version,
                   size_t room, bool *taken, Error *error) {
    *taken = false;
    if (!can_hold(path, version))
        return true;
    Gaps gaps = held->gaps;
    size_t bytes, known_bytes = 0, numbered = held->numbers.size;
    if (page_cut(path, &(RowSpan){rows.range, rows.skipped, rows.count}, room, &bytes).count <
            rows.count ||
        bytes > room || !(held->row_count || is_worth_holding(path, rows, bytes)) ||
        (path->depth > 1 && rows_before_gap(path, rows, &gaps) < rows.count))
        return true;
    Page *page = &held->page;
    size_t most =
        version == DATA_FILE_2_0 && path->fields[path->depth - 1]->storage != STORAGE_DICTIONARY
            ? UINT8_MAX
            : SIZE_MAX;
    page->value_bytes = 0;
    if (!page_add(page, path, rows, error) || !number_values(held, most, &known_bytes, error))
        return false;
    if (key_set_count(&held->values) > most) {
        buffer_truncate(&held->numbers, numbered);
        if (!held->row_count)
            held_page_free(held);
        return true;
    }
    *taken = true;
    held->gaps = gaps;
    held->idle_steps =
        held->row_count && known_bytes < page->value_bytes / 8 ? held->idle_steps + 1 : 0;
    held->is_spent = held->idle_steps > 1 || held->values.bytes.size > MOST_VALUE_BYTES ||
                     page->entry_count > MOST_SLOTS;
    held->row_count += rows.count;
    held->value_count = key_set_count(&held->values);
    held->value_bytes += page->value_bytes;
    return true;
}

bool held_page_expand(HeldPage *held, Error *error) {
    Page *page = &held->page;
    if (page->width ? !buffer_reserve(&page->values, held->value_bytes)
                    : !VECTOR_RESERVE(&page->slices, page->slot_count))
        return fail_no_memory(error);
    page->longest_value = 0;
    for (size_t slot = 0; slot < page->slot_count; slot++) {
        Bytes value = key_set_member(&held->values, held_page_number(held, slot));
        if (page->width)
            buffer_append(&page->values, value.data, value.size);
        else
            page->slices.items[page->slices.count++] = value;
        page->longest_value = size_max(page->longest_value, value.size);
    }
    page->fixed = page->values.data;
    page->value_bytes = held->value_bytes;
    if (held->values.bytes.size < held->value_bytes / 4 * 3) {
        page->distinct = &held->values;
        page->numbers = buffer_bytes(&held->numbers);
    }
    return true;
}
