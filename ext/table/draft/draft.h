// The changes that a transaction has made to one version of a table, and that its commit turns into
// the next: new rows, and the addresses of deleted ones. New rows go to data files as they gather,
// so memory holds only the last of them. A draft is counted.
#pragma once

#include "columnar/key_list.h"
#include "columnar/row_source.h"
#include "table/commit/commit.h"

// New rows have addresses in this fragment, which no version that takes a commit can have.
#define DRAFT_FRAGMENT UINT32_MAX
#define NO_ROW UINT64_MAX

typedef struct Draft Draft;

// It has one reference and retains `base`, or is NULL.
MUST_USE Draft *draft_create(Snapshot *base, Error *error);
// Makes `*holder`, which may be NULL, hold `draft`, which may be NULL too.
void draft_hold(Draft **holder, Draft *draft);
Snapshot *draft_base(const Draft *draft);

// ---- Changes. One that fails changes nothing.

// When the rows in memory go to a file. 0 stands for the default.
typedef struct {
    uint64_t rows, bytes;
} DraftLimits;

// To add a row, append a value to each column of this batch, whose `row_count` is then the row's
// place, and either add or drop it. Look-ups and deletions may come in between. NULL on failure.
MUST_USE Batch *draft_open_row(Draft *draft, DraftLimits limits, Error *error);
// The row takes the place of a live one, and so its stable row id, unless that is NO_ROW.
MUST_USE bool draft_add_row(Draft *draft, uint64_t replaced, Error *error);
void draft_drop_row(Draft *draft);

// The row must be a live one of the base or the draft.
MUST_USE bool draft_delete(Draft *draft, uint64_t address, Error *error);
bool draft_has_deleted(const Draft *draft, uint64_t address);

// Counts the changes so far.
uint64_t draft_mark(const Draft *draft);
// Undoes the later ones, and removes the files that only they need.
void draft_rollback_to(Draft *draft, uint64_t mark);

// ---- Reading

// The draft as it was at some time, which stays readable until a rollback goes behind it.
typedef struct {
    Draft *draft;
    uint64_t rows;
    size_t deletions;
} DraftState;

DraftState draft_state(Draft *draft);

// Sets the bits of the rows that it has deleted, in a batch of the base or of the draft.
MUST_USE bool draft_hide(DraftState state, const SourceBatch *rows, Buffer *scratch,
                         uint8_t *hidden, Error *error);

// A source of new rows, deleted ones too, which gives none until it is started. `schema` has the
// base's fields, and its key is what look-ups go by. The draft and the schema must outlive it, and
// `wanted` need not.
MUST_USE bool draft_rows_open(Draft *draft, const Schema *schema, const bool *wanted,
                              RowSource **source, Error *error);
// Starts it on the rows that there are now. With `keys` it leaves out most that have none of them.
MUST_USE bool draft_rows_start(RowSource *source, const KeyList *keys, Error *error);

// ---- Committing

typedef struct {
    Snapshot *latest; // as far as the caller knows
    // Fails if the changes may not be made to `base`, as far as their own rows do not decide that.
    bool (*check)(void *context, Snapshot *base, Error *error);
    void *context;
    TableWatch *watch; // as in Operation
} DraftCommit;

// Finds most conflicts that a commit on `latest` would, and writes nothing.
MUST_USE bool draft_check(Draft *draft, Snapshot *latest, Error *error);

// Makes one version, unless the changes cancel out. It is ERROR_CONFLICT if another writer has
// deleted or moved a row that the draft deletes, or added one of its keys. The caller has seen to
// the table's catalog. Afterwards the draft takes no changes, and can be read if this succeeded.
MUST_USE bool draft_commit(Draft *draft, DraftCommit request, Committed *committed, Error *error);
