// Notices that a manifest is no longer the newest, in one round of requests and without a listing.
// Versions are dense and old ones are deleted oldest first, so it is the newest while its
// successor is absent and it is itself still there.
#pragma once

#include "store/store.h"

enum {
    WATCH_REQUESTS = 2,
    WATCH_KEY_SIZE = 192
};

typedef struct {
    char key[WATCH_KEY_SIZE];
    char next_key[WATCH_KEY_SIZE];
    StoreInfo info; // tells it from a file of the same name in a table that was made again
} Watch;

void watch_start(Watch *watch, const char *key, const char *next_key, StoreInfo info);

// Fills WATCH_REQUESTS requests, which need no freeing. Returns the one about the manifest itself.
StoreRequest *watch_ask(const Watch *watch, StoreRequest *requests);
// False also where the requests failed.
bool watch_holds(const Watch *watch, const StoreRequest *requests);
