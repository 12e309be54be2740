// Keeps a connection's snapshot of a table, and takes its transaction to the writer.
#include "memwal/session/session.h"

#include "memwal/session/changes.h"
#include "memwal/session/cursor.h"
#include "memwal/session/ordinary.h"

#include <inttypes.h>
#include <stdio.h>

static bool reads_hold(CommitCondition *condition, Snapshot *latest, CommitTarget *targets,
                       size_t count, bool afresh, Error *error);

static bool reads_are_touched_by(void *session, const Batch *rows) {
    return guards_are_touched_by(&((Session *)session)->guards, rows);
}

Session *session_create(Store *store, const char *at) {
    size_t at_size = at ? strlen(at) + 1 : 0;
    Writer *writer = writer_create(store);
    Session *session = writer ? calloc(1, sizeof *session + at_size) : NULL;
    if (session)
        *session = (Session){{reads_hold, reads_are_touched_by},
                             writer,
                             at ? memcpy(session + 1, at, at_size) : NULL};
    else if (writer)
        writer_free(writer);
    return session;
}

void session_drop_snapshot(Session *session) {
    joins_forget_from(&session->joins, 0);
    for (size_t kind = 0; kind < VIEW_KINDS; kind++) {
        if (kind == VIEW_MERGED && session->draft)
            continue;
        if (session->readings[kind])
            reading_rest(session->readings[kind]);
        reading_hold(&session->readings[kind], NULL);
    }
    guards_clear(&session->shown);
}

void session_free(Session *session) {
    if (!session)
        return;
    session_end_transaction(session);
    VECTOR_FREE(&session->cursors);
    view_cache_release(session->cache);
    writer_free(session->writer);
    free(session);
}

void session_drop_caches(Session *session) {
    writer_drop_memtables(session->writer);
    view_cache_release(session->cache);
    session->cache = NULL;
}

// ---- The snapshot

void session_rest(Session *session) {
    session->has_unguarded_cursor &= session->cursors.count > 0;
    session->has_stale_cursor &= session->cursors.count > 0;
    if (session->cursors.count == 0)
        joins_forget_from(&session->joins, 0);
    if (session->cursors.count > 0 || session->draft || writer_has_pending_rows(session->writer))
        return;
    session_drop_snapshot(session);
    if (!guards_exist(&session->guards))
        view_cache_trim(session->cache);
}

static Reading *open_latest(Session *session, ViewKind kind, const KeyList *keys, Error *error) {
    return reading_open(writer_store(session->writer), session->at, kind, keys, &session->cache,
                        error);
}

static bool add_pending(View *view, PendingRows rows, Error *error) {
    return !rows.batch->row_count || view_add_transaction(view, rows.shard, rows.batch, error);
}

// Each INSERT that looks for its key comes here, one row later than the last.
static bool follow_transaction(Reading *reading, const Writer *writer, Error *error) {
    View *view = &reading->view;
    uint64_t mark = writer_mark(writer), revision = writer_pending_revision(writer);
    bool goes_on = reading->followed_mark && view->transaction_revision == revision &&
                   view->cache->transaction_revision == revision;
    if (!view_parts(view->kind).wal || (goes_on && mark == reading->followed_mark))
        return true;
    bool has_one_more = goes_on && mark == reading->followed_mark + 1;
    reading->followed_mark = 0;
    view_start_transaction(view, revision);
    if (!writer_has_pending_rows(writer))
        return true;
    if (!view->base->wal_schema)
        return fail(error, "%s: MemWAL was turned off during the transaction",
                    writer_store(writer)->uri);
    if (has_one_more ? !add_pending(view, writer_newest_rows(writer), error)
                     : !writer_check_schema(writer, view->base->wal_schema, error))
        return false;
    for (size_t i = 0; !has_one_more && i < writer_pending_shard_count(writer); i++)
        if (!add_pending(view, writer_pending_rows(writer, i), error))
            return false;
    reading->followed_mark = mark;
    return true;
}

// The shards that a partial snapshot left out can no longer be read as they were. A newer state
// takes its place, which is as good if it has the rows that cursors have seen so far.
static bool widen(Session *session, Reading **slot, Error *error) {
    Reading *whole = open_latest(session, (*slot)->view.kind, NULL, error);
    bool ok = whole && guards_check(&session->shown, whole, error) &&
              (!session->shown.is_broken ||
               fail_as(error, ERROR_CONFLICT,
                       "%s: a row that an open query has looked up has changed since, so other "
                       "shards cannot be read as they were then; finish that query first",
                       writer_store(session->writer)->uri));
    if (ok) {
        reading_rest(*slot);
        reading_hold(slot, whole);
    }
    reading_hold(&whole, NULL);
    return ok;
}

Reading *session_read(Session *session, ViewKind kind, const KeyList *keys, Error *error) {
    ViewKind opened =
        kind == VIEW_PHYSICAL || (session->readings[VIEW_MERGED] && !session->readings[kind])
            ? VIEW_MERGED
            : kind;
    Reading **slot = &session->readings[opened];
    bool covers = true;
    if (!*slot)
        *slot = open_latest(session, opened, keys, error);
    else if (kind != VIEW_BASE &&
             !view_covers(&(*slot)->view,
                          keys && view_fits_keys(&(*slot)->view, keys) ? keys : NULL, &covers,
                          error))
        return NULL;
    if (*slot && opened == VIEW_MERGED)
        session->seems_ordinary = !(*slot)->view.base->snapshot->mem_wal;
    return *slot && (covers || widen(session, slot, error)) &&
                   follow_transaction(*slot, session->writer, error)
               ? *slot
               : NULL;
}

// ---- Guards

// Gives `*merged` the latest merged view, if it is not NULL.
static bool check_guards(Session *session, Reading **merged, Error *error) {
    bool ok = true, has_all_parts = merged || guards_need(&session->guards, VIEW_MERGED);
    for (ViewKind kind = 0; ok && kind < VIEW_KINDS; kind++) {
        if (has_all_parts ? kind != VIEW_MERGED : !guards_need(&session->guards, kind))
            continue;
        Reading *now = open_latest(session, kind, NULL, error);
        ok = now && guards_check(&session->guards, now, error);
        if (merged)
            reading_hold(merged, now);
        reading_hold(&now, NULL);
    }
    return ok;
}

bool session_guard(Session *session, Reading *reading, Comparison read, Error *error) {
    return guards_add(&session->guards, reading, read, error) &&
           (!guards_are_many(&session->guards) || check_guards(session, NULL, error));
}

static bool check_unbroken(const Session *session, Error *error) {
    return !session->guards.is_broken ||
           fail_as(error, ERROR_CONFLICT, "%s: rows that the transaction read have changed since",
                   writer_store(session->writer)->uri);
}

bool session_check_reads(Session *session, Error *error) {
    return check_guards(session, NULL, error) && check_unbroken(session, error);
}

bool session_check_commit(Session *session, Error *error) {
    return changes_check_whole(session, error) &&
           (!session->draft || !draft_mark(session->draft) || ordinary_check(session, error)) &&
           session_check_reads(session, error);
}

static bool reads_hold(CommitCondition *condition, Snapshot *latest, CommitTarget *targets,
                       size_t count, bool afresh, Error *error) {
    Session *session = (Session *)condition;
    if (!afresh && guards_lie_in_targets(&session->guards, latest, targets, count))
        return true;
    Reading *now = NULL;
    bool ok = check_unbroken(session, error) && check_guards(session, &now, error) &&
              check_unbroken(session, error);
    for (size_t i = 0; ok && i < count; i++) {
        const ShardRows *read = view_find_shard(&now->view, targets[i].id);
        targets[i].read_to = read ? read->wal_end : 0;
    }
    reading_hold(&now, NULL);
    return ok;
}

// ---- The lock

bool session_lock(Session *session, Error *error) {
    Store *store = writer_store(session->writer);
    if (!store->lock || store->held == STORE_LOCK_EXCLUSIVE)
        return true;
    if (session->cursors.count == 0)
        session_drop_snapshot(session);
    return store_lock(store, STORE_LOCK_EXCLUSIVE, session->patience, error);
}

// Creating an entry proves only that its own shard is unchanged, so two commits that each rest on
// the other's shard or table must not run at once. Those that rest on nothing may, but on one shard
// they would only take each other's positions.
bool session_lock_for_commit(Session *session, Error *error) {
    bool must_be_alone =
        guards_exist(&session->guards) || session->draft || writer_has_company(session->writer);
    writer_stage(session->writer);
    return !(must_be_alone || writer_has_pending_rows(session->writer)) ||
           store_lock(writer_store(session->writer),
                      must_be_alone ? STORE_LOCK_EXCLUSIVE : STORE_LOCK_SHARED, session->patience,
                      error);
}

// ---- The end of a transaction

static uint64_t committed_mark(const Session *session) {
    return writer_committed_mark(session->writer) + session->drafted;
}

// True if there are any.
static bool undo_cursors(Session *session, uint64_t mark) {
    bool found = false;
    joins_forget_from(&session->joins, mark + 1);
    for (size_t i = 0; i < session->cursors.count; i++) {
        SessionCursor *cursor = session->cursors.items[i];
        if (cursor->mark > mark && !merge_cursor_at_end(&cursor->at)) {
            cursor->is_undone = found = true;
            cursor->at.end = cursor->at.row + 1;
        }
    }
    return found;
}

// Cursors that stay open keep their snapshot, which must gain the rows that are being committed.
static bool lay_over_snapshot(Session *session, Error *error) {
    for (size_t kind = 0; session->cursors.count > 0 && kind < VIEW_KINDS; kind++)
        if (session->readings[kind] &&
            !follow_transaction(session->readings[kind], session->writer, error))
            return false;
    return true;
}

static bool keep_in_snapshot(Session *session, Error *error) {
    for (size_t kind = 0; kind < VIEW_KINDS; kind++)
        if (session->readings[kind] &&
            !view_keep_transaction(&session->readings[kind]->view, error))
            return false;
    return true;
}

// A version that follows the snapshot directly is that snapshot with our rows on top. One that does
// not may differ from what an open cursor gives, which nothing guards. So, as in SQLite, no row is
// changed until those cursors have closed.
static void move_snapshot(Session *session, uint64_t before, uint64_t version) {
    char at[sizeof "18446744073709551615"];
    Error unread;
    snprintf(at, sizeof at, "%" PRIu64, version);
    session->readings[VIEW_MERGED] = reading_open(writer_store(session->writer), at, VIEW_MERGED,
                                                  NULL, &session->cache, &unread);
    session->has_stale_cursor |= !session->readings[VIEW_MERGED] || version != before + 1;
}

static bool commit_draft(Session *session, bool *wrote, Error *error) {
    uint64_t before = snapshot_version(draft_base(session->draft));
    Committed committed;
    bool ok = ordinary_commit(session, &committed, error);
    store_unlock(writer_store(session->writer));
    *wrote |= committed.may_exist;
    if (!ok)
        session_rollback_to(session, 0, 0);
    ordinary_end(session);
    changes_free(session);
    guards_clear(&session->guards);
    if (committed.is_new) {
        session_drop_snapshot(session);
        if (session->cursors.count > 0)
            move_snapshot(session, before, committed.version);
    }
    return ok;
}

// Where the rows cannot be kept, or it is not known which were written, open cursors go on with the
// state that they have, and the next look-up or scan reads storage afresh.
bool session_commit(Session *session, bool *wrote, Error *error) {
    if (!changes_check_whole(session, error))
        return false;
    if (!session_has_pending_rows(session))
        return true;
    if (session->draft)
        return commit_draft(session, wrote, error);
    Error unkept;
    bool keeps = session->cursors.count > 0 && lay_over_snapshot(session, &unkept), written = false;
    uint64_t before = committed_mark(session);
    bool ok =
        writer_commit(session->writer, guards_exist(&session->guards) ? &session->condition : NULL,
                      &written, error);
    store_unlock(writer_store(session->writer));
    *wrote |= written;
    if (!ok)
        undo_cursors(session, before);
    if (written && !(ok && keeps && keep_in_snapshot(session, &unkept)))
        session_drop_snapshot(session);
    changes_free(session);
    guards_clear(&session->guards);
    return ok;
}

// Spares the next read a new copy of the whole transaction.
static void shorten_copies(ViewCache *cache, const Writer *writer, uint64_t earlier_revision) {
    if (!cache || cache->transaction_revision != earlier_revision)
        return;
    for (size_t i = 0; i < writer_pending_shard_count(writer); i++) {
        PendingRows rows = writer_pending_rows(writer, i);
        view_cache_shorten(cache, rows.shard, rows.batch->row_count);
    }
    cache->transaction_revision = writer_pending_revision(writer);
}

static void roll_writer_back(Session *session, uint64_t mark, bool has_undone_cursor) {
    Writer *writer = session->writer;
    uint64_t revision = writer_pending_revision(writer);
    writer_rollback_to(writer, mark);
    // An undone cursor still stands on its row.
    if (has_undone_cursor || !writer_has_pending_rows(writer) ||
        writer_pending_revision(writer) == revision)
        return;
    shorten_copies(session->cache, writer, revision);
    if (session->readings[VIEW_MERGED])
        shorten_copies(session->readings[VIEW_MERGED]->view.cache, writer, revision);
}

void session_rollback_to(Session *session, uint64_t mark, size_t depth) {
    mark = size_max(mark, committed_mark(session));
    bool has_undone_cursor = undo_cursors(session, mark);
    if (session->draft)
        draft_rollback_to(session->draft, mark - committed_mark(session));
    else
        roll_writer_back(session, mark - session->drafted, has_undone_cursor);
    changes_rollback_to(session, depth);
}

void session_end_transaction(Session *session) {
    undo_cursors(session, committed_mark(session));
    if (session->draft)
        draft_rollback_to(session->draft, 0);
    ordinary_end(session);
    session->has_unguarded_cursor = true;
    writer_rollback(session->writer);
    store_unlock(writer_store(session->writer));
    changes_free(session);
    guards_clear(&session->guards);
    view_cache_end_transaction(session->cache);
    session_rest(session);
}
