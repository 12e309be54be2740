#include "store/s3/fitness.h"

#include "store/s3/batch.h"
#include "util/limits.h"

#define PROBE_NAME ".if-none-match"

// One empty object, which stays, so that no right to delete is needed.
typedef struct {
    Bucket *bucket;
    const Store *store;
    const char *key;
    bool refused, found, has_token; // at the last look
} Probe;

static const Rope nothing;

static bool ended_well(const StoreRequest *request, ErrorKind expected, Error *error) {
    if (request->error.kind == ERROR_NONE || request->error.kind == expected)
        return true;
    *error = request->error;
    return false;
}

// Tries to create the object and reads it, in one round trip.
static bool look(Probe *probe, Error *error) {
    StoreRequest requests[] = {
        {.operation = STORE_CREATE, .key = probe->key, .content = &nothing},
        {.operation = STORE_READ, .key = probe->key, .limit = LIMIT_SMALL_FILE_BYTES},
    };
    StoreRequest *create = &requests[0], *read = &requests[1];
    s3_run_batch(probe->bucket, probe->store, requests, COUNT_OF(requests), true);
    probe->refused = create->error.kind == ERROR_TAKEN;
    probe->found = read->error.kind == ERROR_NONE;
    probe->has_token = probe->found && read->data.size > 0;
    bool ok = ended_well(create, ERROR_TAKEN, error) && ended_well(read, ERROR_ABSENT, error);
    store_request_free(read);
    return ok;
}

// A copy of the table may have brought the object here without its metadata.
static bool rewrite(const Probe *probe, Error *error) {
    StoreRequest request = {.operation = STORE_REPLACE, .key = probe->key, .content = &nothing};
    s3_run_batch(probe->bucket, probe->store, &request, 1, true);
    return ended_well(&request, ERROR_NONE, error);
}

static bool examine(Probe *probe, Error *error) {
    if (!look(probe, error))
        return false;
    if (probe->refused && probe->has_token)
        return true;
    if ((probe->refused && probe->found && !rewrite(probe, error)) || !look(probe, error))
        return false;
    if (!probe->refused)
        return fail(error, "the store ignores If-None-Match, so it cannot keep two writers apart");
    if (!probe->found)
        return fail(error, "the store says both that %s exists and that it does not", probe->key);
    return probe->has_token ||
           fail(error, "the store drops user metadata (x-amz-meta-*), so a writer could not "
                       "recognise its own object after a lost reply");
}

bool s3_check_fitness(Bucket *bucket, const Store *store, const char *key, Error *error) {
    if (bucket->facts.fit_for_writers)
        return true;
    // In the key's top directory a writer has rights, and only directories mean anything to
    // readers.
    const char *slash = strchr(key, '/');
    Probe probe = {bucket, store};
    probe.key = arena_printf(&bucket->settings.memory, "%.*s" PROBE_NAME,
                             slash ? (int)(slash + 1 - key) : 0, key);
    if (!probe.key)
        return fail_no_memory(error);
    if (!examine(&probe, error))
        return false;
    bucket->facts.fit_for_writers = true;
    s3_bucket_remember(bucket->identity, &bucket->facts);
    return true;
}
