// Creates one object until the store refuses, and reads its token back.
#include "store/bucket/bucket.h"

#include "store/bucket/job.h"
#include "util/limits.h"
#include "util/random.h"

// Google and R2 take one write a second to a name, and may count those that they refuse. Writers
// that start together therefore spread over these, each in a directory of its own below this one.
#define SPARES_DIRECTORY STORE_MARKER_NAME "-spares/"

enum {
    SPARE_COUNT = 1024
};

// One empty object, which stays, so that no right to delete is needed.
typedef struct {
    Bucket *bucket;
    const char *key;
    bool yields;                             // to another writer that has just used the name
    bool refused, found, has_token, crowded; // at the last look
} FitnessTrial;

static const Rope nothing;

static void run_probing(FitnessTrial *probe, StoreRequest *first, StoreRequest *second) {
    Job jobs[2];
    job_init(&jobs[0], probe->bucket, first);
    if (second) {
        job_init(&jobs[1], probe->bucket, second);
        jobs[0].task.next = &jobs[1].task;
    }
    jobs[0].probing = jobs[1].probing = true;
    jobs[0].yields = probe->yields;
    http_run(&(HttpBatch){&probe->bucket->http, &jobs[0].task, COUNT_OF(jobs)});
    probe->crowded = jobs[0].crowded && first->error.kind == ERROR_FAILED;
}

static bool ended_well(const StoreRequest *request, ErrorKind expected, Error *error) {
    if (request->error.kind == ERROR_NONE || request->error.kind == expected)
        return true;
    *error = request->error;
    return fail_within(error, "testing the store with %s", request->key);
}

// Tries to create the object and reads it, in one round trip.
static bool look(FitnessTrial *probe, Error *error) {
    StoreRequest requests[] = {
        {.operation = STORE_CREATE, .key = probe->key, .content = &nothing},
        {.operation = STORE_READ, .key = probe->key, .limit = LIMIT_SMALL_FILE_BYTES},
    };
    StoreRequest *create = &requests[0], *read = &requests[1];
    run_probing(probe, create, read);
    probe->refused = create->error.kind == ERROR_TAKEN;
    probe->found = read->error.kind == ERROR_NONE;
    probe->has_token = probe->found && read->data.size > 0;
    bool ok = ended_well(create, ERROR_TAKEN, error) && ended_well(read, ERROR_ABSENT, error);
    store_request_free(read);
    return ok;
}

// A copy of the table may have brought the object here without its metadata.
static bool rewrite(FitnessTrial *probe, Error *error) {
    StoreRequest request = {.operation = STORE_REPLACE, .key = probe->key, .content = &nothing};
    run_probing(probe, &request, NULL);
    return ended_well(&request, ERROR_NONE, error);
}

static bool look_at_spare(FitnessTrial *probe, Error *error) {
    uint16_t random;
    if (!random_fill(&random, sizeof random, error))
        return false;
    int directory = (int)(strlen(probe->key) - strlen(STORE_MARKER_NAME));
    probe->key =
        arena_printf(&probe->bucket->memory, "%.*s" SPARES_DIRECTORY "%d/" STORE_MARKER_NAME,
                     directory, probe->key, random % SPARE_COUNT);
    return probe->key ? look(probe, error) : fail_no_memory(error);
}

static bool look_first(FitnessTrial *probe, Error *error) {
    probe->yields = true;
    bool ok = look(probe, error);
    probe->yields = false;
    return ok || (probe->crowded && look_at_spare(probe, error));
}

static bool examine(FitnessTrial *probe, Error *error) {
    const Service *service = probe->bucket->service;
    if (!look_first(probe, error))
        return false;
    if (probe->refused && probe->has_token)
        return true;
    if ((probe->refused && probe->found && !rewrite(probe, error)) || !look(probe, error))
        return false;
    if (!probe->refused)
        return fail(error, "the store ignores %s, so it cannot keep two writers apart",
                    service->condition);
    if (!probe->found)
        return fail(error, "the store says both that %s exists and that it does not", probe->key);
    return probe->has_token || fail(error,
                                    "the store drops user metadata (%s), so a writer could not "
                                    "recognise its own object after a lost reply",
                                    service->token_header);
}

bool bucket_check_fitness(Bucket *bucket, const char *key, Error *error) {
    if (bucket->facts.fit_for_writers)
        return true;
    // In the key's top directory a writer has rights, and only directories mean anything to
    // readers.
    const char *slash = strchr(key, '/');
    FitnessTrial probe = {bucket};
    probe.key = arena_printf(&bucket->memory, "%.*s" STORE_MARKER_NAME,
                             slash ? (int)(slash + 1 - key) : 0, key);
    if (!probe.key)
        return fail_no_memory(error);
    if (!examine(&probe, error))
        return false;
    bucket->facts.fit_for_writers = true;
    bucket_remember(bucket);
    return true;
}
