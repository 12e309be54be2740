// Turns rows into changes of a draft, and keeps a declared key to one row.
#include "memwal/session/ordinary.h"

#include "columnar/value/direct.h"
#include "table/index/btree.h"

struct Ordinary {
    DraftLimits limits;
    size_t given_columns; // the rest were added after the table was declared
    KeyList key;          // of the row that is being written
    RowAddresses holders; // the live rows that have it
};

static const char *uri_of(const Session *session) {
    return writer_store(session->writer)->uri;
}

static const Schema *schema_of(const Session *session) {
    return &draft_base(session->draft)->schema;
}

static bool start_draft(Session *session, Reading *reading, Error *error) {
    Snapshot *snapshot = reading->view.base->snapshot;
    if (!next_version_check(&snapshot->manifest, error))
        return false;
    session->ordinary = calloc(1, sizeof *session->ordinary);
    bool ok = (session->ordinary || fail_no_memory(error)) &&
              (!reading->view.base->finder ||
               key_list_init(&session->ordinary->key, &snapshot->schema, error)) &&
              (session->draft = draft_create(snapshot, error));
    if (ok)
        draft_hold(&reading->view.draft, session->draft);
    else
        ordinary_end(session);
    return ok;
}

bool ordinary_begin(Session *session, Reading *reading, const Schema *columns,
                    const WriterOptions *options, Error *error) {
    if (!schema_extends(&reading->view.base->snapshot->schema, columns))
        return fail_as(error, ERROR_SCHEMA_CHANGED,
                       "%s: the table's schema changed after it was opened here", uri_of(session));
    if (options->has_shard)
        return fail(error, "%s has no MemWAL, and so no shard to choose", uri_of(session));
    if (!session->draft && !start_draft(session, reading, error))
        return false;
    session->ordinary->limits =
        (DraftLimits){options->max_memtable_rows, options->max_memtable_size};
    session->ordinary->given_columns = columns->field_count;
    return true;
}

void ordinary_end(Session *session) {
    if (session->draft) {
        draft_hold(&session->readings[VIEW_MERGED]->view.draft, NULL);
        session->drafted += draft_mark(session->draft);
    }
    if (session->ordinary) {
        key_list_free(&session->ordinary->key);
        VECTOR_FREE(&session->ordinary->holders);
    }
    free(session->ordinary);
    session->ordinary = NULL;
    draft_hold(&session->draft, NULL);
}

// ---- Rows

static bool read_hidden(const Session *session, Row *row, Error *error) {
    const Value *hidden = row->values + session->ordinary->given_columns;
    const Value *flag = &hidden[ROW_TOMBSTONE];
    bool is_flag = flag->kind == VALUE_INTEGER && (flag->integer == 0 || flag->integer == 1);
    if (hidden[ROW_SHARD_ID].kind != VALUE_NULL)
        return fail(error, "%s has no MemWAL, and so no shard to choose", uri_of(session));
    if (flag->kind != VALUE_NULL && !is_flag)
        return fail_as(error, ERROR_MISFIT, TOMBSTONE_COLUMN " must be 0 or 1");
    row->is_tombstone = is_flag && flag->integer;
    return !row->is_tombstone || schema_of(session)->key_count > 0 ||
           fail(error, "the table has no primary key, so a tombstone would delete nothing");
}

static bool append_value(const Session *session, const Row *row, size_t index, Column *column,
                         Error *error) {
    if (index >= session->ordinary->given_columns)
        return row->kept.batch ? column_append_range(column, &row->kept.batch->columns[index],
                                                     row->kept.row, 1, error)
                               : column_append_nulls(column, 1, error);
    return (!row->is_tombstone && !row_keeps(row, index) &&
            value_append_direct(column, &row->values[index])) ||
           row_append_value(row, schema_of(session), index, column, error);
}

static bool find_holders(Session *session, Error *error) {
    Ordinary *own = session->ordinary;
    Reading *reading = session->readings[VIEW_MERGED];
    MergeCursor at = {reading_take_merge(reading, (MergeShape){VIEW_MERGED}, error)};
    bool ok = at.merge && merge_cursor_start(&at, (MergeRequest){&own->key}, error);
    while (ok && !merge_cursor_at_end(&at))
        ok = (VECTOR_APPEND(&own->holders, source_row_number(&at.rows, at.row)) ||
              fail_no_memory(error)) &&
             merge_cursor_next(&at, error);
    reading_give_back(reading, at.merge);
    return ok;
}

// A key that is added needs no guard, which would take memory, since the draft's commit looks for
// it among the rows that others have added.
static bool guard_key(Session *session, Error *error) {
    return session_guard(session, session->readings[VIEW_MERGED],
                         (Comparison){LEARNT_ROWS, {VIEW_MERGED}, &session->ordinary->key}, error);
}

static bool keeps_key(Ordinary *own, KeptValues old, bool *keeps, Error *error) {
    Bytes key;
    *keeps = false;
    if (!old.batch || key_is_null(old.batch, old.row))
        return true;
    if (!key_of_row(old.batch, old.row, &own->key.scratch, &key, error))
        return false;
    *keeps = key_set_contains(&own->key.set, key);
    return true;
}

// Finds the rows that must make way for the open one.
static bool check_key(Session *session, const Row *row, const Batch *tail, bool replaces,
                      Error *error) {
    Ordinary *own = session->ordinary;
    size_t number;
    bool keeps;
    own->holders.count = 0;
    if (!tail->schema->key_count)
        return true;
    key_list_clear(&own->key);
    if (!key_list_add(&own->key, tail, tail->row_count, &number, error) ||
        !keeps_key(own, row->kept, &keeps, error) || (!keeps && !find_holders(session, error)))
        return false;
    bool is_taken = own->holders.count > 0 && !replaces && !row->is_tombstone;
    return (!(is_taken || row->is_tombstone) || guard_key(session, error)) &&
           (!is_taken || fail_as(error, ERROR_KEY_TAKEN, "the key has a row"));
}

// See session_commit.
static bool check_not_behind(const Session *session, Error *error) {
    return !session->has_stale_cursor ||
           fail_as(error, ERROR_CONFLICT,
                   "%s: another writer has changed the table since an open query began, which may "
                   "have given the row that is being changed; finish that query first",
                   uri_of(session));
}

// `replaced` is the row that an UPDATE changes, or NO_ROW.
static bool settle_row(Session *session, const Row *row, uint64_t replaced, Error *error) {
    RowAddresses *holders = &session->ordinary->holders;
    if (replaced == NO_ROW && holders->count > 0)
        replaced = holders->items[--holders->count];
    if (replaced != NO_ROW && !check_not_behind(session, error))
        return false;
    for (size_t i = 0; i < holders->count; i++)
        if (!draft_delete(session->draft, holders->items[i], error))
            return false;
    if (!row->is_tombstone)
        return draft_add_row(session->draft, replaced, error);
    draft_drop_row(session->draft);
    return replaced == NO_ROW || draft_delete(session->draft, replaced, error);
}

static bool write_row(Session *session, Row *row, uint64_t replaced, bool replaces, Error *error) {
    Draft *draft = session->draft;
    uint64_t before = draft_mark(draft);
    Batch *tail = draft_open_row(draft, session->ordinary->limits, error);
    if (!tail)
        return false;
    Schema given = *tail->schema;
    given.field_count = session->ordinary->given_columns;
    bool ok = read_hidden(session, row, error) && row_check_nulls(row, &given, error);
    for (size_t i = 0; ok && i < tail->schema->field_count; i++)
        ok = append_value(session, row, i, &tail->columns[i], error);
    if (ok && check_key(session, row, tail, replaces, error) &&
        settle_row(session, row, replaced, error))
        return true;
    draft_drop_row(draft);
    draft_rollback_to(draft, before);
    return false;
}

bool ordinary_insert(Session *session, const Value *values, bool replaces, Error *error) {
    return write_row(session, &(Row){values}, NO_ROW, replaces, error);
}

// A row may have gone since the statement found it, by OR REPLACE or by an earlier match of a join.
bool ordinary_update(Session *session, int64_t rowid, Row row, bool replaces, Error *error) {
    return draft_has_deleted(session->draft, (uint64_t)rowid) ||
           write_row(session, &row, (uint64_t)rowid, replaces, error);
}

bool ordinary_delete(Session *session, int64_t rowid, Error *error) {
    return draft_has_deleted(session->draft, (uint64_t)rowid) ||
           (check_not_behind(session, error) &&
            draft_delete(session->draft, (uint64_t)rowid, error));
}

// ---- The commit

// Rows of the base table are older than any in a shard, whenever they were written.
static bool check_version(const Session *session, const Snapshot *latest, Error *error) {
    if (latest->mem_wal || latest->has_legacy_mem_wal)
        return fail_as(error, ERROR_CONFLICT, "%s: MemWAL was turned on during the transaction",
                       uri_of(session));
    return schema_extends(&latest->schema, schema_of(session)) ||
           fail_as(error, ERROR_CONFLICT, "%s: the table's schema changed during the transaction",
                   uri_of(session));
}

static bool open_latest(Session *session, Snapshot **latest, Error *error) {
    if (!view_cache_update(&session->cache, writer_store(session->writer), NULL, error))
        return false;
    *latest = session->cache->base.snapshot;
    return check_version(session, *latest, error);
}

bool ordinary_check(Session *session, Error *error) {
    Snapshot *latest;
    return open_latest(session, &latest, error) && draft_check(session->draft, latest, error);
}

// The guards are held against the latest state. If that is newer than `base`, the commit loses its
// race and comes here again.
static bool check_base(void *context, Snapshot *base, Error *error) {
    return check_version(context, base, error) && session_check_reads(context, error);
}

bool ordinary_commit(Session *session, Committed *committed, Error *error) {
    DraftCommit request = {.check = check_base, .context = session};
    *committed = (Committed){0};
    if (!open_latest(session, &request.latest, error))
        return false;
    TableWatch watch = session->cache->watch; // a lost race replaces the cache
    request.watch = &watch;
    bool ok = draft_commit(session->draft, request, committed, error);
    if (committed->is_new)
        session->cache->watch = watch;
    return ok;
}
