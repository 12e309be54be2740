// Finds the newest row of each key among the SSTables of a pass. The rows that a pass writes are
// numbered from 0 across all its files, and such a number is called a place.
#pragma once

#include "columnar/key_set.h"
#include "upkeep/compact/sstable_queue.h"

#define NO_PLACE UINT64_MAX

// Zeroed, it is empty. A table without a key has only a count of places.
typedef struct {
    KeySet keys;             // tombstones included
    VECTOR(uint64_t) places; // numbered like `keys`; NO_PLACE for a tombstone
    uint64_t place_count;
    VECTOR(uint64_t) masked; // places that hold a row which must not show, rising

    bool expects_disjoint; // then a key in two shards is an error
    bool met_overlap;      // and this says that it was that error

    const ListedSstable *reading;
    size_t first_of_shard, first_of_sstable; // numbers of keys
} Winners;

// Appends those rows of a range that win to `out`, and gives them the next places. SSTables come
// newest first, and the rows of each in their order.
MUST_USE bool winners_take(Winners *winners, const ListedSstable *from, const SourceBatch *rows,
                           RowRange range, Batch *out, Error *error);
// The same for a whole batch, where every row gets a place, and those that lose are masked.
MUST_USE bool winners_mask(Winners *winners, const ListedSstable *from, const SourceBatch *rows,
                           Error *error);

void winners_free(Winners *winners);
