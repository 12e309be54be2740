// One request about one object as a series of exchanges: retries, and finding out who won a name.
#pragma once

#include "store/bucket/failure.h"

typedef struct {
    HttpTask task;
    Bucket *bucket;
    StoreRequest *request;
    Attempts attempts;
    // For testing the store: CREATE gives ERROR_TAKEN even if we took the name ourselves, REPLACE
    // marks its object too, and READ gives the object's token in place of its bytes.
    bool probing;
    bool yields;       // an upload ends if the name was written a moment ago
    bool crowded;      // the last upload was turned away for what may be that reason
    bool asking_owner; // CREATE: the object may be ours
    bool refused;      // CREATE: the last upload failed its condition
    bool needs_head;   // the range lay outside the object, so the reply did not describe it
    bool is_directory; // DELETE_DIRECTORY: the store has said so
    uint64_t tail_at;  // READ: where the bytes from the end start, if we must work that out
    char token[33];
} Job;

// Makes `task` ready to run. The operation is not LIST or SYNC.
void job_init(Job *job, Bucket *bucket, StoreRequest *request);
