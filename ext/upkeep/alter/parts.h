// What the files of this folder share.
#pragma once

#include "table/commit/commit.h"
#include "table/commit/used_ids.h"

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

// Removes the indexes and the data files that `remaining` has no use for.
MUST_USE bool drop_leftovers(NextVersion *next, const Schema *remaining, const char *column,
                             Error *error);
