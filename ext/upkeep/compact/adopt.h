// For a table with a column that we can read but not write, such as a dictionary, a map or JSON.
// The data file of each SSTable is copied whole into the base table, and the rows that lose are
// masked. Only Lance can have flushed such SSTables.
#pragma once

#include "upkeep/compact/new_files.h"
#include "upkeep/compact/winners.h"

// The first column that cannot be written, or NULL.
const Field *schema_find_unwritable(const Schema *schema);

// Refuses, by the column's name, a schema whose data files do not hold all that their rows need.
MUST_USE bool adopt_check_schema(const Schema *schema, Error *error);

// Refuses a file that would not be a sound part of the base table.
MUST_USE bool adopt_sstable(Store *store, Snapshot *base, DataFileVersion version,
                            const ListedSstable *sstable, Winners *winners, NewFiles *files,
                            Error *error);
