// Searches one of Lance's B-trees: an index segment of a base table, or an SSTable's `_pk_index`.
#pragma once

#include "columnar/condition/condition.h"
#include "columnar/row_source.h"
#include "table/manifest.h"
#include "util/vector.h"

#define BTREE_TYPE_URL "/lance.table.BTreeIndexDetails"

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

// Lance 0.38 to 1.0 dropped the entries of deleted rows in a compaction and kept the old directory
// of pages. Each page that is read is checked against it, and once one differs the tree is stale,
// and its answers may lack rows. Entries were only dropped, so a value between two pages is absent.
bool btree_is_stale(const Btree *tree);

typedef struct {
    const Bytes *items; // they ascend, and are as key_of_slot gives them
    size_t count;
    bool are_folded; // they are as key_fold_text gives them, and stand for all text that is alike
} BtreeValues;

// Adds the ids of the entries with one of the values. It adds the number of entries that it had to
// read to `*entries_read`.
MUST_USE bool btree_search(Btree *tree, BtreeValues values, RowAddresses *ids,
                           uint64_t *entries_read, Error *error);

// How many entries must be read to find those that pass the conditions of its column, whose field
// this is. UINT64_MAX where the tree holds another type.
uint64_t btree_count_to_sift(const Btree *tree, ColumnConditions own, const Field *field);
// Adds their ids. Some condition must be narrow.
MUST_USE bool btree_sift(Btree *tree, ColumnConditions own, const Field *field, RowAddresses *ids,
                         Error *error);

typedef void BtreeVisit(void *context, Bytes value, uint64_t id);

// Goes through the entries that are not NULL, until the tree turns out to be stale.
MUST_USE bool btree_walk(Btree *tree, BtreeVisit *visit, void *context, Error *error);

// A tree holds the stored bytes of a JSON field, and not its text. So this gives the schema in
// which to read the field for a tree. It borrows from `table`.
MUST_USE bool btree_row_schema(const Schema *table, const Field *field, Arena *arena,
                               Schema *schema, Error *error);

// Whether an index of a base table is a B-tree of one column.
bool index_is_btree(const Pb__Index *index);
// Whether it is one like those that we write.
bool btree_is_plain(const Pb__Index *index);
// Whether its ids are stable row ids.
bool btree_holds_row_ids(const Manifest *manifest, const Pb__Index *index);
// Replaces `runs` with those of a fragment's physical rows, of which it has `rows`, in their order.
MUST_USE bool btree_list_row_ids(const Manifest *manifest, const Pb__Fragment *fragment,
                                 uint64_t rows, RowRanges *runs, Error *error);
// Whether its ids are the addresses of rows in this version.
MUST_USE bool btree_holds_addresses(Manifest *manifest, const Pb__Index *index, bool *holds,
                                    Error *error);
