// The spellings of a table's place: a path, a file uri, or a prefix in a bucket.
#pragma once

#include "util/arena.h"
#include "util/limits.h"

typedef enum {
    URI_PATH,
    URI_FILE,
    URI_S3,
    URI_AZURE,
    URI_GCS,
    URI_OTHER,
} UriScheme;

typedef struct {
    UriScheme scheme;
    char shown[LIMIT_PATH_BYTES]; // as given, without trailing slashes
    // Decoded: a file system path, or "bucket/prefix". An Azure container may have "@host" after
    // it.
    char path[LIMIT_PATH_BYTES];
} Uri;

UriScheme uri_scheme(const char *text);

static inline bool uri_is_in_bucket(UriScheme scheme) {
    return scheme == URI_S3 || scheme == URI_AZURE || scheme == URI_GCS;
}

// Refuses URI_OTHER by name.
MUST_USE bool uri_parse(const char *text, Uri *uri, Error *error);

// Replaces the path of a local uri by Lance's reading of it: ~ is the home directory, ".." undoes
// the name before it whatever that is, and a file uri ends at ? or #.
MUST_USE bool uri_read_as_lance(Uri *uri, Error *error);

// The one spelling of a uri in a bucket, itself a uri. NULL without memory.
const char *uri_bucket_location(const Uri *uri, Arena *arena);

// The uri of `key` below `base`, with the escapes that its scheme needs. NULL without memory.
const char *uri_join(const char *base, const char *key, Arena *arena);
