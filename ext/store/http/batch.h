// Runs tasks side by side, each a series of exchanges, with retries.
#pragma once

#include "store/http/exchange.h"

typedef enum {
    HTTP_DONE,      // the task has its outcome
    HTTP_CONTINUES, // with another exchange, at once
    HTTP_ADVANCES,  // the same, and the attempts are counted afresh
    HTTP_RETRIES,   // after a pause; the task's error stands if the attempts are used up
    HTTP_ENDS_ALL,  // the task's error is also that of all that have not started
} HttpStep;

// A task embeds this as its first member.
typedef struct HttpTask HttpTask;
struct HttpTask {
    // Describes the next exchange, or fills the error.
    bool (*ask)(HttpTask *task, Exchange *exchange);
    HttpStep (*answer)(HttpTask *task, Exchange *exchange);
    // The exchange was given up before its reply. May be NULL.
    void (*abandon)(HttpTask *task, const Exchange *exchange);
    Error *error; // the outcome
    HttpTask *next;
    int64_t extra_pause; // milliseconds before the next attempt, beside the usual; `answer` sets it
};

typedef struct {
    const HttpOptions *options;
    HttpTask *first;
    size_t most_at_once;
    bool all_or_nothing; // any failure ends all
} HttpBatch;

// Gives each task of the list its outcome.
void http_run(const HttpBatch *batch);

// Whether the same request may work in a moment, on any service.
static inline bool http_status_is_transient(long status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}
