// Finds the rows of the base table whose keys a pass has, and writes deletion files for them.
#pragma once

#include "table/commit/row_lineage.h"
#include "upkeep/compact/new_files.h"
#include "upkeep/compact/winners.h"

// What the pass does to one fragment.
typedef struct {
    uint64_t id;
    uint64_t removed_rows;
    Pb__Fragment *updated; // with its new deletion file; NULL if it loses no row, or every row
    // With stable row ids, for each removed row: the place of its successor, and what it was.
    VECTOR(uint64_t) places;
    RowLineage *lineages;
} FragmentChange;

// Zeroed, it has seen nothing. It remembers each fragment as the manifest spelled it, so that a
// scan after a lost race reads only those that the other writer added or changed.
typedef struct {
    VECTOR(const FragmentChange *) changes; // of the last scan, in the manifest's order
    NewFiles files;

    KeySet seen;
    VECTOR(FragmentChange *) outcomes; // numbered like `seen`
    Arena memory;
} BaseScan;

// It uses the crew's table and readers. After a failure, the scan can only be freed.
MUST_USE bool base_scan(BaseScan *scan, Crew *crew, Snapshot *snapshot, const Winners *winners,
                        Error *error);
void base_scan_free(BaseScan *scan);
