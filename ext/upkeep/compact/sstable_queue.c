// Tells a queue of sources how to open SSTables.
#include "upkeep/compact/sstable_queue.h"

static const ListedSstable *sstable_at(const SourceQueue *sources, size_t item) {
    const SstableQueue *queue = (const SstableQueue *)sources;
    return queue->sstables->items[queue->backwards ? sources->count - 1 - item : item];
}

static uint64_t bytes_of(const SourceQueue *sources, size_t item) {
    return sstable_at(sources, item)->bytes;
}

static bool open_one(SourceQueue *sources, size_t item, Store *store, RowSource **source,
                     Error *error) {
    SstableQueue *queue = (SstableQueue *)sources;
    OpenSstable *sstable = &queue->opened[item % CREW_READERS];
    sstable_close(sstable);
    *sstable = (OpenSstable){.base = queue->base};
    return sstable_open(store, sstable_at(sources, item)->directory, queue->schema, sstable,
                        error) &&
           sstable_source(sstable, queue->wanted, source, error);
}

bool sstable_queue_next(SstableQueue *queue, SourceBatch *rows, const ListedSstable **from,
                        Error *error) {
    SourceQueue *sources = &queue->sources;
    sources->count = queue->sstables->count;
    sources->bytes = bytes_of;
    sources->open = open_one;
    store_progress(sources->crew->table, "read %zu of the %zu SSTables of a pass", sources->current,
                   sources->count);
    bool ok = source_queue_next(sources, rows, error);
    *from = ok && rows->batch ? sstable_at(sources, sources->current) : NULL;
    return ok;
}

void sstable_queue_free(SstableQueue *queue) {
    source_queue_free(&queue->sources);
    for (size_t i = 0; i < CREW_READERS; i++)
        sstable_close(&queue->opened[i]);
}
