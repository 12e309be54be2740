// Searches one of Lance's B-trees: an index segment of a base table, or an SSTable's `_pk_index`.
#pragma once

#include "columnar/row_source.h"
#include "store/store.h"
#include "util/vector.h"

typedef struct Btree Btree;
typedef VECTOR(uint64_t) RowAddresses;

// `directory` ends in a slash. `*tree` stays NULL, with no error, where the files are missing, are
// laid out in a way that we do not know, or hold values of another kind. The store must outlive it.
MUST_USE bool btree_open(Store *store, const char *directory, TypeKind kind, Btree **tree,
                         Error *error);
// Takes NULL too.
void btree_close(Btree *tree);

// Adds the ids of the entries with one of the values, which ascend and are as key_of_slot gives
// them. It adds the number of entries that it had to read to `*entries_read`.
MUST_USE bool btree_search(Btree *tree, const Bytes *values, size_t count, RowAddresses *ids,
                           uint64_t *entries_read, Error *error);
