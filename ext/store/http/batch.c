// Drives libcurl's transfers, and decides when a failed one is tried again.
#include "store/http/batch.h"

#include "store/http/shared.h"
#include "util/limits.h"
#include "util/random.h"
#include "util/text.h"

#include <stdlib.h>

enum {
    POLL_MILLISECONDS = 50, // between looks at the interrupt
    FIRST_PAUSE_MILLISECONDS = 100,
    LONGEST_PAUSE_MILLISECONDS = 5000,
};

// Free without a task, running with a handle, and otherwise waiting for `resume_at`.
typedef struct {
    HttpTask *task;
    Exchange exchange;
    long failures;
    int64_t began_at, resume_at;
    size_t answers_before; // that the run had when the attempts began
    bool in_doubt;         // the endpoint was down a moment ago
} Slot;

typedef struct {
    const HttpBatch *batch;
    HttpTask *unstarted;
    size_t answers;
    CURLM *multi;
    Slot *slots;
    size_t slot_count;
} Run;

static void fail_unstarted(Run *run, const Error *error) {
    for (; run->unstarted; run->unstarted = run->unstarted->next)
        *run->unstarted->error = *error;
}

static void release(Run *run, Slot *slot) {
    if (run->batch->all_or_nothing && slot->task->error->kind != ERROR_NONE)
        fail_unstarted(run, slot->task->error);
    exchange_free(&slot->exchange);
    *slot = (Slot){0};
}

static Bytes endpoint_of(const Slot *slot) {
    return url_authority((const char *)slot->exchange.url.data);
}

static void start(Run *run, Slot *slot) {
    Error *error = slot->task->error;
    error->kind = ERROR_NONE;
    if (slot->failures == 0) {
        slot->began_at = monotonic_milliseconds();
        slot->answers_before = run->answers;
    }
    bool ok = slot->task->ask(slot->task, &slot->exchange) &&
              exchange_prepare(&slot->exchange, run->batch->options, error) &&
              outage_check(endpoint_of(slot), &slot->in_doubt, error) &&
              (libcurl.multi_add_handle(run->multi, slot->exchange.handle) == CURLM_OK ||
               fail_no_memory(error));
    if (!ok)
        release(run, slot);
}

// Doubles each time, and is partly random so that those who failed together return apart.
static int64_t pause_after(const Slot *slot) {
    int64_t pause = (int64_t)FIRST_PAUSE_MILLISECONDS << size_min((size_t)slot->failures - 1, 10);
    uint16_t random = 0;
    Error ignored;
    if (random_fill(&random, sizeof random, &ignored))
        pause -= pause / 2 * random / UINT16_MAX;
    pause += slot->task->extra_pause;
    const char *wish = exchange_header(&slot->exchange, "Retry-After");
    uint64_t seconds;
    if (wish && text_to_u64(bytes_of_text(wish), &seconds) && seconds > (uint64_t)pause / 1000)
        pause = (int64_t)size_min(seconds, LONGEST_PAUSE_MILLISECONDS) * 1000;
    return pause < LONGEST_PAUSE_MILLISECONDS ? pause : LONGEST_PAUSE_MILLISECONDS;
}

static bool schedule_retry(Run *run, Slot *slot) {
    Error *error = slot->task->error;
    bool silent = run->answers == slot->answers_before;
    if (++slot->failures < run->batch->options->max_attempts && !(silent && slot->in_doubt)) {
        slot->resume_at = monotonic_milliseconds() + pause_after(slot);
        return true;
    }
    if (slot->failures > 1)
        fail(error, "%s; tried %ld times", error->message, slot->failures);
    if (silent)
        outage_begin(endpoint_of(slot), monotonic_milliseconds() - slot->began_at, error);
    // With the endpoint gone, a thousand more requests would each wait as long for the same end.
    if (slot->exchange.status == 0)
        fail_unstarted(run, error);
    return false;
}

static void finish(Run *run, Slot *slot, CURLcode result) {
    Exchange *exchange = &slot->exchange;
    exchange_finish(exchange, result);
    libcurl.multi_remove_handle(run->multi, exchange->handle);
    run->answers += exchange->status != 0;
    if (exchange->status && slot->in_doubt)
        outage_end(endpoint_of(slot));
    HttpStep step = slot->task->answer(slot->task, exchange);
    if (step == HTTP_ADVANCES)
        slot->failures = 0;
    if (step == HTTP_ENDS_ALL)
        fail_unstarted(run, slot->task->error);
    if (step == HTTP_CONTINUES || step == HTTP_ADVANCES ||
        (step == HTTP_RETRIES && schedule_retry(run, slot)))
        exchange_free(exchange);
    else
        release(run, slot);
}

// True if any exchange had ended.
static bool finish_ended(Run *run) {
    bool any = false;
    int left;
    for (const CURLMsg *news; (news = libcurl.multi_info_read(run->multi, &left)); any = true) {
        for (Slot *slot = run->slots; slot < run->slots + run->slot_count; slot++) {
            if (slot->task && slot->exchange.handle == news->easy_handle) {
                finish(run, slot, news->data.result);
                break;
            }
        }
    }
    return any;
}

// Starts all that may start. Returns how long nothing more can, or -1 when the batch is done.
static int start_due(Run *run) {
    int64_t now = monotonic_milliseconds(), wait = POLL_MILLISECONDS;
    bool busy = false;
    for (Slot *slot = run->slots; slot < run->slots + run->slot_count; slot++) {
        if (slot->task && !slot->exchange.handle) {
            if (slot->resume_at <= now)
                start(run, slot);
            else if (slot->resume_at - now < wait)
                wait = slot->resume_at - now;
        }
        while (!slot->task && run->unstarted) {
            slot->task = run->unstarted;
            run->unstarted = slot->task->next;
            start(run, slot);
        }
        busy |= slot->task != NULL;
    }
    return busy ? (int)wait : -1;
}

static bool drive(Run *run, Error *error) {
    while (interrupt_check(run->batch->options->interrupt, error)) {
        int wait = start_due(run), running;
        if (wait < 0)
            return true;
        CURLMcode result = libcurl.multi_perform(run->multi, &running);
        if (result == CURLM_OK && !finish_ended(run))
            result = libcurl.multi_poll(run->multi, NULL, 0, wait, NULL);
        if (result != CURLM_OK)
            return fail(error, "libcurl: %s", libcurl.multi_strerror(result));
    }
    return false;
}

static void abandon_running(Run *run, const Error *error) {
    for (Slot *slot = run->slots; slot < run->slots + run->slot_count; slot++) {
        if (!slot->task)
            continue;
        if (slot->exchange.handle)
            libcurl.multi_remove_handle(run->multi, slot->exchange.handle);
        if (slot->task->abandon)
            slot->task->abandon(slot->task, &slot->exchange);
        *slot->task->error = *error;
        release(run, slot);
    }
}

void http_run(const HttpBatch *batch) {
    Run run = {batch, batch->first};
    for (const HttpTask *task = batch->first; task && run.slot_count < batch->most_at_once;
         task = task->next)
        run.slot_count++;
    if (run.slot_count == 0)
        return;
    run.slots = calloc(run.slot_count, sizeof *run.slots);
    Connections connections;
    Error error;
    bool ok = run.slots ? http_libraries_load(&error) &&
                              connections_take(run.slot_count, &connections, &error)
                        : fail_no_memory(&error);
    if (ok) {
        run.multi = connections.multi;
        ok = drive(&run, &error);
        if (!ok)
            abandon_running(&run, &error);
        connections_return(connections);
    }
    if (!ok)
        fail_unstarted(&run, &error);
    free(run.slots);
}
