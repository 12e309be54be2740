// Finds the distinct values of a page, where they are few.
#include "format/lance_file/write/page.h"

#include "format/lance_file/bit_pack.h"

#include <stdlib.h>

enum {
    FEWEST_SLOTS = 128,
    SLOTS_FOR_EACH_VALUE = 4,
    MOST_STRINGS = 32 * 1024,
    MOST_NUMBERS = 2048,
    MOST_VALUE_BYTES = MIB, // a reader loads the dictionary to get at any one row
    LEEWAY_FOR_SIZE = 16,   // how far a file that is to be small may pass the last two
    FIRST_SLOTS = 1024,
    SAMPLE_SPACING = 32,
    FEWEST_SLOTS_TO_SAMPLE = 32 * 1024,
    MOST_PROBES = 64 // values that collide this often go without a dictionary
};

typedef struct {
    uint32_t *buckets; // the index of a value plus 1, or 0
    unsigned bucket_bits;
    Bytes *values;
    size_t count;
    size_t capacity;
    size_t value_bytes, most_bytes;
} Distinct;

void dictionary_free(Dictionary *dictionary) {
    buffer_free(&dictionary->block);
    buffer_free(&dictionary->indices);
}

// False when there is no room for another value.
static bool find_or_add(Distinct *distinct, Bytes value, uint32_t *index) {
    size_t mask = ((size_t)1 << distinct->bucket_bits) - 1;
    size_t home = key_hash(0, value) >> (64 - distinct->bucket_bits);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t *bucket = &distinct->buckets[(home + probe) & mask];
        if (!*bucket) {
            distinct->value_bytes += value.size;
            if (distinct->count == distinct->capacity ||
                distinct->value_bytes > distinct->most_bytes)
                return false;
            distinct->values[distinct->count++] = value;
            *bucket = (uint32_t)distinct->count;
        } else if (!bytes_equal(distinct->values[*bucket - 1], value)) {
            continue;
        }
        *index = *bucket - 1;
        return true;
    }
    return false;
}

static void write_offsets(const Distinct *distinct, size_t offset_width, Buffer *block) {
    uint64_t offset_bits = 8 * offset_width, bytes_start = (distinct->count + 3) * offset_width;
    uint64_t offset = 0;
    buffer_append(block, &offset_bits, offset_width);
    buffer_append(block, &bytes_start, offset_width);
    buffer_append(block, &offset, offset_width);
    for (size_t i = 0; i < distinct->count; i++) {
        offset += distinct->values[i].size;
        buffer_append(block, &offset, offset_width);
    }
}

static void write_block(const Page *page, const Distinct *distinct, Buffer *block) {
    if (page->leaf->type.kind == TYPE_BOOL) { // there are at most two
        bool first = bytes_equal(distinct->values[0], bytes_of_text("\1"));
        buffer_append_u8(block, first ? 1 : distinct->count > 1 ? 2 : 0);
        return;
    }
    if (!page->width)
        write_offsets(distinct, page_offset_width(page), block);
    for (size_t i = 0; i < distinct->count; i++)
        buffer_append(block, distinct->values[i].data, distinct->values[i].size);
}

// A dictionary has at most half as many values as there are slots. If those that are equal lie far
// apart, one slot in 32, picked by chance, is all but certain to show some.
static bool later_slots_repeat(const Page *page, Distinct *distinct) {
    for (size_t first = FIRST_SLOTS; first + SAMPLE_SPACING <= page->slot_count;
         first += SAMPLE_SPACING) {
        size_t chance = key_hash(0, (Bytes){(const uint8_t *)&first, sizeof first}) >> 32;
        size_t before = distinct->count;
        uint32_t index;
        if (!find_or_add(distinct, page_value(page, first + chance % SAMPLE_SPACING), &index))
            return false;
        if (index < before)
            return true;
    }
    return false;
}

static bool index_values(const Page *page, Distinct *distinct, uint32_t *indices) {
    for (size_t slot = 0; slot < page->slot_count; slot++) {
        bool seems_unique = slot == FIRST_SLOTS && distinct->count == slot &&
                            page->slot_count >= FEWEST_SLOTS_TO_SAMPLE;
        if ((seems_unique && !later_slots_repeat(page, distinct)) ||
            !find_or_add(distinct, page_value(page, slot), &indices[slot]))
            return false;
    }
    return true;
}

static bool write_members(const Page *page, const KeySet *set, Dictionary *dictionary,
                          Error *error) {
    Distinct distinct = {.values = calloc(key_set_count(set) + 1, sizeof(Bytes))};
    if (!distinct.values)
        return fail_no_memory(error);
    for (; distinct.count < key_set_count(set); distinct.count++)
        distinct.values[distinct.count] = key_set_member(set, distinct.count);
    dictionary->count = distinct.count;
    if (distinct.count)
        write_block(page, &distinct, &dictionary->block);
    free(distinct.values);
    return buffer_check(&dictionary->indices, error) && buffer_check(&dictionary->block, error);
}

bool dictionary_build(const Page *page, bool prefers_speed, Dictionary *dictionary, Error *error) {
    *dictionary = (Dictionary){.width = sizeof(uint32_t)};
    if (page->distinct) {
        buffer_append(&dictionary->indices, page->numbers.data, page->numbers.size);
        return write_members(page, page->distinct, dictionary, error);
    }
    if (page->slot_count < FEWEST_SLOTS)
        return true;
    size_t leeway = prefers_speed ? 1 : LEEWAY_FOR_SIZE;
    Distinct distinct = {.capacity =
                             size_min(page->slot_count / (prefers_speed ? SLOTS_FOR_EACH_VALUE : 2),
                                      page->width ? leeway * MOST_NUMBERS : MOST_STRINGS),
                         .most_bytes = leeway * MOST_VALUE_BYTES};
    distinct.bucket_bits = bit_length(distinct.capacity) + 1;
    distinct.buckets = calloc((size_t)1 << distinct.bucket_bits, sizeof *distinct.buckets);
    distinct.values = calloc(distinct.capacity, sizeof *distinct.values);
    uint32_t *indices = buffer_extend(&dictionary->indices, page->slot_count * sizeof *indices);
    bool allocated = distinct.buckets && distinct.values && indices;
    if (allocated && index_values(page, &distinct, indices)) {
        dictionary->count = distinct.count;
        write_block(page, &distinct, &dictionary->block);
    }
    free(distinct.buckets);
    free(distinct.values);
    return allocated ? buffer_check(&dictionary->block, error) : fail_no_memory(error);
}

// A null has any index, and takes no item.
bool dictionary_of_field(const Page *page, Dictionary *dictionary, Error *error) {
    *dictionary = (Dictionary){.width = page->leaf->index_width};
    KeySet seen = {0};
    bool ok = true;
    for (size_t entry = 0, slot = 0, index = 0; ok && entry < page->entry_count; entry++) {
        if (!page_entry_has_slot(page, entry))
            continue;
        Bytes value = page_value(page, slot++);
        ok = page->definition.data[entry] || key_set_add(&seen, value, &index, error);
        buffer_append(&dictionary->indices, &index, dictionary->width);
    }
    if (ok && seen.bytes.size > GIB / 2)
        ok = fail_over_limit(error, "the values of one dictionary pass the limit of 512 MiB");
    ok = ok && write_members(page, &seen, dictionary, error);
    key_set_free(&seen);
    return ok;
}
