#pragma once

#include "util/arena.h"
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
    char path[LIMIT_PATH_BYTES];  // decoded: a file system path, or "bucket/prefix"
} Uri;

UriScheme uri_scheme(const char *text);

// Refuses URI_OTHER by name.
MUST_USE bool uri_parse(const char *text, Uri *uri, Error *error);

// The one spelling of an s3:// uri, itself a uri. NULL without memory.
const char *uri_s3_location(const Uri *uri, Arena *arena);

// The uri of `key` below `base`, with the escapes that its scheme needs. NULL without memory.
const char *uri_join(const char *base, const char *key, Arena *arena);
