// One connection's dealings with one table: the snapshot that its cursors share, its own writes on
// top of that, and the reads that its next commit rests on. changes.h has the writes themselves.
#pragma once

#include "memwal/session/guards.h"

typedef struct Changes Changes;

typedef struct {
    CommitCondition condition;
    Writer *writer;
    const char *at; // NULL for the latest version; otherwise nothing is written or guarded
    ViewCache *cache;

    size_t cursor_count;
    // The snapshot, by the kind of view that was opened. Without cursors it serves only INSERTs.
    Reading *readings[VIEW_KINDS];
    Guards shown; // what cursors have seen of a partial one
    Guards guards;
    Changes *changes; // NULL until a transaction needs it
} Session;

// Takes over the store, and copies `at`. NULL, with the store closed, without memory.
Session *session_create(Store *store, const char *at);
// Takes NULL too.
void session_free(Session *session);
// Frees what storage can give back.
void session_drop_caches(Session *session);

// The snapshot lasts from the first read after the first of these until the last of those.
void session_open_cursor(Session *session);
void session_close_cursor(Session *session);

// The snapshot for a view of this kind, under the connection's own rows. `keys` is NULL, or all
// that is likely to be asked of it. It lasts until the next call, unless the caller holds it.
MUST_USE Reading *session_read(Session *session, ViewKind kind, const KeyList *keys, Error *error);

// Says what a cursor has been given. If it `guards`, the next commit rests on that.
MUST_USE bool session_note_read(Session *session, Reading *reading, Comparison read, bool guards,
                                Error *error);
void session_forget_reads(Session *session);

// ERROR_CONFLICT if what was read has changed. It writes nothing.
MUST_USE bool session_check_reads(Session *session, Error *error);
// As writer_commit, on condition that what was read has not changed.
MUST_USE bool session_commit(Session *session, bool *wrote, Error *error);
// Drops the rows after a mark of the writer's. What was read stays guarded.
void session_rollback_to(Session *session, uint64_t mark);
// Drops all pending rows and all guards.
void session_end_transaction(Session *session);
