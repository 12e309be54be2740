// parallel_run: every task once, on no more threads than allowed, and the first error.
#include "util/limits.h"
#include "util/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#undef fail
#include <cmocka.h>

enum {
    TASKS = 200
};

typedef struct {
    pthread_t caller;
    size_t meet;       // the first tasks wait until this many have started
    size_t first_fail; // 0 for none
    atomic_size_t started, running, most_running, elsewhere, open_to_signals, foreign_checks;
    atomic_int runs[TASKS];
} Tally;

static bool count_task(void *context, size_t index, Error *error) {
    Tally *tally = context;
    size_t running = ++tally->running, most = tally->most_running;
    while (running > most && !atomic_compare_exchange_weak(&tally->most_running, &most, running))
        continue;
    tally->started++;
    for (time_t end = time(NULL) + 20; tally->started < tally->meet && time(NULL) < end;)
        sched_yield();
    if (!pthread_equal(pthread_self(), tally->caller)) {
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, NULL, &blocked);
        tally->elsewhere++;
        tally->open_to_signals += !sigismember(&blocked, SIGINT);
    }
    tally->runs[index]++;
    tally->running--;
    return !tally->first_fail || index < tally->first_fail ||
           fail_as(error, ERROR_FAILED, "task %zu", index);
}

static bool run_tasks(Tally *tally, const char *threads, ParallelWork work, Error *error) {
    setenv("LANCE_SQLITE_THREADS", threads, 1);
    tally->caller = pthread_self();
    work.task = count_task;
    work.context = tally;
    work.count = TASKS;
    return parallel_run(&work, error);
}

static void each_task_runs_once_on_the_threads_allowed(void **state) {
    (void)state;
    for (int round = 0; round < 3; round++) {
        Tally tally = {.meet = 3};
        Error error;
        assert_true(run_tasks(&tally, "3", (ParallelWork){.bytes = GIB}, &error));
        for (size_t i = 0; i < TASKS; i++)
            assert_int_equal(tally.runs[i], 1);
        assert_int_equal(tally.most_running, 3);
        assert_int_equal(tally.open_to_signals, 0);
    }
}

static void little_work_or_a_limit_of_one_starts_no_thread(void **state) {
    (void)state;
    Tally little = {0}, limited = {0};
    Error error;
    assert_true(run_tasks(&little, "4", (ParallelWork){.bytes = KIB}, &error));
    assert_true(run_tasks(&limited, "1", (ParallelWork){.waits = true}, &error));
    assert_int_equal(little.started + limited.started, 2 * TASKS);
    assert_int_equal(little.elsewhere + limited.elsewhere, 0);
}

static void the_lowest_failure_is_reported_and_ends_the_run(void **state) {
    (void)state;
    Tally tally = {.meet = 4, .first_fail = 1};
    Error error;
    assert_false(run_tasks(&tally, "4", (ParallelWork){.waits = true}, &error));
    assert_string_equal(error.message, "task 1");
    assert_true(tally.started < 10);
}

static bool interrupt_later(void *context) {
    Tally *tally = context;
    tally->foreign_checks += !pthread_equal(pthread_self(), tally->caller);
    return tally->started >= 5;
}

static void only_the_caller_checks_for_an_interrupt(void **state) {
    (void)state;
    Tally alone = {0}, helped = {.meet = 2};
    Error error;
    assert_false(
        run_tasks(&alone, "1", (ParallelWork){.interrupt = {interrupt_later, &alone}}, &error));
    assert_int_equal(error.kind, ERROR_INTERRUPTED);
    assert_int_equal(alone.started, 5);
    ParallelWork work = {.waits = true, .interrupt = {interrupt_later, &helped}};
    assert_true(run_tasks(&helped, "2", work, &error) || error.kind == ERROR_INTERRUPTED);
    assert_true(helped.elsewhere > 0);
    assert_int_equal(helped.foreign_checks, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_on_the_threads_allowed),
        cmocka_unit_test(little_work_or_a_limit_of_one_starts_no_thread),
        cmocka_unit_test(the_lowest_failure_is_reported_and_ends_the_run),
        cmocka_unit_test(only_the_caller_checks_for_an_interrupt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
