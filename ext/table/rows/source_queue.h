// The rows of many sources, one after another. Those that come next are opened side by side, so
// that thousands of small ones do not each wait for the store.
#pragma once

#include "columnar/row_source.h"
#include "store/crew.h"

typedef struct {
    RowSource *source;
    SourceBatch first;
    bool has_first;
} OpenedAhead;

typedef struct SourceQueue SourceQueue;

// Set the first group of members and leave the rest zero. A user embeds it as its first member.
struct SourceQueue {
    Crew *crew;
    size_t count;
    uint64_t ahead_bytes; // bounds the sources that are open at once
    // About how much memory reading that one takes.
    uint64_t (*bytes)(const SourceQueue *queue, size_t item);
    // Runs on any thread. No two items that are open together have the same `item % CREW_READERS`.
    bool (*open)(SourceQueue *queue, size_t item, Store *store, RowSource **source, Error *error);

    size_t current;    // the item of the last batch
    size_t first, end; // those that were opened together
    atomic_size_t decoded_bytes;
    OpenedAhead ahead[CREW_READERS];
};

// As row_source_next.
MUST_USE bool source_queue_next(SourceQueue *queue, SourceBatch *rows, Error *error);
void source_queue_free(SourceQueue *queue);
