// Finds where keys lie in one version of a base table, or in an SSTable. It asks the B-trees, and
// reads the key's columns where there is none. Once look-ups have cost as much as a few passes over
// those columns, as in a join, it maps all keys in memory.
#pragma once

#include "columnar/key_list.h"
#include "table/index/btree.h"
#include "table/manifest.h"

typedef struct KeyFinder KeyFinder;

typedef enum {
    KEYS_OF_TABLE,   // its manifest lists the indexes
    KEYS_OF_SSTABLE, // it may have a `_pk_index`
} KeyOwner;

// Reads nothing yet. The manifest and the schema must outlive it. NULL without memory.
KeyFinder *key_finder_create(Manifest *manifest, const Schema *schema, KeyOwner owner);
// Takes NULL too.
void key_finder_free(KeyFinder *finder);

// Optional: saves round trips for new finders of some SSTables of one table.
MUST_USE bool key_finders_open_sstable_indexes(KeyFinder *const *finders, size_t count,
                                               Error *error);

// Whether it has a B-tree or a map, and so may find a key without a pass over all rows.
MUST_USE bool key_finder_has_index(KeyFinder *finder, bool *has_index, Error *error);

// Replaces `ranges` with ascending addresses that include every live row of the keys, and perhaps
// other rows. An index may leave out deleted rows, so `with_deleted` does without one. For a
// loose list they are no other rows, since whoever merges parts must see each key in all or in
// none.
MUST_USE bool key_finder_find(KeyFinder *finder, KeyList *keys, bool with_deleted,
                              RowRanges *ranges, Error *error);

// For a finder of one column of a table, with a narrow condition. Sets `*found` if B-trees do
// better than a scan, and then replaces `ranges` with ascending ones that include every live row
// that passes. A fragment that they do not cover has WHOLE_FRAGMENT.
MUST_USE bool key_finder_sift(KeyFinder *finder, ColumnConditions own, bool is_list,
                              RowRanges *ranges, bool *found, Error *error);

// Sorts the addresses, and appends them to `ranges`, each once.
MUST_USE bool row_addresses_join(RowAddresses *addresses, RowRanges *ranges, Error *error);

// About what its open B-trees take.
size_t key_finder_index_memory(const KeyFinder *finder);
// Shrinks its maps to `*room` bytes, and takes what they keep off that.
void key_finder_trim(KeyFinder *finder, size_t *room);
