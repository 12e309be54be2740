// Starts helper threads for one call, hands out its tasks, and joins the threads.
#include "util/parallel.h"

#include "util/limits.h"
#include "util/text.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64,
    DEFAULT_MOST_THREADS = 8
};

#define BYTES_PER_THREAD (128 * KIB)
#define STACK_BYTES (2 * MIB) // some C libraries give far less by default

typedef struct {
    const ParallelWork *work;
    atomic_size_t next;
    pthread_mutex_t failure_lock;
    size_t failed_index; // SIZE_MAX while nothing has failed
    Error *error;
} Run;

// Of the whole process. A child that is forked during a call inherits too high a count, which only
// makes it slower.
static atomic_size_t running_helpers;

static size_t core_count(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

// A value that is no number is passed over, since it can only affect speed.
static size_t thread_limit(bool waits) {
    const char *text = getenv("LANCE_SQLITE_THREADS");
    uint64_t limit;
    if (text && text_to_u64(bytes_of_text(text), &limit))
        return size_min(size_max(limit, 1), MOST_THREADS);
    return waits ? DEFAULT_MOST_THREADS : size_min(core_count(), DEFAULT_MOST_THREADS);
}

size_t parallel_width(void) {
    return thread_limit(false);
}

static void record_failure(Run *run, size_t index, const Error *error) {
    atomic_store(&run->next, run->work->count);
    pthread_mutex_lock(&run->failure_lock);
    if (index < run->failed_index) {
        run->failed_index = index;
        *run->error = *error;
    }
    pthread_mutex_unlock(&run->failure_lock);
}

static void take_tasks(Run *run, Interrupt interrupt) {
    const ParallelWork *work = run->work;
    Error error;
    for (size_t index; (index = atomic_fetch_add(&run->next, 1)) < work->count;)
        if (!interrupt_check(interrupt, &error) || !work->task(work->context, index, &error))
            record_failure(run, index, &error);
}

static void *help(void *run) {
    take_tasks(run, (Interrupt){0});
    atomic_fetch_sub(&running_helpers, 1);
    return NULL;
}

// The host's signal handlers must not run on our threads, so those start with signals blocked.
static size_t start_helpers(Run *run, size_t wanted, pthread_t *helpers) {
    size_t limit = thread_limit(run->work->waits), started = 0;
    pthread_attr_t attributes;
    if (limit == 1 || pthread_attr_init(&attributes) != 0)
        return 0;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    for (; started < size_min(wanted, limit - 1); started++)
        if (atomic_fetch_add(&running_helpers, 1) >= limit - 1 ||
            pthread_create(&helpers[started], &attributes, help, run) != 0) {
            atomic_fetch_sub(&running_helpers, 1);
            break;
        }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool parallel_run(const ParallelWork *work, Error *error) {
    Run run = {.work = work,
               .failure_lock = PTHREAD_MUTEX_INITIALIZER,
               .failed_index = SIZE_MAX,
               .error = error};
    size_t threads =
        work->waits ? work->count : size_min(work->count, work->bytes / BYTES_PER_THREAD);
    pthread_t helpers[MOST_THREADS];
    size_t started = threads > 1 ? start_helpers(&run, threads - 1, helpers) : 0;
    take_tasks(&run, work->interrupt);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    pthread_mutex_destroy(&run.failure_lock);
    return run.failed_index == SIZE_MAX;
}
