// Where each request is a round trip, lets tasks that wait for their own directories share their
// batches. Each has a thread, but only one runs at a time, always in the same order. So a task sees
// the work of others only across a request for its own directory, and needs no locks.
#pragma once

#include "store/store.h"

typedef struct {
    // Called once for each index below `count`, in order. After a failure no further task starts,
    // and later ones may be interrupted. It must not call SQLite, and hears of an interrupt only
    // through its requests.
    bool (*task)(void *context, size_t index, Error *error);
    void *context;
    size_t count;
    const char *directory; // holds those of the tasks
} StoreTasks;

// Where batches save nothing, it is a plain loop. The error is that of the lowest index.
MUST_USE bool store_run_tasks(Store *store, const StoreTasks *tasks, Error *error);

// For store_run, in a task.
void turns_run(Turns *turns, StoreRequest *requests, size_t count);
