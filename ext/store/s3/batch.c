#include "store/s3/batch.h"

#include "store/s3/clock.h"
#include "store/s3/failure.h"
#include "store/s3/job.h"
#include "util/random.h"
#include "util/text.h"

#include <stdlib.h>

enum {
    POLL_MILLISECONDS = 50, // between looks at the interrupt
    FIRST_PAUSE_MILLISECONDS = 100,
    LONGEST_PAUSE_MILLISECONDS = 5000,
};

// Free without a request, running with a handle, and otherwise waiting for `resume_at`.
typedef struct {
    Job job;
    long failures;
    int64_t resume_at;
    bool renewed, redirected; // each is tried once
    const char *secret_key;   // of the credentials that signed the exchange
} Slot;

typedef struct {
    Bucket *bucket;
    const Store *store;
    StoreRequest *next, *end; // not started yet
    bool probing;
    CURLM *multi;
    Slot *slots;
    size_t slot_count;
} Batch;

void s3_fail_batch(const Store *store, StoreRequest *requests, size_t count, const Error *error) {
    for (StoreRequest *request = requests; request < requests + count; request++) {
        if (s3_request_is_open(request)) {
            request->error = *error;
            fail_in_object(&request->error, store, request->key);
        }
    }
}

static void fail_unstarted(Batch *batch, const Error *error) {
    s3_fail_batch(batch->store, batch->next, (size_t)(batch->end - batch->next), error);
    batch->next = batch->end;
}

static void release(Batch *batch, Slot *slot) {
    StoreRequest *request = slot->job.request;
    if (request->error.kind != ERROR_NONE)
        fail_in_object(&request->error, batch->store, request->key);
    job_free(&slot->job);
    *slot = (Slot){0};
}

static void start(Batch *batch, Slot *slot) {
    Job *job = &slot->job;
    Error *error = &job->request->error;
    error->kind = ERROR_NONE;
    slot->secret_key = batch->bucket->settings.credentials.secret_key;
    bool ok = job_ask(job, batch->bucket) &&
              exchange_prepare(&job->exchange, batch->bucket, error) &&
              (libcurl.multi_add_handle(batch->multi, job->exchange.handle) == CURLM_OK ||
               fail_no_memory(error));
    if (!ok)
        release(batch, slot);
}

// Doubles each time, and is partly random so that those who failed together return apart.
static int64_t pause_after(const Slot *slot) {
    int64_t pause = (int64_t)FIRST_PAUSE_MILLISECONDS << size_min((size_t)slot->failures - 1, 10);
    uint16_t random = 0;
    Error ignored;
    if (random_fill(&random, sizeof random, &ignored))
        pause -= pause / 2 * random / UINT16_MAX;
    const char *wish = exchange_header(&slot->job.exchange, "Retry-After");
    uint64_t seconds;
    if (wish && text_to_u64(bytes_of_text(wish), &seconds) && seconds > (uint64_t)pause / 1000)
        pause = (int64_t)size_min(seconds, LONGEST_PAUSE_MILLISECONDS) * 1000;
    return pause < LONGEST_PAUSE_MILLISECONDS ? pause : LONGEST_PAUSE_MILLISECONDS;
}

static bool schedule_retry(Batch *batch, Slot *slot) {
    Error *error = &slot->job.request->error;
    if (++slot->failures < batch->bucket->settings.max_attempts) {
        slot->resume_at = s3_milliseconds() + pause_after(slot);
        return true;
    }
    if (slot->failures > 1)
        fail(error, "%s; tried %ld times", error->message, slot->failures);
    // With the endpoint gone, a thousand more requests would each wait as long for the same end.
    if (slot->job.exchange.status == 0)
        fail_unstarted(batch, error);
    return false;
}

static JobState renew_credentials(Batch *batch, Slot *slot) {
    S3Settings *settings = &batch->bucket->settings;
    if (!settings->credential_process || slot->renewed)
        return JOB_DONE;
    slot->renewed = true;
    bool already_renewed = slot->secret_key != settings->credentials.secret_key;
    Error *error = &slot->job.request->error;
    if (already_renewed || s3_credentials_obtain(settings, batch->bucket->interrupt, error))
        return JOB_CONTINUES;
    settings->credential_process = NULL; // not again for each other request
    fail_unstarted(batch, error);
    return JOB_DONE;
}

static JobState follow_region(Bucket *bucket, Slot *slot, const char *region) {
    if (bucket->settings.region || slot->redirected)
        return JOB_DONE;
    slot->redirected = true;
    memcpy(bucket->facts.region, region, REGION_SIZE);
    s3_bucket_remember(bucket->identity, &bucket->facts);
    return JOB_CONTINUES;
}

static JobState handle_failure(Batch *batch, Slot *slot) {
    Job *job = &slot->job;
    Failure failure = s3_explain_failure(&job->exchange, batch->bucket, &job->request->error);
    switch (failure.kind) {
    case FAILURE_TRANSIENT:
        return JOB_RETRIES;
    case FAILURE_ABSENT:
        return job_answer_absent(job);
    case FAILURE_EXPIRED:
        return renew_credentials(batch, slot);
    case FAILURE_REGION:
        return follow_region(batch->bucket, slot, failure.region);
    default:
        return JOB_DONE;
    }
}

static void finish(Batch *batch, Slot *slot, CURLcode result) {
    Job *job = &slot->job;
    exchange_finish(&job->exchange, result);
    libcurl.multi_remove_handle(batch->multi, job->exchange.handle);
    JobState state = job_answer(job);
    if (state == JOB_CONTINUES && job->request->operation == STORE_LIST)
        slot->failures = 0; // each page has its own attempts
    if (state == JOB_FAILED)
        state = handle_failure(batch, slot);
    if (state == JOB_CONTINUES || (state == JOB_RETRIES && schedule_retry(batch, slot)))
        exchange_free(&job->exchange);
    else
        release(batch, slot);
}

// True if any exchange had ended.
static bool finish_ended(Batch *batch) {
    bool any = false;
    int left;
    for (const CURLMsg *news; (news = libcurl.multi_info_read(batch->multi, &left)); any = true) {
        for (Slot *slot = batch->slots; slot < batch->slots + batch->slot_count; slot++) {
            if (slot->job.request && slot->job.exchange.handle == news->easy_handle) {
                finish(batch, slot, news->data.result);
                break;
            }
        }
    }
    return any;
}

// Starts all that may start. Returns how long nothing more can, or -1 when the batch is done.
static int start_due(Batch *batch) {
    int64_t now = s3_milliseconds(), wait = POLL_MILLISECONDS;
    bool busy = false;
    for (Slot *slot = batch->slots; slot < batch->slots + batch->slot_count; slot++) {
        if (slot->job.request && !slot->job.exchange.handle) {
            if (slot->resume_at <= now)
                start(batch, slot);
            else if (slot->resume_at - now < wait)
                wait = slot->resume_at - now;
        }
        while (!slot->job.request && batch->next < batch->end) {
            StoreRequest *request = batch->next++;
            if (s3_request_is_open(request)) {
                slot->job = (Job){.request = request, .probing = batch->probing};
                start(batch, slot);
            }
        }
        busy |= slot->job.request != NULL;
    }
    return busy ? (int)wait : -1;
}

static bool drive(Batch *batch, Error *error) {
    while (interrupt_check(batch->bucket->interrupt, error)) {
        int wait = start_due(batch), running;
        if (wait < 0)
            return true;
        CURLMcode result = libcurl.multi_perform(batch->multi, &running);
        if (result == CURLM_OK && !finish_ended(batch))
            result = libcurl.multi_poll(batch->multi, NULL, 0, wait, NULL);
        if (result != CURLM_OK)
            return fail(error, "libcurl: %s", libcurl.multi_strerror(result));
    }
    return false;
}

static void abandon_running(Batch *batch, const Error *error) {
    for (Slot *slot = batch->slots; slot < batch->slots + batch->slot_count; slot++) {
        if (!slot->job.request)
            continue;
        if (slot->job.exchange.handle)
            libcurl.multi_remove_handle(batch->multi, slot->job.exchange.handle);
        job_abandon(&slot->job);
        slot->job.request->error = *error;
        release(batch, slot);
    }
}

void s3_run_batch(Bucket *bucket, const Store *store, StoreRequest *requests, size_t count,
                  bool probing) {
    Batch batch = {bucket, store, requests, requests + count, probing};
    batch.slot_count = size_min(count, LIMIT_S3_REQUESTS);
    batch.slots = calloc(batch.slot_count, sizeof *batch.slots);
    Connections connections;
    Error error;
    bool ok = batch.slots ? s3_connections_take(batch.slot_count, &connections, &error)
                          : fail_no_memory(&error);
    if (ok) {
        batch.multi = connections.multi;
        ok = drive(&batch, &error);
        if (!ok)
            abandon_running(&batch, &error);
        s3_connections_return(connections);
    }
    if (!ok)
        fail_unstarted(&batch, &error);
    free(batch.slots);
}
