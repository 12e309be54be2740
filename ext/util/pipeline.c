// Lets each thread run whichever stage is ready.
#include "util/pipeline.h"

#include "util/parallel.h"

typedef struct {
    const Pipeline *pipeline;
    size_t stages;
    pthread_t caller;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t done[PIPELINE_MOST_STAGES]; // items
    bool is_running[PIPELINE_MOST_STAGES];
    bool is_over, has_failed;
} Flow;

static bool is_ready(const Flow *flow, size_t stage) {
    const size_t *done = flow->done;
    return !flow->is_running[stage] && (stage ? done[stage] < done[stage - 1] : !flow->is_over) &&
           (stage + 1 == flow->stages || done[stage] - done[stage + 1] < PIPELINE_SLOTS);
}

static bool find_stage(const Flow *flow, bool is_caller, size_t *stage) {
    *stage = flow->pipeline->callers_stage;
    if (is_caller && is_ready(flow, *stage))
        return true;
    for (*stage = 0; *stage < flow->stages; ++*stage)
        if (*stage != flow->pipeline->callers_stage && is_ready(flow, *stage))
            return true;
    return false;
}

// The lock is held before and after.
static bool run_stage(Flow *flow, size_t stage, Error *error) {
    const Pipeline *pipeline = flow->pipeline;
    size_t slot = flow->done[stage] % PIPELINE_SLOTS;
    bool is_over = false;
    flow->is_running[stage] = true;
    pthread_mutex_unlock(&flow->lock);
    bool ok = stage ? pipeline->take[stage - 1](pipeline->context, slot, error)
                    : pipeline->make(pipeline->context, slot, &is_over, error);
    pthread_mutex_lock(&flow->lock);
    flow->is_running[stage] = false;
    flow->done[stage] += !is_over;
    flow->is_over |= is_over;
    pthread_cond_broadcast(&flow->changed);
    return ok;
}

static bool work(void *context, size_t worker, Error *error) {
    Flow *flow = context;
    bool ok = true, is_caller = pthread_equal(pthread_self(), flow->caller);
    (void)worker;
    pthread_mutex_lock(&flow->lock);
    while (!flow->has_failed && !(flow->is_over && flow->done[flow->stages - 1] == flow->done[0])) {
        size_t stage;
        if (find_stage(flow, is_caller, &stage))
            ok = run_stage(flow, stage, error);
        else
            parallel_wait(&flow->changed, &flow->lock);
        ok = ok && (!is_caller || interrupt_check(flow->pipeline->interrupt, error));
        flow->has_failed |= !ok;
    }
    pthread_cond_broadcast(&flow->changed);
    pthread_mutex_unlock(&flow->lock);
    return ok;
}

bool pipeline_run(const Pipeline *pipeline, Error *error) {
    Flow flow = {pipeline, 1, pthread_self(), PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                 {1}};
    while (flow.stages < PIPELINE_MOST_STAGES && pipeline->take[flow.stages - 1])
        flow.stages++;
    bool ok = pipeline->make(pipeline->context, 0, &flow.is_over, error) &&
              (flow.is_over ||
               parallel_run(&(ParallelWork){work, &flow, flow.stages, .waits = true}, error));
    pthread_cond_destroy(&flow.changed);
    pthread_mutex_destroy(&flow.lock);
    return ok;
}
