// A page whose values repeat, which stays open from one step of a file to the next, so that each
// value is stored once and not once for each step. It holds the distinct values and their numbers.
#pragma once

#include "format/lance_file/write/page.h"

// Zeroed, it is empty.
typedef struct {
    Page page; // it has no values until it is expanded
    KeySet values;
    Buffer numbers; // 32 bits for each slot
    size_t row_count, value_count, value_bytes;
    Gaps gaps;
    size_t idle_steps; // the last so many gained little from the values before them
    bool is_spent;     // more rows would gain little from it
} HeldPage;

// Takes all of the rows or none. It takes the first only if a sample of them repeats, and none that
// need more than `room`. After it has refused any, it takes no more.
MUST_USE bool held_page_add(HeldPage *held, const FieldPath *path, RowSpan rows,
                            DataFileVersion version, size_t room, bool *taken, Error *error);
// Gives `page` a value for each slot. Strings point at the distinct ones.
MUST_USE bool held_page_expand(HeldPage *held, Error *error);
size_t held_page_memory(const HeldPage *held);
void held_page_free(HeldPage *held);

static inline uint32_t held_page_number(const HeldPage *held, size_t slot) {
    return load_u32(held->numbers.data + slot * sizeof(uint32_t));
}

static inline size_t held_page_slots(const HeldPage *held) {
    return held->numbers.size / sizeof(uint32_t);
}
