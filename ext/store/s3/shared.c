#include "store/s3/shared.h"

#include "store/s3/credential_process.h"
#include "util/calendar.h"
#include "util/limits.h"
#include "util/text.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    IDLE_HANDLES = 16,
    LEAST_WIDTH = 4, // so that a join of a few buckets does not reconnect for each row
    KNOWN_BUCKETS = 64,
    RENEWAL_MARGIN_SECONDS = 300,
    WAIT_MILLISECONDS = 5,
};

typedef struct {
    char *name;
    BucketFacts facts;
} KnownBucket;

typedef struct {
    Buffer identity;
    Buffer output;
    int64_t renew_at;
} Printed;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    Connections idle[IDLE_HANDLES];
    size_t idle_count, idle_width;
    KnownBucket buckets[KNOWN_BUCKETS];
    size_t next_bucket;
    Printed printed;
    bool process_is_running;
} shared;

static void acquire(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

// The connections are abandoned, not closed: closing would end the parent's TLS sessions.
static void start_afresh_in_child(void) {
    shared.idle_count = shared.idle_width = 0;
    shared.process_is_running = false;
    unlock();
}

static void watch_forks(void) {
    pthread_atfork(acquire, unlock, start_afresh_in_child);
}

static void lock(void) {
    pthread_once(&once, watch_forks);
    acquire();
}

bool s3_connections_take(size_t width, Connections *connections, Error *error) {
    lock();
    *connections = shared.idle_count ? shared.idle[--shared.idle_count] : (Connections){0};
    shared.idle_width -= connections->width;
    unlock();
    if (!connections->multi && !(connections->multi = libcurl.multi_init()))
        return fail_no_memory(error);
    connections->width = size_max(connections->width, size_max(width, LEAST_WIDTH));
    libcurl.multi_setopt(connections->multi, CURLMOPT_MAXCONNECTS, (long)connections->width);
    return true;
}

void s3_connections_return(Connections connections) {
    lock();
    bool kept = shared.idle_count < IDLE_HANDLES &&
                shared.idle_width + connections.width <= LIMIT_S3_IDLE_CONNECTIONS;
    if (kept) {
        shared.idle[shared.idle_count++] = connections;
        shared.idle_width += connections.width;
    }
    unlock();
    if (!kept)
        libcurl.multi_cleanup(connections.multi);
}

// Needs the lock.
static bool reuse_printed(S3Settings *settings, Bytes identity) {
    const Printed *printed = &shared.printed;
    Credentials last, *refused = &settings->credentials;
    int64_t expires;
    Error ignored;
    if (!bytes_equal(identity, buffer_bytes(&printed->identity)) ||
        instant_now().seconds >= printed->renew_at ||
        !credential_process_parse(buffer_bytes(&printed->output), &last, &expires,
                                  &settings->memory, &ignored) ||
        (same_text(last.secret_key, refused->secret_key) &&
         same_text(last.session_token, refused->session_token)))
        return false;
    settings->credentials = last;
    return true;
}

static bool run_process(S3Settings *settings, Interrupt interrupt, Printed *fresh, Error *error) {
    int64_t expires;
    if (!credential_process_run(settings->credential_process, interrupt, &fresh->output, error) ||
        !credential_process_parse(buffer_bytes(&fresh->output), &settings->credentials, &expires,
                                  &settings->memory, error))
        return fail_within(error, "credential_process");
    int64_t half = (expires - instant_now().seconds) / 2;
    fresh->renew_at = expires - (half < RENEWAL_MARGIN_SECONDS ? half : RENEWAL_MARGIN_SECONDS);
    return true;
}

// One thread runs the process while the others wait for its result, each still interruptible.
static bool obtain(S3Settings *settings, Interrupt interrupt, Printed *fresh, Error *error) {
    for (bool our_turn = false; !our_turn;) {
        lock();
        bool reused = reuse_printed(settings, buffer_bytes(&fresh->identity));
        our_turn = !reused && !shared.process_is_running;
        shared.process_is_running |= our_turn;
        unlock();
        if (reused)
            return true;
        if (!our_turn && !interrupt_check(interrupt, error))
            return false;
        poll(NULL, 0, our_turn ? 0 : WAIT_MILLISECONDS);
    }
    bool ok = run_process(settings, interrupt, fresh, error);
    lock();
    shared.process_is_running = false;
    if (ok) {
        Printed stale = shared.printed;
        shared.printed = *fresh;
        *fresh = stale;
    }
    unlock();
    return ok;
}

bool s3_credentials_obtain(S3Settings *settings, Interrupt interrupt, Error *error) {
    Printed fresh = {0};
    credential_process_identity(settings->credential_process, &fresh.identity);
    bool ok = buffer_check(&fresh.identity, error) && obtain(settings, interrupt, &fresh, error);
    buffer_free(&fresh.identity);
    buffer_free(&fresh.output);
    return ok;
}

// Needs the lock.
static KnownBucket *find_bucket(const char *name) {
    for (size_t i = 0; i < KNOWN_BUCKETS; i++)
        if (same_text(shared.buckets[i].name, name))
            return &shared.buckets[i];
    return NULL;
}

BucketFacts s3_bucket_recall(const char *name) {
    lock();
    const KnownBucket *bucket = find_bucket(name);
    BucketFacts facts = bucket ? bucket->facts : (BucketFacts){0};
    unlock();
    return facts;
}

void s3_bucket_remember(const char *name, const BucketFacts *facts) {
    lock();
    KnownBucket *bucket = find_bucket(name);
    if (!bucket) {
        bucket = &shared.buckets[shared.next_bucket++ % KNOWN_BUCKETS];
        free(bucket->name);
        bucket->name = strdup(name);
    }
    bucket->facts = *facts;
    unlock();
}
