// What a service says when it refuses, from whichever of the usual XML or JSON forms it uses.
#pragma once

#include "util/bytes.h"
#include "util/error.h"

// Printable ASCII, cut to fit, and empty where the reply does not say.
typedef struct {
    char code[64];
    char message[256];
    char region[64];    // S3 names the bucket's region,
    char endpoint[256]; // or its host
} Complaint;

// Anything else leaves `complaint` empty. Fails only without memory.
MUST_USE bool complaint_parse(Bytes body, Complaint *complaint, Error *error);
void complaint_set_code(Complaint *complaint, const char *code);

static inline bool complaint_is(const Complaint *complaint, const char *code) {
    return strcmp(complaint->code, code) == 0;
}

// Drops the words that quote the secret, which may be NULL.
void complaint_hide(Complaint *complaint, const char *secret);

// Fails with "cause (HTTP 403 Code: message)".
bool complaint_report(const Complaint *complaint, const char *cause, long status, Error *error);
