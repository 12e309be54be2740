// One table of the `lance` module: the whole of a Lance table, as one of four views.
#pragma once

#include "sqlite/rows/table.h"
#include "sqlite/rows/views.h"

// They follow the table's own columns. The first two are the writer's.
typedef enum {
    HIDDEN_SHARD_ID,
    HIDDEN_TOMBSTONE,
    HIDDEN_SOURCE,
    HIDDEN_GENERATION,
    HIDDEN_COUNT
} HiddenColumn;

typedef struct Reading Reading;
typedef struct Changes Changes;

typedef struct {
    RowTable table;
    const char *at;
    ViewKind kind;
    bool packs_vectors;
    Schema columns;   // as declared; none when the table is broken
    bool has_key;     // one that can be looked up
    Error unwritable; // why, when the RowTable has no schema

    ViewCache *own_cache;       // with `at`; the connection keeps that of the latest version
    VECTOR(Reading *) readings; // those that cursors have open
    Changes *changes;           // NULL until a transaction changes rows
} LanceTable;
