// Some rows of one leaf field, flattened into the levels and values that a page stores.
//
// A page is a sequence of entries: one for each leaf slot, null or empty list and null struct.
// Those that are not hidden by a list have a slot among the values, which is blank for a null.
#pragma once

#include "columnar/key_set.h"
#include "format/lance_file/container.h"
#include "format/lance_file/write/page_cut.h"
#include "util/vector.h"

enum {
    CODE_CAPACITY = 2 * PATH_CAPACITY + 1,
    NARROW_VALUE_BYTES = 256 // values of a fixed width below this are copied together
};

typedef struct {
    const Field *leaf;
    size_t width;  // bytes in a value; 1 for BOOL, 0 for STRING, BINARY and NULL
    bool borrowed; // the values are in `slices`, and not at `fixed`

    size_t row_count;
    size_t entry_count;
    size_t slot_count;
    bool has_value;       // some slot is not null
    size_t longest_value; // of STRING and BINARY
    size_t value_bytes;   // likewise

    int32_t layers[PATH_CAPACITY]; // from the leaf outwards
    size_t layer_count;
    uint8_t max_repetition;
    uint8_t max_definition;
    uint8_t max_slot_definition; // entries above this have no slot

    Buffer repetition;    // a byte for each entry, under a list
    Buffer definition;    // a byte for each entry
    const uint8_t *fixed; // in a batch if the values lie there in one piece, and else in `values`
    Buffer values;
    VECTOR(Bytes) slices; // one for each slot, empty for a null
    Buffer item_validity; // a bitmap for each slot, if a vector has a null item
    Buffer converted;     // what the slices point into, for JSON and for a packed struct

    bool used[CODE_CAPACITY]; // the codes of definition so far
    const KeySet *distinct;   // the values once each, if they are known to repeat
    Bytes numbers;            // and then the number of each slot's value, in 32 bits
} Page;

// `page` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool page_gather(Page *page, const FieldPath *path, RowSpan rows, Error *error);
// The same in parts. The values of each part must be taken away before the next.
MUST_USE bool page_add(Page *page, const FieldPath *path, RowSpan rows, Error *error);
void page_finish(Page *page, const FieldPath *path);
void page_free(Page *page);

// Appends the members of a slot of a packed struct, each string after its length.
void packed_append(const Column *column, size_t slot, Buffer *out);

static inline Bytes page_value(const Page *page, size_t slot) {
    return page->borrowed ? page->slices.items[slot]
                          : (Bytes){page->fixed + slot * page->width, page->width};
}

static inline bool page_entry_has_slot(const Page *page, size_t entry) {
    return page->definition.data[entry] <= page->max_slot_definition;
}

static inline bool page_entry_starts_row(const Page *page, size_t entry) {
    return !page->max_repetition || page->repetition.data[entry] == page->max_repetition;
}

// The bytes in an offset or a length of STRING and BINARY.
static inline size_t page_offset_width(const Page *page) {
    return page->leaf->type.large ? sizeof(uint64_t) : sizeof(uint32_t);
}

// Values that repeat, stored once for a page.
typedef struct {
    size_t count;   // 0 where the values repeat too little
    Buffer block;   // the distinct values, as the page stores them
    Buffer indices; // one for each slot
    size_t width;   // of an index
    Scheme scheme;  // of the block
} Dictionary;

// The caller frees the dictionary whatever the outcome.
MUST_USE bool dictionary_build(const Page *page, bool prefers_speed, Dictionary *dictionary,
                               Error *error);
// The same for a field of the type dictionary, whose page must have one, with indices of its type.
MUST_USE bool dictionary_of_field(const Page *page, Dictionary *dictionary, Error *error);
void dictionary_free(Dictionary *dictionary);
