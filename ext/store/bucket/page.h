// One page of a listing.
#pragma once

#include "store/bucket/service.h"

// It starts zeroed, and serves all the pages of a listing. Free `next_token` and `last_name`.
typedef struct {
    Buffer next_token;                  // empty on the last page
    Buffer last_name;                   // of a file on the page, without the prefix
    size_t file_count, directory_count; // on the page
    bool sorted;                        // the keys came in byte order
    bool unreadable;  // it is not the XML of a listing, and nothing was taken from it
    uint64_t digest;  // of its keys; 0 without any
    size_t key_bytes; // on this page and those before it
} ListingPage;

// Adds the page's names to the request, each without `prefix`, which is empty or ends in a slash.
MUST_USE bool page_parse(Bytes xml, const PageFormat *format, const char *prefix,
                         StoreRequest *request, ListingPage *page, Error *error);

// The format of S3's ListObjectsV2, which Google has too.
extern const PageFormat LIST_OBJECTS_FORMAT;

// For a time as HTTP writes it. False if it is none.
MUST_USE bool http_time_parse(const char *text, Instant *instant);
