// Keeps the session's list of cursors, and each one's merge.
#include "memwal/session/cursor.h"

#include "memwal/session/changes.h"

bool session_cursor_open(SessionCursor *cursor, Session *session, Error *error) {
    if (session->cursors.count == 0) {
        session_drop_snapshot(session);
        changes_end_statement(session, 0);
        changes_forget_rows(session);
    }
    if (!VECTOR_APPEND(&session->cursors, cursor))
        return fail_no_memory(error);
    *cursor = (SessionCursor){.session = session};
    return true;
}

static void leave_reading(SessionCursor *cursor) {
    held_rows_hold(&cursor->held.rows, NULL);
    if (cursor->reading)
        reading_give_back(cursor->reading, cursor->at.merge);
    cursor->at = (MergeCursor){0};
    reading_hold(&cursor->reading, NULL);
}

void session_cursor_close(SessionCursor *cursor) {
    Session *session = cursor->session;
    if (!session)
        return;
    leave_reading(cursor);
    size_t place = session->cursors.count - 1;
    while (session->cursors.items[place] != cursor)
        place--;
    session->cursors.items[place] = session->cursors.items[--session->cursors.count];
    cursor->session = NULL;
    session_rest(session);
}

bool session_cursor_enter(SessionCursor *cursor, ViewKind kind, const KeyList *keys, Error *error) {
    Reading *reading = session_read(cursor->session, kind, keys, error);
    cursor->at.row = cursor->at.end = 0;
    if (reading && reading != cursor->reading) {
        leave_reading(cursor);
        reading_hold(&cursor->reading, reading);
    }
    return reading != NULL;
}

bool session_cursor_prepare(SessionCursor *cursor, MergeShape shape, const JoinSearch *search,
                            Comparison read, bool guards, Error *error) {
    Session *session = cursor->session;
    session->has_unguarded_cursor |= !guards;
    if ((cursor->reading->view.is_partial &&
         !guards_add(&session->shown, cursor->reading, read, error)) ||
        (guards && !session_guard(session, cursor->reading, read, error)))
        return false;
    if (!cursor->at.merge || !merge_has_shape(cursor->at.merge, shape)) {
        reading_give_back(cursor->reading, cursor->at.merge);
        cursor->at.merge = reading_take_merge(cursor->reading, shape, error);
    }
    cursor->mark = view_parts(shape.kind).wal ? session_mark(session) : 0;
    cursor->is_undone = false;
    HeldRows *held;
    if (!cursor->at.merge || !joins_search(&session->joins, cursor->reading, session_mark(session),
                                           shape, search, &held, error))
        return false;
    if (!held) {
        held_rows_hold(&cursor->held.rows, NULL);
        return true;
    }
    held_cursor_start(&cursor->held, held, search->hash);
    held_cursor_next(&cursor->held, &cursor->at);
    return true;
}

// A cursor that a commit has left behind is has_stale_cursor's concern.
bool session_cursor_guard_address(const SessionCursor *cursor) {
    const View *view = &cursor->reading->view;
    return view->base->snapshot->mem_wal ||
           cursor->reading != cursor->session->readings[view->kind] ||
           guards_add_address(&cursor->session->guards, view->base->snapshot);
}

bool session_cursor_find_row(SessionCursor *cursor, Error *error) {
    if (cursor->is_undone)
        return fail_as(error, ERROR_UNDONE, "rows that this query was reading were rolled back");
    if (!cursor->held.rows)
        return merge_cursor_find_row(&cursor->at, error);
    if (merge_cursor_at_end(&cursor->at))
        held_cursor_next(&cursor->held, &cursor->at);
    return true;
}
