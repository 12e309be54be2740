// What the files of this folder share.
#pragma once

#include "table/commit/commit.h"
#include "upkeep/create/columns.h"
#include "upkeep/create/create.h"

// The type of a column in a column list, in SQL's words or in Lance's.
typedef struct {
    const char *logical_type; // of the innermost items
    size_t list_depth;        // how many lists of any length lie around them
} ColumnType;

MUST_USE bool column_type_parse(Tokens *tokens, ColumnType *type, Error *error);

// The details of a new MemWAL index, as Lance itself would write them.
// They name no directory id, which Lance 13 would ignore and then erase. They maintain all indexes,
// since lancedb rejects a search by one that is not maintained. Refuses a key or a sharding that
// Lance could not write to. NULL with the error set.
MUST_USE Pb__MemWalDetails *mem_wal_details_create(const Schema *schema, ShardingChoice choice,
                                                   Arena *arena, Error *error);

// Whether the index may be named among the maintained ones. Naming any other would stop every
// writer of Lance 13 from opening.
bool mem_wal_can_name_index(const Schema *schema, const Pb__Index *index);

// Without their marks, old SSTables would override the base table and bring deleted rows back.
MUST_USE bool mem_wal_check_no_old_shards(Store *store, Error *error);

// Whether the version has that very entry for its MemWAL.
MUST_USE bool mem_wal_has_entry(Snapshot *snapshot, const Pb__Index *entry, bool *same,
                                Error *error);

// Refuses a key whose columns hold a NULL, even in a deleted row. `keyed` is the snapshot's schema
// with that key.
MUST_USE bool key_check_no_nulls(Snapshot *snapshot, const Schema *keyed, Error *error);

// Fails with all that would break for the program that uses the table, once MemWAL is on. `keyed`
// is the snapshot's schema with the key that it will have.
MUST_USE bool owner_check_unharmed(Snapshot *snapshot, const Schema *keyed, Error *error);
