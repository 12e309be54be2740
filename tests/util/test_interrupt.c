// Lines of progress are rationed. The tests move the time that is due, and never wait.
#include "util/interrupt.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

static char last_line[100];
static int lines;

static void note(const char *line) {
    snprintf(last_line, sizeof last_line, "%s", line);
    lines++;
}

static void *report_elsewhere(void *interrupt) {
    progress_report(*(Interrupt *)interrupt, "from another thread");
    return NULL;
}

static void progress_is_silent_at_first_and_then_rationed(void **state) {
    (void)state;
    ProgressLog progress = progress_start(note, "call");
    Interrupt interrupt = {.progress = &progress};
    Error error;
    progress_report(interrupt, "step %d", 1);
    assert_int_equal(lines, 0);

    progress.due -= 3000;
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, report_elsewhere, &interrupt), 0);
    pthread_join(other, NULL);
    assert_true(interrupt_check(interrupt, &error));
    progress_report(interrupt, "step %d", 2);
    progress_report(interrupt, "step %d", 3);
    assert_int_equal(lines, 1);
    assert_string_equal(last_line, "call: step 2");

    progress.due -= 5000;
    assert_true(interrupt_check(interrupt, &error) && interrupt_check(interrupt, &error));
    assert_int_equal(lines, 2);
    assert_string_equal(last_line, "call: still at work");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(progress_is_silent_at_first_and_then_rationed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
