#include "memwal/writer/watch.h"

#include <stdio.h>

void watch_start(Watch *watch, const char *key, const char *next_key, StoreInfo info) {
    snprintf(watch->key, sizeof watch->key, "%s", key);
    snprintf(watch->next_key, sizeof watch->next_key, "%s", next_key);
    watch->info = info;
}

StoreRequest *watch_ask(const Watch *watch, StoreRequest *requests) {
    requests[0] = (StoreRequest){.operation = STORE_STAT, .key = watch->next_key};
    requests[1] = (StoreRequest){.operation = STORE_STAT, .key = watch->key};
    return &requests[1];
}

bool watch_holds(const Watch *watch, const StoreRequest *requests) {
    return requests[0].error.kind == ERROR_ABSENT && requests[1].error.kind == ERROR_NONE &&
           store_info_equal(watch->info, requests[1].info);
}
