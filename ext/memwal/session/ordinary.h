// Changes to a table without MemWAL. They gather in a draft, which lies over the session's snapshot
// and holds that in place until the transaction ends. One that is refused changes nothing.
#pragma once

#include "memwal/session/session.h"
#include "memwal/writer/row.h"

// Call before a row that was made for these columns, with the merged view of such a table.
MUST_USE bool ordinary_begin(Session *session, Reading *reading, const Schema *columns,
                             const WriterOptions *options, Error *error);

// As their namesakes in changes.h. UPDATE and DELETE go by address, and so need no key.
MUST_USE bool ordinary_insert(Session *session, const Value *values, bool replaces, Error *error);
MUST_USE bool ordinary_update(Session *session, int64_t rowid, Row row, bool replaces,
                              Error *error);
MUST_USE bool ordinary_delete(Session *session, int64_t rowid, Error *error);

// For session.c. The first finds the conflicts that a commit would, and writes nothing.
MUST_USE bool ordinary_check(Session *session, Error *error);
MUST_USE bool ordinary_commit(Session *session, Committed *committed, Error *error);
// Lets go of the draft, which open cursors keep.
void ordinary_end(Session *session);
