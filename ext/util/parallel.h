// Runs independent tasks on several threads. The threads start and end inside the call, so a fork
// between calls is safe. A task must not call SQLite, and so must not check an Interrupt.
#pragma once

#include "util/interrupt.h"

#include <pthread.h>
#include <stddef.h>

typedef struct {
    // Called once for each index below `count`, in ascending order of their starts, so put long
    // tasks first. After a failure or an interrupt no further task starts.
    bool (*task)(void *context, size_t index, Error *error);
    void *context;
    size_t count;
    // About how many bytes the tasks work through together. Little work stays on the calling
    // thread, because a thread costs as much as encoding tens of kilobytes.
    size_t bytes;
    // The tasks wait for a disk, so `bytes` and the number of cores do not limit their threads.
    bool waits;
    Interrupt interrupt; // checked by the calling thread alone, between its tasks
} ParallelWork;

// The calling thread works too, and does everything if no thread can be started. All calls in the
// process, nested ones included, share the limit of LANCE_SQLITE_THREADS. The error is that of the
// failed task with the lowest index.
MUST_USE bool parallel_run(const ParallelWork *work, Error *error);

// As pthread_cond_wait, in a task, but for at most a second. Meanwhile another call may start a
// thread in its place.
void parallel_wait(pthread_cond_t *condition, pthread_mutex_t *lock);

// For threads of another kind. The first is LANCE_SQLITE_THREADS, or else `otherwise`.
size_t parallel_thread_limit(size_t otherwise);
MUST_USE bool parallel_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
