// Takes an SSTable's files to storage, or removes them again.
#pragma once

#include "memwal/sstable/sstable.h"

// Set the first two members, and leave the rest zero.
typedef struct {
    Store *store;
    const char *directory; // the SSTable's key
    SstableFiles files;
    StoreRequest sync;      // of another object, to be done with them; its key is NULL without one
    StoreRequest *requests; // a write for each file and then that sync, once they have been tried
    Arena memory;
} Upload;

// Each of these lets the disk begin while the SSTable is still being built.
MUST_USE bool upload_start_sync(Upload *upload, const char *key, Error *error);
EarlyUpload upload_early_files(Upload *upload);

// Makes all of it durable.
MUST_USE bool upload_finish(Upload *upload, Error *error);
// What cannot be deleted now is left to a vacuum.
void upload_discard(Upload *upload);
void upload_free(Upload *upload);
