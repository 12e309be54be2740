// A key above all that the table has cannot be taken, so an INSERT of rising integers need not look
// each of them up. These serve a row that writer_open_plain has room for.
#pragma once

#include "memwal/session/session.h"

// Call after a plain INSERT that has looked its key up. Enough of them earn a search for the
// highest key.
MUST_USE bool rising_count_look_up(Session *session, int64_t key, Error *error);

// Whether the key is known to be above all others.
static inline bool rising_takes(const Session *session, int64_t key) {
    const Reading *reading = session->readings[VIEW_MERGED];
    return reading && reading->ceiling.mark && key > reading->ceiling.highest &&
           reading->ceiling.mark == writer_mark(session->writer) &&
           reading->ceiling.revision == writer_pending_revision(session->writer);
}

// Call before the row of a key that rising_takes.
MUST_USE static inline bool rising_add(Session *session, int64_t key, Error *error) {
    Reading *reading = session->readings[VIEW_MERGED];
    reading->ceiling.highest = key;
    return guards_add_absent_integer(&session->guards, reading, key, error);
}

// Call once that row is pending. It is true.
static inline bool rising_follow(Session *session) {
    session->readings[VIEW_MERGED]->ceiling.mark++;
    return true;
}
