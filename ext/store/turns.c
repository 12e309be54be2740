// The calling thread gives each lane its turn, and sends what they all wait for as one batch.
#include "store/turns.h"

#include "util/limits.h"
#include "util/parallel.h"
#include "util/text.h"
#include "util/vector.h"

#define MOST_BYTES_READ (64 * MIB) // by the tasks under way, beyond which only the oldest goes on
#define MOST_BYTES_UNFORESEEN (256 * MIB) // in one batch of several tasks

enum {
    MOST_LANES = 16
};

typedef struct {
    Turns *turns;
    pthread_t thread;
    pthread_cond_t woken;
    StoreRequest *requests; // that it waits for
    size_t count;
    size_t task, bytes_read;
    size_t bytes_wanted; // by its requests, once a first try has shown that
    bool was_cut_short, has_ended;
} Lane;

struct Turns {
    Store *store;
    const StoreTasks *tasks;
    size_t next, failed_index; // the latter is SIZE_MAX while nothing has failed
    Error *error;

    pthread_mutex_t lock; // whoever has the turn holds it
    pthread_cond_t woken;
    Lane *current; // NULL for the calling thread
    Lane lanes[MOST_LANES];
    size_t lane_count;
};

static void take_tasks(Turns *turns, Lane *lane) {
    const StoreTasks *tasks = turns->tasks;
    while (turns->next < tasks->count && turns->failed_index == SIZE_MAX) {
        size_t index = lane->task = turns->next++;
        lane->bytes_read = 0;
        Error error;
        if (!tasks->task(tasks->context, index, &error) && index < turns->failed_index) {
            turns->failed_index = index;
            *turns->error = error;
        }
    }
}

static void await_turn(Turns *turns, Lane *own) {
    while (turns->current != own)
        pthread_cond_wait(own ? &own->woken : &turns->woken, &turns->lock);
}

static void pass_turn(Turns *turns, Lane *to) {
    turns->current = to;
    pthread_cond_signal(to ? &to->woken : &turns->woken);
}

static void *run_lane(void *context) {
    Lane *lane = context;
    Turns *turns = lane->turns;
    pthread_mutex_lock(&turns->lock);
    await_turn(turns, lane);
    take_tasks(turns, lane);
    lane->has_ended = true;
    pass_turn(turns, NULL);
    pthread_mutex_unlock(&turns->lock);
    return NULL;
}

void turns_run(Turns *turns, StoreRequest *requests, size_t count) {
    Lane *lane = turns->current;
    lane->requests = requests;
    lane->count = count;
    pass_turn(turns, NULL);
    await_turn(turns, lane);
    if (!lane->was_cut_short) {
        for (size_t i = 0; i < count; i++)
            lane->bytes_read += requests[i].data.size;
        return;
    }
    for (size_t i = 0; i < count; i++)
        lane->bytes_wanted += size_min(requests[i].info.size, MOST_BYTES_UNFORESEEN);
    lane->was_cut_short = false;
    store_run(turns->store, requests, count);
    lane->bytes_wanted = 0;
}

// Any other request may be filling something that the tasks share.
static bool may_wait(const Turns *turns, const Lane *lane) {
    bool may = true;
    for (const StoreRequest *each = lane->requests; each < lane->requests + lane->count; each++)
        may &= text_starts_with(each->key, turns->tasks->directory) && !each->keeps_turn;
    return may;
}

static bool is_never_interrupted(void *context) {
    (void)context;
    return false;
}

// A task that takes the store's interrupt away, as to clean up after one, is served at once.
static void give_turn(Turns *turns, Lane *lane) {
    Store *store = turns->store;
    Interrupt callers = store->interrupt, own = {is_never_interrupted};
    for (;; lane->count = 0) {
        store->turns = turns;
        store->interrupt = own;
        pass_turn(turns, lane);
        await_turn(turns, NULL);
        own = store->interrupt;
        store->turns = NULL;
        store->interrupt = own.requested ? callers : own;
        if (lane->has_ended || (own.requested && may_wait(turns, lane)))
            return;
        store->run(store, lane->requests, lane->count);
    }
}

// A task behind a failed one is finished only while that takes little memory.
static size_t choose_lanes(Turns *turns, Lane **chosen) {
    size_t count = 0, bytes = 0, oldest = 0;
    for (Lane *lane = turns->lanes; lane < turns->lanes + turns->lane_count; lane++) {
        if (lane->has_ended)
            continue;
        oldest = count && chosen[oldest]->task < lane->task ? oldest : count;
        bytes += lane->bytes_read + lane->bytes_wanted;
        chosen[count++] = lane;
    }
    if (bytes <= MOST_BYTES_READ)
        return count;
    chosen[0] = chosen[oldest];
    for (size_t i = 0; chosen[0]->task > turns->failed_index && i < chosen[0]->count; i++)
        fail_as(&chosen[0]->requests[i].error, ERROR_INTERRUPTED, "interrupted");
    return 1;
}

// An object that is read whole may have any size. So it gets only a share of the batch's bytes at
// first, and if it needs more, its lane asks again.
static void add_to_batch(const Lane *lane, size_t share, StoreRequest *batch) {
    bool may_ask_again = !lane->bytes_wanted;
    for (size_t i = 0; i < lane->count; i++)
        may_ask_again &= lane->requests[i].operation == STORE_READ;
    memcpy(batch, lane->requests, lane->count * sizeof *batch);
    for (size_t i = 0; may_ask_again && i < lane->count; i++)
        batch[i].limit = size_min(batch[i].limit, share);
}

static void take_from_batch(Lane *lane, const StoreRequest *batch) {
    for (size_t i = 0; i < lane->count; i++) {
        uint64_t limit = lane->requests[i].limit;
        lane->was_cut_short |= batch[i].error.kind == ERROR_OVER_LIMIT && batch[i].limit < limit &&
                               batch[i].info.size > batch[i].limit;
        lane->requests[i] = batch[i];
        lane->requests[i].limit = limit;
    }
}

// False if no lane waits. Without memory for a batch, one goes alone.
static bool run_waiting(Turns *turns) {
    Store *store = turns->store;
    Lane *chosen[MOST_LANES];
    size_t count = choose_lanes(turns, chosen), total = 0;
    for (size_t i = 0; i < count; i++)
        total += chosen[i]->count;
    if (!total)
        return false;
    StoreRequest *batch = count > 1 ? malloc(total * sizeof *batch) : NULL, *at = batch;
    if (!batch) {
        store->run(store, chosen[0]->requests, chosen[0]->count);
        chosen[0]->count = 0;
        return true;
    }
    for (size_t i = 0; i < count; at += chosen[i++]->count)
        add_to_batch(chosen[i], MOST_BYTES_UNFORESEEN / total, at);
    store->run(store, batch, total);
    at = batch;
    for (size_t i = 0; i < count; chosen[i++]->count = 0) {
        take_from_batch(chosen[i], at);
        at += chosen[i]->count;
    }
    free(batch);
    return true;
}

static void start_lanes(Turns *turns) {
    size_t most = size_min(turns->tasks->count, parallel_thread_limit(MOST_LANES));
    if (turns->store->traits.requests_at_once == 1 || turns->store->turns || most < 2)
        return;
    for (; turns->lane_count < size_min(most, MOST_LANES); turns->lane_count++) {
        Lane *lane = &turns->lanes[turns->lane_count];
        *lane = (Lane){turns, .woken = PTHREAD_COND_INITIALIZER};
        if (!parallel_start_thread(&lane->thread, run_lane, lane))
            return;
    }
}

bool store_run_tasks(Store *store, const StoreTasks *tasks, Error *error) {
    Turns turns = {
        store, tasks, 0, SIZE_MAX, error, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    start_lanes(&turns);
    if (!turns.lane_count) {
        take_tasks(&turns, &(Lane){0});
        return turns.failed_index == SIZE_MAX;
    }
    Lane *end = turns.lanes + turns.lane_count;
    pthread_mutex_lock(&turns.lock);
    do
        for (Lane *lane = turns.lanes; lane < end; lane++)
            if (!lane->has_ended && !lane->count)
                give_turn(&turns, lane);
    while (run_waiting(&turns));
    pthread_mutex_unlock(&turns.lock);
    for (Lane *lane = turns.lanes; lane < end; lane++) {
        pthread_join(lane->thread, NULL);
        pthread_cond_destroy(&lane->woken);
    }
    pthread_cond_destroy(&turns.woken);
    pthread_mutex_destroy(&turns.lock);
    return turns.failed_index == SIZE_MAX;
}
