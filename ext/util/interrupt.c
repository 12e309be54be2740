// Asks whether to stop, and rations the lines of progress.
#include "util/interrupt.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { // milliseconds
    FIRST_LINE_AFTER = 3000,
    BETWEEN_LINES = 1000,
    LONGEST_SILENCE = 4000 // after a line was due
};

static int64_t steady_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

ProgressLog progress_start(void (*log)(const char *line), const char *call) {
    return (ProgressLog){log, call, steady_now() + FIRST_LINE_AFTER, pthread_self()};
}

static bool is_due(const ProgressLog *progress, int64_t delay) {
    return progress && pthread_equal(progress->thread, pthread_self()) &&
           steady_now() >= progress->due + delay;
}

void progress_report(Interrupt interrupt, const char *format, ...) {
    ProgressLog *progress = interrupt.progress;
    if (!is_due(progress, 0))
        return;
    char text[1024], line[sizeof text + 64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(line, sizeof line, "%s: %s", progress->call, text);
    progress->log(line);
    progress->due = steady_now() + BETWEEN_LINES;
}

bool interrupt_check(Interrupt interrupt, Error *error) {
    if (is_due(interrupt.progress, LONGEST_SILENCE))
        progress_report(interrupt, "still at work");
    return !(interrupt.requested && interrupt.requested(interrupt.context)) ||
           fail_as(error, ERROR_INTERRUPTED, "interrupted");
}
