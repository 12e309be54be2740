// One connection's dealings with one table: the snapshot that its cursors share, its own writes on
// top of that, and the reads that its next commit rests on. cursor.h has the reads themselves,
// and changes.h the writes, which go to the writer or, without MemWAL, to a draft.
#pragma once

#include "memwal/session/guards.h"
#include "memwal/session/join/joins.h"

typedef struct Changes Changes;
typedef struct Ordinary Ordinary;
typedef struct SessionCursor SessionCursor;

// The keys that plain INSERTs have lately looked up; see rising.h.
typedef struct {
    int64_t last_key;
    size_t length;                  // of those that rose
    uint64_t credit, spent_in_vain; // in rows of a search for the highest key
} RisingRun;

typedef struct {
    CommitCondition condition;
    Writer *writer;
    const char *at; // NULL for the latest version; otherwise nothing is written or guarded
    ViewCache *cache;
    Patience patience; // for the table's lock; whoever writes sets it

    VECTOR(SessionCursor *) cursors;
    bool has_unguarded_cursor; // one has read outside the open transaction
    // The snapshot, by the kind of view that was opened. Without cursors it serves only INSERTs.
    Reading *readings[VIEW_KINDS];
    Guards shown; // what cursors have seen of a partial one
    Guards guards;
    Joins joins;      // while there are cursors
    Changes *changes; // NULL until a transaction needs it
    RisingRun rising;

    // For a table without MemWAL; see ordinary.h.
    bool seems_ordinary;   // it had none when it was last read
    Draft *draft;          // NULL until a transaction changes it
    Ordinary *ordinary;    // likewise
    uint64_t drafted;      // the changes of earlier drafts
    bool has_stale_cursor; // the snapshot has moved on, over others' commits, under an open cursor
} Session;

// A place in the transaction to roll back to.
static inline uint64_t session_mark(const Session *session) {
    return writer_mark(session->writer) + session->drafted +
           (session->draft ? draft_mark(session->draft) : 0);
}

static inline bool session_has_pending_rows(const Session *session) {
    return session->draft ? draft_mark(session->draft) > 0
                          : writer_has_pending_rows(session->writer);
}

// Takes over the store, and copies `at`. NULL, with the store closed, without memory.
Session *session_create(Store *store, const char *at);
// Takes NULL too.
void session_free(Session *session);
// Frees what storage can give back.
void session_drop_caches(Session *session);

// The next read takes a new snapshot, unless a draft lies over this one.
void session_drop_snapshot(Session *session);
// Lets go of what neither a cursor nor the transaction needs.
void session_rest(Session *session);

// The snapshot for a view of this kind, under the connection's own rows. `keys` is NULL, or all
// that is likely to be asked of it. It lasts until the next call, unless the caller holds it.
MUST_USE Reading *session_read(Session *session, ViewKind kind, const KeyList *keys, Error *error);

// The next commit rests on this read.
MUST_USE bool session_guard(Session *session, Reading *reading, Comparison read, Error *error);

// Call before a read that a change will rest on. On a disk it keeps our other writers out until the
// transaction ends, so that they wait and do not conflict.
MUST_USE bool session_lock(Session *session, Error *error);
// Call for every session of a connection before any of them commits.
MUST_USE bool session_lock_for_commit(Session *session, Error *error);

// ERROR_CONFLICT if what was read has changed. It writes nothing.
MUST_USE bool session_check_reads(Session *session, Error *error);
// The same, and finds whatever else is sure to stop its commit.
MUST_USE bool session_check_commit(Session *session, Error *error);
// As writer_commit or draft_commit, on condition that what was read has not changed.
MUST_USE bool session_commit(Session *session, bool *wrote, Error *error);
// Drops the rows after a mark, which was taken inside so many savepoints. What was
// read stays guarded.
void session_rollback_to(Session *session, uint64_t mark, size_t depth);
// Drops all pending rows and all guards.
void session_end_transaction(Session *session);
