// The rows of many SSTables, one after another.
#pragma once

#include "memwal/sstable/sstable_rows.h"
#include "table/rows/source_queue.h"
#include "upkeep/compact/backlog.h"

// Of `sources`, set `crew` and `ahead_bytes`. Leave `opened` zero.
typedef struct {
    SourceQueue sources;
    const Schema *schema;
    const bool *wanted; // as for sstable_rows_open
    const SstableList *sstables;
    bool backwards;
    Manifest *base; // as in OpenSstable
    OpenSstable opened[CREW_READERS];
} SstableQueue;

// As row_source_next, and `*from` is the batch's SSTable.
MUST_USE bool sstable_queue_next(SstableQueue *queue, SourceBatch *rows, const ListedSstable **from,
                                 Error *error);
void sstable_queue_free(SstableQueue *queue);
