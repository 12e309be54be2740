// The type of a column in a column list, in SQL's words or in Lance's.
#pragma once

#include "upkeep/create/tokens.h"

typedef struct {
    const char *logical_type; // of the innermost items
    size_t list_depth;        // how many lists of any length lie around them
} ColumnType;

MUST_USE bool column_type_parse(Tokens *tokens, ColumnType *type, Error *error);
