// A cursor on a session's snapshot. The snapshot lasts from the first read after the first of them
// opens until the last closes.
#pragma once

#include "memwal/session/session.h"

// It stays in place while it is open.
struct SessionCursor {
    MergeCursor at;
    HeldCursor held; // in use where it moves `at`, and the merge does not
    Session *session;
    Reading *reading; // NULL until it has entered one
    uint64_t mark;    // the session's, when it last started
    bool is_undone;   // rows that it would give were rolled back since
};

MUST_USE bool session_cursor_open(SessionCursor *cursor, Session *session, Error *error);
// Takes a zeroed one too.
void session_cursor_close(SessionCursor *cursor);

// Moves to the snapshot, as session_read gives it.
MUST_USE bool session_cursor_enter(SessionCursor *cursor, ViewKind kind, const KeyList *keys,
                                   Error *error);
// Then gets a merge ready, which the caller starts. `read` is what its rows tell, which the next
// commit rests on if it `guards`. Where the search has come often, the cursor is instead at the
// first of the held rows that may match that.
MUST_USE bool session_cursor_prepare(SessionCursor *cursor, MergeShape shape,
                                     const JoinSearch *search, Comparison read, bool guards,
                                     Error *error);
// Call when its row's address is read. False if the transaction has read those of another version
// of a table without MemWAL, where they may be all that names a row. It then cannot commit a
// change.
bool session_cursor_guard_address(const SessionCursor *cursor);
// As merge_cursor_find_row. A cursor that is undone always needs it, and fails.
MUST_USE bool session_cursor_find_row(SessionCursor *cursor, Error *error);
