// What the files of this folder share.
#pragma once

#include "table/draft/draft.h"
#include "table/index/key_map.h"
#include "table/rows/fragment_rows.h"
#include "table/write/fragment_writer.h"

// New rows that have gone to a data file.
typedef struct {
    uint64_t first, count; // a rollback can leave fewer than the file has
    uint64_t serial;       // no other part of the draft has had it
    FragmentWriter writer; // has its one fragment
    NewFiles file;
} DraftPart;

typedef struct {
    uint64_t address;
    uint32_t rows_before; // that had been added
    bool is_replaced;     // by the next of them
} DraftDeletion;

typedef struct {
    uint64_t id; // first, for order_by_u64
    Buffer bits; // for each offset up to the highest that was ever deleted
} DeletedBits;

// Where the values of the key, or of a column that stands for it, lie among the new rows.
typedef struct {
    const Field *first_member;
    size_t member_count;
    KeyMap map; // a rollback leaves entries behind, which look-ups may give
    uint64_t mapped_rows;
} DraftIndex;

struct Draft {
    size_t references;
    Snapshot *base;

    uint64_t row_count;
    VECTOR(DraftPart *) parts;
    uint64_t parts_made;
    Batch tail; // the rows after those of the parts

    VECTOR(DraftDeletion) deletions; // in the order they came
    VECTOR(DeletedBits) deleted;     // by id

    Buffer highest_key, scratch; // keys that ascend need no index
    VECTOR(DraftIndex) indexes;
};

static inline uint64_t draft_tail_start(const Draft *draft) {
    return draft->row_count - draft->tail.row_count;
}

static inline bool deleted_bits_have(const DeletedBits *rows, uint32_t offset) {
    return rows && offset / 8 < rows->bits.size && bitmap_get(rows->bits.data, offset);
}

// NULL if nothing of that fragment was ever deleted.
DeletedBits *draft_deleted_in(const Draft *draft, uint64_t fragment_id);

// Writes the tail, or its live rows, as a part that is not yet the draft's. NULL on failure. If one
// file cannot hold them, the first rows leave the tail for parts that are.
MUST_USE DraftPart *draft_write_tail(Draft *draft, bool only_live, Error *error);
// Removes its file, unless that was kept. Takes NULL too.
void draft_part_free(DraftPart *part, Store *store);

// From rows.c. Starts a source on the rows from this number on.
MUST_USE bool draft_rows_start_at(RowSource *source, uint64_t first, Error *error);

// From keys.c. The first is for the tail's open row. The second appends the addresses of rows that
// may have the keys, in no order.
MUST_USE bool draft_note_key(Draft *draft, Error *error);
MUST_USE bool draft_find_keys(Draft *draft, const Schema *schema, const KeyList *keys,
                              RowAddresses *addresses, Error *error);

// From rebase.c.

// A fragment of the version that a commit builds on, and the rows that the draft deletes in it.
typedef struct {
    Pb__Fragment *fragment;
    uint32_t *offsets; // ascending
    size_t count;
} Touched;

typedef struct {
    Touched *items; // by id
    size_t count;
} TouchedFragments;

// The deleted ones among `count` offsets from `first` on, counted from there. False without memory.
bool deleted_bits_list(const DeletedBits *rows, uint64_t first, uint64_t count, Arena *arena,
                       Touched *touched);
// Finds the draft's deletions in `latest`, and fails with ERROR_CONFLICT unless they and its keys
// still fit there. It does not look at what `latest` has deleted.
MUST_USE bool draft_rebase(Draft *draft, Snapshot *latest, Arena *arena, TouchedFragments *touched,
                           Error *error);
// Says that another writer has taken a row that the draft deletes, and is false.
bool draft_fail_for_lost_row(const Draft *draft, Error *error);

// From lineage.c.

// The rows of a new fragment, by their numbers in the draft.
typedef struct {
    Pb__Fragment *fragment;
    uint64_t first, count; // physical rows beyond these were rolled back
    bool lacks_deleted;
} AddedFragment;

// Gives their rows ids and versions, in a table with stable row ids.
MUST_USE bool draft_number_rows(const Draft *draft, TouchedFragments touched,
                                const AddedFragment *added, size_t count, NextVersion *next,
                                Error *error);
