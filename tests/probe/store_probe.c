// A store around the real one that shows each request to the test, which may make it fail.
#include "probe.h"
#include "store/store.h"

#include <stdlib.h>

typedef enum {
    VERDICT_RUN,
    VERDICT_FAIL,       // nothing reaches the real store
    VERDICT_LOSE_REPLY, // the real store does it, and the caller is told that it failed
} Verdict;

typedef Verdict (*Observer)(StoreOperation operation, const char *key, size_t index_in_batch);

typedef struct {
    Store base;
    Store *real;
} ProbedStore;

static Observer observer;

PROBE void probe_observe_store(Observer next);
void probe_observe_store(Observer next) {
    observer = next;
}

static void run(Store *base, StoreRequest *requests, size_t count) {
    Store *real = ((ProbedStore *)base)->real;
    real->interrupt = base->interrupt;
    size_t lost = count;
    for (size_t i = 0; observer && i < count; i++) {
        Verdict verdict = observer(requests[i].operation, requests[i].key, i);
        if (verdict == VERDICT_FAIL)
            fail(&requests[i].error, "%s/%s: injected fault", base->uri, requests[i].key);
        else if (verdict == VERDICT_LOSE_REPLY)
            lost = i;
    }
    real->run(real, requests, count);
    if (lost < count) {
        requests[lost].maybe_done = requests[lost].operation == STORE_CREATE;
        fail(&requests[lost].error, "%s/%s: injected fault", base->uri, requests[lost].key);
    }
}

static bool start(Store *base, StoreRequest *request) {
    Store *real = ((ProbedStore *)base)->real;
    return real->start(real, request);
}

static void stage(Store *base, const StoreRequest *create) {
    Store *real = ((ProbedStore *)base)->real;
    real->stage(real, create);
}

static bool lock(Store *base, StoreLock kind, Error *error) {
    Store *real = ((ProbedStore *)base)->real;
    return real->lock(real, kind, error);
}

static void unlock(Store *base) {
    Store *real = ((ProbedStore *)base)->real;
    real->unlock(real);
}

static void close_store(Store *base) {
    Store *real = ((ProbedStore *)base)->real;
    real->uri = real->location = NULL; // shared with the wrapper, and already freed
    store_close(real);
    free(base);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
bool __real_store_open(const char *uri, Interrupt interrupt, Store **store, Error *error);
bool __wrap_store_open(const char *uri, Interrupt interrupt, Store **store, Error *error);
// NOLINTEND(bugprone-reserved-identifier)

bool __wrap_store_open(const char *uri, Interrupt interrupt, Store **store, Error *error) {
    Store *real;
    *store = NULL;
    if (!__real_store_open(uri, interrupt, &real, error))
        return false;
    ProbedStore *probed = malloc(sizeof *probed);
    if (!probed) {
        store_close(real);
        return fail_no_memory(error);
    }
    *probed = (ProbedStore){*real, real};
    probed->base.lock = real->lock ? lock : NULL;
    probed->base.unlock = unlock;
    probed->base.run = run;
    probed->base.start = real->start ? start : NULL;
    probed->base.stage = real->stage ? stage : NULL;
    probed->base.close = close_store;
    *store = &probed->base;
    return true;
}
