// One pass of a compaction, in the steps that compact.h lists. The rows that it writes are numbered
// from 0 across all its files, and such a number is called a place.
#pragma once

#include "columnar/key_set.h"
#include "table/commit/commit.h"
#include "table/write/fragment_writer.h"
#include "table/write/row_lineage.h"
#include "upkeep/compact/sstable_queue.h"

#define NO_PLACE UINT64_MAX

// Shards have no order among themselves, so readers get both rows of a key that lies in two, and a
// compaction that kept either would change what they see.
//
// Fails if a key of the pass is pending or unflushed in another shard too, unless the preferred
// shard's row will be the last to land. It holds only the keys of the pass and of one shard's WAL.
MUST_USE bool overlap_check(Crew *crew, const Schema *schema, const Backlog *backlog,
                            const PassPlan *plan, const CompactRequest *request, Error *error);

// The newest row of each key. Zeroed, it is empty. A table without a key has only a count of
// places.
typedef struct {
    KeySet keys;             // tombstones included
    VECTOR(uint64_t) places; // numbered like `keys`; NO_PLACE for a tombstone
    uint64_t place_count;
    VECTOR(uint64_t) masked; // places that hold a row which must not show, rising

    bool expects_disjoint; // then a key in two shards is an error
    bool met_overlap;      // and this says that it was that error

    Buffer losers;
    const ListedSstable *reading;
    size_t first_of_shard, first_of_sstable; // numbers of keys
} Winners;

// Hides the rows that lose, and gives the others the next places. With `keeps_losers` every row
// gets one, and the losers are masked. SSTables come newest first, and their rows in order.
MUST_USE bool winners_judge(Winners *winners, const ListedSstable *from, SourceBatch *rows,
                            bool keeps_losers, Error *error);
void winners_free(Winners *winners);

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

    KeySet seen;
    VECTOR(FragmentChange *) outcomes; // numbered like `seen`
    Arena memory;
} BaseScan;

// Zeroed, it has not begun.
typedef struct {
    Snapshot *origin; // the version that it was planned on
    PassPlan plan;
    Winners winners;
    NewFiles files;
    FragmentWriter writer;
    BaseScan base;
    uint64_t rows_written, rows_removed;
} Pass;

// Refuses a table whose keys we cannot compare or whose files we cannot write.
MUST_USE bool pass_check_schema(Pass *pass, Error *error);
// Then writes the files of `pass->plan` for `pass->origin`.
MUST_USE bool pass_run(Pass *pass, Crew *crew, uint64_t max_bytes, Error *error);
// Finds the rows of a version whose keys the pass has, and writes deletion files for them. It uses
// the crew's table and readers.
MUST_USE bool pass_scan_base(Pass *pass, Crew *crew, Snapshot *snapshot, Error *error);
void base_scan_free(BaseScan *scan);
// Makes one Update of its rows, its deletions and its marks, on the version that it last scanned.
MUST_USE bool pass_apply(Pass *pass, NextVersion *next, Error *error);
void pass_free(Pass *pass);

// For a table with a column that we can read but not write, such as a vector of booleans,
// the data file of each SSTable is copied whole, and the rows that lose are masked.

// The first column that cannot be written, or NULL.
const Field *schema_find_unwritable(const Schema *schema);

// Refuses, by the column's name, a schema whose data files do not hold all that their rows need.
MUST_USE bool adopt_check_schema(const Schema *schema, Error *error);

// Refuses a file that would not be a sound part of the base table.
MUST_USE bool adopt_sstable(Pass *pass, const ListedSstable *sstable, Error *error);
