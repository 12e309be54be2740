// Opens SSTables and decodes their first batches in parallel, and hands the batches over in order.
#include "upkeep/compact/sstable_queue.h"

#include "util/parallel.h"

#define OPENING_BYTES (32 * KIB) // opening even the smallest costs as much as decoding this
// Where requests do not wait, fresh memory costs more than reading further ahead would save.
#define NEAR_AHEAD_BYTES (4 * MIB)

static const ListedSstable *sstable_at(const SstableQueue *queue, size_t place) {
    return queue->sstables->items[queue->backwards ? queue->sstables->count - 1 - place : place];
}

static bool open_one(void *context, size_t index, Error *error) {
    SstableQueue *queue = context;
    OpenedAhead *opened = &queue->ahead[index];
    Store *store = crew_reader(queue->crew, index, error);
    const char *directory = sstable_at(queue, queue->first + index)->directory;
    opened->sstable.base = queue->base;
    opened->has_first = store &&
                        sstable_open(store, directory, queue->schema, &opened->sstable, error) &&
                        sstable_source(&opened->sstable, queue->wanted, &opened->source, error) &&
                        row_source_next(opened->source, &opened->first, error);
    return opened->has_first;
}

static void close_one(OpenedAhead *opened) {
    row_source_close(opened->source);
    sstable_close(&opened->sstable);
    *opened = (OpenedAhead){0};
}

static bool open_ahead(SstableQueue *queue, Error *error) {
    size_t most = size_min(CREW_READERS, queue->sstables->count - queue->current);
    bool waits = !queue->crew->table->traits.cheap_requests;
    uint64_t room = waits ? queue->ahead_bytes : size_min(queue->ahead_bytes, NEAR_AHEAD_BYTES);
    uint64_t bytes = 0;
    queue->first = queue->current;
    for (queue->count = 0; queue->count < most; queue->count++) {
        uint64_t own = size_min(sstable_at(queue, queue->first + queue->count)->bytes, GIB);
        if (queue->count && bytes + own > room)
            break;
        bytes += own;
    }
    return parallel_run(&(ParallelWork){open_one, queue, queue->count,
                                        bytes + queue->count * OPENING_BYTES, waits,
                                        queue->crew->interrupt},
                        error);
}

bool sstable_queue_next(SstableQueue *queue, SourceBatch *rows, const ListedSstable **from,
                        Error *error) {
    for (*rows = (SourceBatch){0}; queue->current < queue->sstables->count; queue->current++) {
        if (!interrupt_check(queue->crew->interrupt, error) ||
            (queue->current == queue->first + queue->count && !open_ahead(queue, error)))
            return false;
        OpenedAhead *opened = &queue->ahead[queue->current - queue->first];
        if (opened->has_first)
            *rows = opened->first;
        else if (!row_source_next(opened->source, rows, error))
            return false;
        opened->has_first = false;
        *from = sstable_at(queue, queue->current);
        if (rows->batch)
            return true;
        close_one(opened);
    }
    return true;
}

void sstable_queue_free(SstableQueue *queue) {
    for (size_t i = 0; i < CREW_READERS; i++)
        close_one(&queue->ahead[i]);
}
