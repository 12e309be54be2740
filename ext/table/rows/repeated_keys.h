// Finds the keys that several rows have, within one holder of rows or across them. Where the keys
// do not fit in memory, it splits them by a hash and has them read once for each share.
#pragma once

#include "table/rows/key_scan.h"

// What has been seen of one key.
typedef struct {
    const void *first; // the holder of its first row
    const void *other; // another holder, or NULL
    uint32_t repeats;
    uint32_t marks; // those of all its rows together
} KeySighting;

typedef struct KeySearch KeySearch;

// Set the first group of members, and zero the rest.
struct KeySearch {
    void *context;
    // Gives every key to the visitor of key_search_visitor.
    bool (*read)(KeySearch *search, Error *error);
    // Optional. It gets each row but the first of a key, and may get one twice.
    bool (*repeat)(KeySearch *search, const KeyedRow *row, const KeySighting *sighting,
                   Error *error);
    size_t max_bytes; // 0 for no bound

    // `read` sets these, for the rows that follow.
    const void *holder;
    uint32_t marks;

    uint64_t repeats; // the result: how many rows have the key of an earlier one
    KeySet keys;      // of the share that is being read
    VECTOR(KeySighting) sightings;
    uint64_t share;
    unsigned share_bits;
};

// With `only_known`, keys that have not been seen yet are passed over.
KeyVisitor key_search_visitor(KeySearch *search, bool only_known);
MUST_USE bool key_search_run(KeySearch *search, Error *error);

// Appends "the key ..." or, without `show_values`, "a key".
void keyed_row_name(const KeyedRow *row, bool show_values, Buffer *out);
