#pragma once

#include "util/error.h"
#include "util/limits.h"

typedef enum {
    URI_PATH,
    URI_FILE,
    URI_S3,
    URI_OTHER,
} UriScheme;

typedef struct {
    UriScheme scheme;
    char shown[LIMIT_PATH_BYTES]; // as given, without trailing slashes
    char path[LIMIT_PATH_BYTES];  // a file system path, or "bucket/prefix"
} Uri;

UriScheme uri_scheme(const char *text);

// Refuses URI_OTHER by name.
MUST_USE bool uri_parse(const char *text, Uri *uri, Error *error);
