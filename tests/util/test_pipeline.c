// pipeline_run: each item through each stage in order, within its slots, on any number of threads.
#include "util/pipeline.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#undef fail
#include <cmocka.h>

enum {
    ITEMS = 500
};

typedef struct {
    pthread_t caller;
    size_t items, failing_item; // the last stage fails at that one, unless it is 0
    size_t made, passed, taken;
    size_t first[PIPELINE_SLOTS], second[PIPELINE_SLOTS];
    size_t elsewhere[PIPELINE_MOST_STAGES];
    atomic_size_t out_of_order;
} Line;

static void note_thread(Line *line, size_t stage) {
    line->elsewhere[stage] += !pthread_equal(pthread_self(), line->caller);
}

static bool make(void *context, size_t slot, bool *is_over, Error *error) {
    Line *line = context;
    (void)error;
    note_thread(line, 0);
    *is_over = line->made == line->items;
    line->first[slot] = *is_over ? 0 : ++line->made;
    return true;
}

static bool pass(void *context, size_t slot, Error *error) {
    Line *line = context;
    (void)error;
    note_thread(line, 1);
    line->out_of_order += line->first[slot] != ++line->passed;
    line->second[slot] = line->first[slot];
    return true;
}

static bool take(void *context, size_t slot, Error *error) {
    Line *line = context;
    note_thread(line, 2);
    line->out_of_order += line->second[slot] != ++line->taken;
    return line->taken != line->failing_item || fail_as(error, ERROR_FAILED, "the last stage");
}

static bool run(Line *line, const char *threads, Pipeline pipeline, Error *error) {
    setenv("LANCE_SQLITE_THREADS", threads, 1);
    line->caller = pthread_self();
    return pipeline_run(
        &(Pipeline){make, {pass, take}, line, pipeline.interrupt, pipeline.callers_stage}, error);
}

static void items_keep_their_order_and_one_stage_its_thread(void **state) {
    static const char *const threads[] = {"1", "2", "8"};
    (void)state;
    for (size_t i = 0; i < 9; i++) {
        Line line = {.items = ITEMS};
        Error error;
        assert_true(run(&line, threads[i / 3], (Pipeline){.callers_stage = i % 3}, &error));
        assert_int_equal(line.taken, ITEMS);
        assert_int_equal(line.out_of_order, 0);
        assert_int_equal(line.elsewhere[i % 3], 0);
    }
}

static void a_failure_ends_the_earlier_stages(void **state) {
    (void)state;
    Line line = {.items = ITEMS, .failing_item = 7};
    Error error;
    assert_false(run(&line, "8", (Pipeline){0}, &error));
    assert_string_equal(error.message, "the last stage");
    assert_int_equal(line.taken, 7);
    assert_in_range(line.made, 7, 6 + 2 * PIPELINE_SLOTS);
}

static bool has_made_ten(void *line) {
    return ((Line *)line)->made >= 10;
}

static void an_interrupt_ends_them_all(void **state) {
    (void)state;
    Line line = {.items = ITEMS};
    Error error;
    assert_false(run(&line, "8", (Pipeline){.interrupt = {has_made_ten, &line}}, &error));
    assert_int_equal(error.kind, ERROR_INTERRUPTED);
    assert_int_equal(line.made, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_keep_their_order_and_one_stage_its_thread),
        cmocka_unit_test(a_failure_ends_the_earlier_stages),
        cmocka_unit_test(an_interrupt_ends_them_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
