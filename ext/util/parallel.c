// Starts helper threads for one call, hands out its tasks, and joins the threads.
#include "util/parallel.h"

#include "util/limits.h"
#include "util/text.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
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

    // Only the calling thread uses these.
    long most_busy;
    size_t wanted, started;
    pthread_t helpers[MOST_THREADS];
} Run;

// The helpers of the whole process, less the threads that only wait for others. A child that is
// forked during a call inherits a count that is a little off, which affects only its speed.
static atomic_long busy_helpers;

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
size_t parallel_thread_limit(size_t otherwise) {
    const char *text = getenv("LANCE_SQLITE_THREADS");
    uint64_t limit;
    if (text && text_to_u64(bytes_of_text(text), &limit))
        return size_min(size_max(limit, 1), MOST_THREADS);
    return otherwise;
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

static bool run_next_task(Run *run, Interrupt interrupt) {
    const ParallelWork *work = run->work;
    size_t index = atomic_fetch_add(&run->next, 1);
    Error error;
    if (index >= work->count)
        return false;
    if (!interrupt_check(interrupt, &error) || !work->task(work->context, index, &error))
        record_failure(run, index, &error);
    return true;
}

static void *help(void *run) {
    while (run_next_task(run, (Interrupt){0}))
        continue;
    atomic_fetch_sub(&busy_helpers, 1);
    return NULL;
}

// The host's signal handlers must not run on our threads, so those start with signals blocked.
bool parallel_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

// This is tried before each task, because another call may have given up a thread since.
static void start_helpers(Run *run) {
    while (run->started < run->wanted && atomic_load(&run->next) + 1 < run->work->count) {
        bool allowed = atomic_fetch_add(&busy_helpers, 1) < run->most_busy;
        if (allowed && parallel_start_thread(&run->helpers[run->started], help, run)) {
            run->started++;
            continue;
        }
        atomic_fetch_sub(&busy_helpers, 1);
        if (allowed)
            run->wanted = run->started;
        return;
    }
}

static void join_helpers(Run *run) {
    atomic_fetch_sub(&busy_helpers, 1);
    for (size_t i = 0; i < run->started; i++)
        pthread_join(run->helpers[i], NULL);
    atomic_fetch_add(&busy_helpers, 1);
}

void parallel_wait(pthread_cond_t *condition, pthread_mutex_t *lock) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    atomic_fetch_sub(&busy_helpers, 1);
    pthread_cond_timedwait(condition, lock, &until);
    atomic_fetch_add(&busy_helpers, 1);
}

bool parallel_run(const ParallelWork *work, Error *error) {
    Run run = {.work = work,
               .failure_lock = PTHREAD_MUTEX_INITIALIZER,
               .failed_index = SIZE_MAX,
               .error = error};
    size_t threads =
        work->waits ? work->count : size_min(work->count, work->bytes / BYTES_PER_THREAD);
    if (threads > 1) {
        size_t limit = parallel_thread_limit(
            work->waits ? DEFAULT_MOST_THREADS : size_min(core_count(), DEFAULT_MOST_THREADS));
        run.most_busy = (long)limit - 1;
        run.wanted = size_min(threads, limit) - 1;
    }
    do
        start_helpers(&run);
    while (run_next_task(&run, work->interrupt));
    if (run.started)
        join_helpers(&run);
    pthread_mutex_destroy(&run.failure_lock);
    return run.failed_index == SIZE_MAX;
}
