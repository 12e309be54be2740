// How requests travel, whichever service they go to.
#pragma once

#include "store/http/environment.h"
#include "util/interrupt.h"

typedef struct {
    const char *ca_bundle;      // NULL: the system's
    const char *trust_variable; // the one that names a bundle, for messages
    const char *proxy;          // NULL: libcurl's variables decide; empty: none
    const char *proxy_excludes;
    bool allows_http;
    const char *allow_variable; // for messages
    long timeout_seconds;
    long max_attempts;
    Interrupt interrupt;
} HttpOptions;

enum {
    MOST_ATTEMPTS = 100
};

// Fills all but the interrupt. `prefix` is the one of the service's variables, such as "aws_".
MUST_USE bool http_options_load(HttpOptions *options, const Environment *environment,
                                const char *prefix, Error *error);

// For a service on this machine or its link, which no proxy could reach or should see.
HttpOptions http_options_nearby(const HttpOptions *options);

// Checks scheme://host[:port][/path], and gives it with the scheme in lower case and no slash at
// the end. `source` names the setting. The URL is not shown, since a malformed one may hold a
// password.
MUST_USE bool http_check_endpoint(const HttpOptions *options, const char *url, const char *source,
                                  Arena *arena, const char **endpoint, Error *error);

// The host[:port] of a URL that has a scheme.
Bytes url_authority(const char *url);
// What follows that.
const char *url_target(const char *url);
