// Counts the threads that the library tries to start, and lets the test refuse them.
#include "probe.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_int attempts;
static atomic_bool refusing;

// Gives the number of attempts since the last call, and says whether later ones fail.
PROBE int probe_thread_attempts(bool refuse);
int probe_thread_attempts(bool refuse) {
    refusing = refuse;
    return atomic_exchange(&attempts, 0);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
// NOLINTEND(bugprone-reserved-identifier)

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    attempts++;
    return refusing ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
}
