// What the files of this folder share.
#pragma once

#include "table/commit/commit.h"

typedef enum {
    ALTER_ADD,
    ALTER_DROP,
    ALTER_RENAME
} AlterKind;

typedef struct {
    AlterKind kind;
    char *old_name; // NULL for ADD
    char *new_name; // NULL for DROP
    Schema added;   // the new column alone, with ids from 0
} Alteration;

// It lives in the arena. An error points at the mistake.
MUST_USE bool alteration_parse(const char *text, Arena *arena, Alteration *change, Error *error);

// Goes through the fields of the rows that a MemWAL holds. Refuses if unflushed ones have a column
// by one of the two names alone, which may be NULL. Raises `highest_id` to any id that it meets.
MUST_USE bool pending_fields_survey(Snapshot *base, const char *const names[2], int32_t *highest_id,
                                    Error *error);

// The highest field id that a table is known to have used. A column that took such an id would
// show another's values. Start with the id -1.
typedef struct {
    int32_t highest;
    uint64_t searched_to; // the versions up to this one have been read
} UsedIds;

// Counts the version's schema, its data files, and the record that used_ids_record left.
MUST_USE bool used_ids_add_version(UsedIds *used, Snapshot *base, Error *error);
// Lance leaves no record when it drops a column, and its restore takes ours back.
MUST_USE bool used_ids_add_history(UsedIds *used, Store *store, Error *error);
MUST_USE bool used_ids_record(const UsedIds *used, NextVersion *next, Error *error);

// Removes the indexes and the data files that `remaining` has no use for.
MUST_USE bool drop_leftovers(NextVersion *next, const Schema *remaining, const char *column,
                             Error *error);
