// Opens sources and decodes their first batches in parallel, and hands the batches over in order.
#include "table/rows/source_queue.h"

#include "util/parallel.h"

#define OPENING_BYTES (32 * KIB) // opening even the smallest costs as much as decoding this
// Where requests do not wait, fresh memory costs more than reading further ahead would save.
#define NEAR_AHEAD_BYTES (4 * MIB)

// Rows that compress well take far more than their files let on.
static bool open_one(void *context, size_t index, Error *error) {
    SourceQueue *queue = context;
    OpenedAhead *opened = &queue->ahead[index];
    Store *store = crew_reader(queue->crew, index, error);
    if (!store || !queue->open(queue, queue->first + index, store, &opened->source, error))
        return false;
    if (queue->decoded_bytes > queue->ahead_bytes)
        return true;
    opened->has_first = row_source_next(opened->source, &opened->first, error);
    if (opened->has_first && opened->first.batch)
        queue->decoded_bytes += batch_memory(opened->first.batch);
    return opened->has_first;
}

static bool open_ahead(SourceQueue *queue, Error *error) {
    size_t most = size_min(CREW_READERS, queue->count - queue->current), count = 0;
    bool waits = !queue->crew->table->traits.cheap_requests;
    uint64_t room = waits ? queue->ahead_bytes : size_min(queue->ahead_bytes, NEAR_AHEAD_BYTES);
    uint64_t bytes = 0;
    for (; count < most; count++) {
        uint64_t own = size_min(queue->bytes(queue, queue->current + count), GIB);
        if (count && bytes + own > room)
            break;
        bytes += own;
    }
    queue->first = queue->current;
    queue->end = queue->current + count;
    queue->decoded_bytes = 0;
    return parallel_run(&(ParallelWork){open_one, queue, count, bytes + count * OPENING_BYTES,
                                        waits, queue->crew->interrupt},
                        error);
}

bool source_queue_next(SourceQueue *queue, SourceBatch *rows, Error *error) {
    for (*rows = (SourceBatch){0}; queue->current < queue->count; queue->current++) {
        if (!interrupt_check(queue->crew->interrupt, error) ||
            (queue->current == queue->end && !open_ahead(queue, error)))
            return false;
        OpenedAhead *opened = &queue->ahead[queue->current - queue->first];
        if (opened->has_first)
            *rows = opened->first;
        else if (!row_source_next(opened->source, rows, error))
            return false;
        opened->has_first = false;
        if (rows->batch)
            return true;
        row_source_close(opened->source);
        opened->source = NULL;
    }
    return true;
}

void source_queue_free(SourceQueue *queue) {
    for (size_t i = 0; i < CREW_READERS; i++)
        row_source_close(queue->ahead[i].source);
}
