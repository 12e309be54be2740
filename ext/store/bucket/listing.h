// LIST on an object store: page after page, or many pages at once where the names allow it.
#pragma once

#include "store/bucket/failure.h"
#include "store/bucket/page.h"

typedef struct {
    HttpTask task;
    Bucket *bucket;
    StoreRequest *request;
    Attempts attempts;
    Buffer prefix;
    char name_start[9]; // of the names that this share of a long listing asks for
    Buffer page_token;  // of the page to ask for
    ListingPage page;
    size_t pages;
    uint64_t landmark; // the digest of an earlier page
    size_t landmark_until;
    size_t share_digits; // not 0 if the rest is to be listed in shares, by that many digits
} Listing;

// Makes `task` ready to run.
void listing_init(Listing *listing, Bucket *bucket, StoreRequest *request);
// After the task has run, lists whatever it left to shares, and frees the listing.
void listing_finish(Listing *listing);
