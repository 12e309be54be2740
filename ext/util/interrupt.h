// How a long call in the layers below SQLite keeps in touch with the user: it learns that it is to
// stop, and says how far it has come.
#pragma once

#include "util/error.h"

#include <pthread.h>
#include <stdint.h>

typedef struct {
    void (*log)(const char *line);
    const char *call; // which starts each line
    int64_t due;      // when the next line may be logged, in milliseconds of a steady clock
    pthread_t thread; // the only one that logs
} ProgressLog;

typedef struct {
    bool (*requested)(void *context); // NULL: never. Cheap enough to call for each file.
    void *context;
    ProgressLog *progress; // NULL: nobody listens
} Interrupt;

// Nothing is logged in the first seconds, and then at most a line a second.
ProgressLog progress_start(void (*log)(const char *line), const char *call);

// Cheap enough to call for each file or batch, on any thread.
void progress_report(Interrupt interrupt, const char *format, ...) PRINTF_LIKE(2);

// Where no loop has reported for a while, it also logs that the call is still at work.
MUST_USE bool interrupt_check(Interrupt interrupt, Error *error);
