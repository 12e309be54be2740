// Stores for the tasks that work on one table side by side, since a store serves one thread at a
// time.
#pragma once

#include "store/store.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    CREW_READERS = 32 // how many SSTables or fragments are read side by side
};

// It stays in place from crew_start to crew_free.
typedef struct {
    Store *table;
    Interrupt interrupt; // may be checked on any thread; until crew_free, the table has it too
    Store *writer;
    Store *readers[CREW_READERS];

    pthread_t caller;
    Interrupt callers_interrupt;
    atomic_bool interrupted;
} Crew;

// The caller frees the crew whatever the outcome.
MUST_USE bool crew_start(Crew *crew, Store *table, Error *error);
void crew_free(Crew *crew);

// For a crew that lasts over many calls, between which others use the table's store. It has no
// writer, and leaves the table its interrupt. Each call starts with crew_follow_caller, since it
// may come on another thread.
void crew_stand_by(Crew *crew, Store *table);
void crew_follow_caller(Crew *crew);
void crew_close_stores(Crew *crew);

// Opens the reader on its first use. Tasks may ask for different ones at the same time.
MUST_USE Store *crew_reader(Crew *crew, size_t index, Error *error);
