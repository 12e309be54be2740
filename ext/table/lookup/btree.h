// Searches one of Lance's B-trees: an index segment of a base table, or an SSTable's `_pk_index`.
#pragma once

#include "columnar/row_source.h"
#include "store/store.h"
#include "util/vector.h"

typedef struct Btree Btree;
typedef VECTOR(uint64_t) RowAddresses;

// Opens the trees in some directories, whose names end in a slash, with one round of requests. A
// tree is NULL, with no error, where it is laid out in a way that we do not know or holds values of
// another kind. A missing file is ERROR_ABSENT. On failure none is open. The store must outlive
// them.
MUST_USE bool btrees_open(Store *store, const char *const *directories, size_t count, TypeKind kind,
                          Btree **trees, Error *error);
// Takes NULL too.
void btree_close(Btree *tree);

// Adds the ids of the entries with one of the values, which ascend and are as key_of_slot gives
// them. It adds the number of entries that it had to read to `*entries_read`.
MUST_USE bool btree_search(Btree *tree, const Bytes *values, size_t count, RowAddresses *ids,
                           uint64_t *entries_read, Error *error);
