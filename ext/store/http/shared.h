// What outlives a Store, since each scan opens its own: connections, and which endpoints are down.
// Safe on any thread, and in the child after a fork.
#pragma once

#include "store/http/libraries.h"
#include "util/bytes.h"

// Guards all such state, also that of other files. Hold it only for work in memory. The result is
// never 0 and changes with each fork, so that a child can tell what its parent left unfinished.
unsigned shared_lock(void);
void shared_unlock(void);

// Never goes back. For deadlines.
int64_t monotonic_milliseconds(void);

// A multi handle and the connections that it keeps open, in the hands of one thread.
typedef struct {
    CURLM *multi;
    size_t width; // the most that it keeps, to all hosts together
} Connections;

// `width` is the number of transfers that will run at once.
MUST_USE bool connections_take(size_t width, Connections *connections, Error *error);
void connections_return(Connections connections);

// An endpoint, known by its host and port, is down once a request has used up its attempts without
// any answer. For about as long as that took, requests to it fail at once. After that it is in
// doubt, and each request gets one attempt until one is answered.
void outage_begin(Bytes endpoint, int64_t wasted_milliseconds, const Error *cause);
void outage_end(Bytes endpoint);
MUST_USE bool outage_check(Bytes endpoint, bool *in_doubt, Error *error);
