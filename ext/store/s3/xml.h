// The two XML documents that S3 sends us: a page of a listing, and an error.
#pragma once

#include "store/store.h"
#include "util/limits.h"

typedef struct {
    Buffer next_token; // empty on the last page
    bool sorted;       // the keys came in byte order
    bool unreadable;   // it is not the XML of a listing, and nothing was taken from it
    uint64_t digest;   // of its keys; 0 without any
    size_t key_bytes;  // on this page and those before it
} ListingPage;

// Adds the page's names to `listing`, each without `prefix`, which is empty or ends in a slash.
MUST_USE bool s3_parse_listing(Bytes xml, const char *prefix, StoreRequest *request,
                               ListingPage *page, Error *error);

// Printable ASCII, cut to fit, and empty where the reply does not say.
typedef struct {
    char code[64];
    char message[256];
    char region[64];
} Complaint;

// Anything that is not an S3 error leaves `complaint` empty. Fails only without memory.
MUST_USE bool s3_parse_complaint(Bytes xml, Complaint *complaint, Error *error);
