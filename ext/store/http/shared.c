// The process's pool of connections, and its list of outages.
#include "store/http/shared.h"

#include "util/limits.h"

#include <pthread.h>
#include <time.h>

enum {
    IDLE_HANDLES = 16,
    LEAST_WIDTH = 4, // so that a join of a few buckets does not reconnect for each row
    KNOWN_OUTAGES = 16,
    SHORTEST_REST_MILLISECONDS = 2000,
    LONGEST_REST_MILLISECONDS = 30 * 1000,
    DOUBT_MILLISECONDS = 5 * 60 * 1000,
};

typedef struct {
    uint8_t endpoint[272];
    size_t size; // 0 in a free entry
    int64_t rests_until;
    Error cause;
} Outage;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    unsigned forks;
    Connections idle[IDLE_HANDLES];
    size_t idle_count, idle_width;
    Outage outages[KNOWN_OUTAGES];
    size_t next_outage;
} shared;

static void acquire(void) {
    pthread_mutex_lock(&mutex);
}

void shared_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

// The connections are abandoned, not closed: closing would end the parent's TLS sessions.
static void start_afresh_in_child(void) {
    shared.idle_count = shared.idle_width = 0;
    shared.forks++;
    shared_unlock();
}

static void watch_forks(void) {
    pthread_atfork(acquire, shared_unlock, start_afresh_in_child);
}

unsigned shared_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    acquire();
    return shared.forks + 1;
}

int64_t monotonic_milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool connections_take(size_t width, Connections *connections, Error *error) {
    shared_lock();
    *connections = shared.idle_count ? shared.idle[--shared.idle_count] : (Connections){0};
    shared.idle_width -= connections->width;
    shared_unlock();
    if (!connections->multi && !(connections->multi = libcurl.multi_init()))
        return fail_no_memory(error);
    connections->width = size_max(connections->width, size_max(width, LEAST_WIDTH));
    libcurl.multi_setopt(connections->multi, CURLMOPT_MAXCONNECTS, (long)connections->width);
    return true;
}

void connections_return(Connections connections) {
    shared_lock();
    bool kept = shared.idle_count < IDLE_HANDLES &&
                shared.idle_width + connections.width <= LIMIT_IDLE_CONNECTIONS;
    if (kept) {
        shared.idle[shared.idle_count++] = connections;
        shared.idle_width += connections.width;
    }
    shared_unlock();
    if (!kept)
        libcurl.multi_cleanup(connections.multi);
}

// Needs the lock.
static Outage *find_outage(Bytes endpoint) {
    for (Outage *outage = shared.outages; outage < shared.outages + KNOWN_OUTAGES; outage++)
        if (outage->size && bytes_equal((Bytes){outage->endpoint, outage->size}, endpoint))
            return outage;
    return NULL;
}

void outage_begin(Bytes endpoint, int64_t wasted_milliseconds, const Error *cause) {
    size_t rest = size_min(size_max((size_t)wasted_milliseconds, SHORTEST_REST_MILLISECONDS),
                           LONGEST_REST_MILLISECONDS);
    Outage fresh = {.size = endpoint.size,
                    .rests_until = monotonic_milliseconds() + (int64_t)rest,
                    .cause = *cause};
    if (endpoint.size > sizeof fresh.endpoint)
        return;
    memcpy(fresh.endpoint, endpoint.data, endpoint.size);
    shared_lock();
    Outage *known = find_outage(endpoint);
    *(known ? known : &shared.outages[shared.next_outage++ % KNOWN_OUTAGES]) = fresh;
    shared_unlock();
}

void outage_end(Bytes endpoint) {
    shared_lock();
    Outage *outage = find_outage(endpoint);
    if (outage)
        outage->size = 0;
    shared_unlock();
}

bool outage_check(Bytes endpoint, bool *in_doubt, Error *error) {
    shared_lock();
    const Outage *outage = find_outage(endpoint);
    int64_t left = outage ? outage->rests_until - monotonic_milliseconds() : 0;
    *in_doubt = outage && left > -DOUBT_MILLISECONDS;
    bool ok = left <= 0 || fail(error, "not asked for another %d s, since a moment ago: %s",
                                (int)((left + 999) / 1000), outage->cause.message);
    shared_unlock();
    return ok;
}
