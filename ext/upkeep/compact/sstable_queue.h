// The rows of many SSTables, one after another. Those that come next are opened side by side, so
// that thousands of small ones do not each wait for the store.
#pragma once

#include "columnar/row_source.h"
#include "memwal/sstable/sstable_rows.h"
#include "store/crew.h"
#include "upkeep/compact/backlog.h"

typedef struct {
    OpenSstable sstable;
    RowSource *source;
    SourceBatch first;
    bool has_first;
} OpenedAhead;

// Set the first group of members and leave the rest zero.
typedef struct {
    Crew *crew;
    const Schema *schema;
    const bool *wanted; // as for sstable_rows_open
    const SstableList *sstables;
    bool backwards;
    uint64_t ahead_bytes; // bounds the SSTables that are open at once
    Manifest *base;       // as in OpenSstable

    size_t current;                  // the place in the order of reading
    size_t first, count;             // the places of those in `ahead`
    OpenedAhead ahead[CREW_READERS]; // each has the reader of its index
} SstableQueue;

// As row_source_next, and `*from` is the batch's SSTable.
MUST_USE bool sstable_queue_next(SstableQueue *queue, SourceBatch *rows, const ListedSstable **from,
                                 Error *error);
void sstable_queue_free(SstableQueue *queue);
