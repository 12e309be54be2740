// One StoreRequest as a series of exchanges: pages, retries, and finding out who won a name.
#pragma once

#include "store/s3/exchange.h"
#include "store/s3/xml.h"
#include "util/limits.h"

typedef enum {
    JOB_DONE,      // the request has its outcome
    JOB_CONTINUES, // with another exchange, at once
    JOB_RETRIES,   // after a pause; the request's error stands if the attempts are used up
    JOB_FAILED,    // the exchange failed in a way that all operations share
} JobState;

typedef struct {
    StoreRequest *request;
    Exchange exchange;
    // For testing the store: CREATE gives ERROR_TAKEN even if we took the name ourselves, REPLACE
    // marks its object too, and READ gives the object's token in place of its bytes.
    bool probing;
    bool upload_broke; // perhaps because the store refused it and hung up
    bool asking_owner; // CREATE: the object may be ours
    bool refused;      // CREATE: the last PUT got 412
    bool needs_head;   // the range lay outside the object, so the reply did not describe it
    char token[33];
    Buffer prefix;
    Buffer page_token; // of the page to ask for
    ListingPage page;
    size_t pages;
    uint64_t landmark; // the digest of an earlier page
    size_t landmark_until;
} Job;

// Describes the next exchange, or fails the request.
MUST_USE bool job_ask(Job *job, const Bucket *bucket);
// Takes in the finished exchange.
JobState job_answer(Job *job);
// The store said that the key does not exist, and the request's error says so.
JobState job_answer_absent(Job *job);
// The exchange was given up before its reply.
void job_abandon(Job *job);
// Leaves it zeroed.
void job_free(Job *job);
