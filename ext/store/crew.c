// Opens further stores on one table, and passes the caller's interrupts on to them.
#include "store/crew.h"

// Only the calling thread may ask SQLite. The others learn its answer.
static bool is_interrupted(void *context) {
    Crew *crew = context;
    Error ignored;
    if (pthread_equal(pthread_self(), crew->caller) &&
        !interrupt_check(crew->callers_interrupt, &ignored))
        atomic_store(&crew->interrupted, true);
    return atomic_load(&crew->interrupted);
}

static bool open_store(Crew *crew, Store **store, Error *error) {
    if (!store_open(crew->table->uri, crew->interrupt, store, error))
        return false;
    if (strcmp((*store)->location, crew->table->location) == 0)
        return true;
    store_close(*store);
    *store = NULL;
    return fail(error, "%s has come to name another place", crew->table->uri);
}

void crew_stand_by(Crew *crew, Store *table) {
    *crew = (Crew){table,
                   {is_interrupted, crew, table->interrupt.progress},
                   .caller = pthread_self(),
                   table->interrupt};
}

void crew_follow_caller(Crew *crew) {
    crew->caller = pthread_self();
}

bool crew_start(Crew *crew, Store *table, Error *error) {
    crew_stand_by(crew, table);
    table->interrupt = crew->interrupt;
    return open_store(crew, &crew->writer, error);
}

Store *crew_reader(Crew *crew, size_t index, Error *error) {
    Store **reader = &crew->readers[index];
    return *reader || open_store(crew, reader, error) ? *reader : NULL;
}

void crew_free(Crew *crew) {
    crew->table->interrupt = crew->callers_interrupt;
    crew_close_stores(crew);
}

void crew_close_stores(Crew *crew) {
    store_close(crew->writer);
    for (size_t i = 0; i < CREW_READERS; i++)
        store_close(crew->readers[i]);
}
