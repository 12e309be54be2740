// INSERT, UPDATE and DELETE. Each becomes a row or a tombstone for the session's writer, which must
// have begun, unless ordinary_begin has. Whatever it looks up is guarded. One that is refused
// changes nothing.
#pragma once

#include "memwal/session/session.h"

// `values` are those of a Row. Unless it `replaces`, a key that has a row is ERROR_KEY_TAKEN.
MUST_USE bool changes_insert(Session *session, const Value *values, bool replaces, Error *error);

// As noted_add. The first row after a change begins another statement.
MUST_USE bool changes_note_row(const SessionCursor *cursor, int64_t rowid, bool with_values,
                               const WriterOptions *options, Error *error);
// Gives a row that was noted with its values, and leaves the flags of the columns NULL.
MUST_USE bool changes_find_values(Session *session, int64_t rowid, KeptValues *old, Error *error);

// Both take rows that were noted. The columns that `kept` flags stay as they are.
MUST_USE bool changes_update(Session *session, int64_t rowid, const Value *values, const bool *kept,
                             bool replaces, Error *error);
MUST_USE bool changes_delete(Session *session, int64_t rowid, Error *error);

// Call where a statement is known to have ended well, and so many savepoints are open, at least.
void changes_end_statement(Session *session, size_t depth);
// Fails if one has deleted some rows of a key and left others, which a WAL cannot say.
MUST_USE bool changes_check_whole(Session *session, Error *error);

// The same where savepoints are released, so that no more than those stay.
void changes_release(Session *session, size_t depth);
// To the savepoint that had so many others around it.
void changes_rollback_to(Session *session, size_t depth);
void changes_forget_rows(Session *session);
void changes_free(Session *session);
