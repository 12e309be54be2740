// Where every key of a dataset lies, by its hash alone: thirteen bytes a row, made in one pass. A
// zeroed KeyMap is empty.
#pragma once

#include "columnar/key_filter.h"
#include "table/index/btree.h"

typedef struct {
    uint32_t tag;  // the high half of the key's hash
    uint32_t next; // the row before it in its bucket, plus one
} MappedRow;

// Rows whose addresses count up.
typedef struct {
    size_t first_row;
    uint64_t address;
} AddressRun;

typedef struct {
    VECTOR(MappedRow) rows;
    VECTOR(AddressRun) runs;
    uint32_t *buckets; // as `next`; NULL until the map is built
    size_t bucket_count;
    KeyFilter filter;
    uint64_t seed;
} KeyMap;

// Reads the source, which has the key's columns, to its end. Hidden rows are mapped too. After a
// failure the map is empty. A loose map is of folded keys.
MUST_USE bool key_map_build(KeyMap *map, RowSource *source, bool is_loose, Error *error);
// Instead of that: adds a batch's rows from `first` on. After a failure some may be in the map.
MUST_USE bool key_map_extend(KeyMap *map, const SourceBatch *rows, size_t first, Buffer *scratch,
                             Error *error);
void key_map_free(KeyMap *map);

// Adds the address of each row with the key, and rarely that of another.
MUST_USE bool key_map_find(const KeyMap *map, Bytes key, RowAddresses *addresses, Error *error);

size_t key_map_memory(const KeyMap *map);
// The address of the first row that would not fit in so many bytes. There must be one.
uint64_t key_map_end_within(const KeyMap *map, size_t bytes);
// Drops the rows from the start of a fragment on. False unless the addresses ascend, or without
// memory; the map must then be freed.
MUST_USE bool key_map_cut(KeyMap *map, uint64_t end);
