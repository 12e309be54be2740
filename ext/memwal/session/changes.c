// Keeps each key in one shard and to one row, whatever a statement does to it.
#include "memwal/session/changes.h"

#include "memwal/session/noted.h"
#include "memwal/session/ordinary.h"

#define REPEATED_KEY                                                                               \
    "the table has several rows with one key, and a change to one would replace them all. Delete " \
    "all of them, or give the row to keep to INSERT OR REPLACE; lance_verify finds such keys"

struct Changes {
    Snapshot *snapshot; // whose schema `candidate` and `key` have; NULL until a key is needed
    Batch candidate;
    KeyList key; // of the row that is being written
    Value *nulls;
    bool *key_columns, *all_columns;
    Arena memory;

    NotedRows noted;
    bool is_changing;    // the statement has gone on from finding rows to changing them
    size_t half_deleted; // keys of which it has deleted some copies
    bool is_spoilt;      // an earlier statement left one so
    size_t spoilt_depth; // inside so many savepoints
};

static Changes *changes_of(Session *session, Error *error) {
    if (!session->changes && !(session->changes = calloc(1, sizeof *session->changes)))
        fail_no_memory(error);
    return session->changes;
}

static void forget_schema(Changes *changes) {
    batch_free(&changes->candidate);
    key_list_free(&changes->key);
    arena_free(&changes->memory);
    snapshot_release(changes->snapshot);
    changes->key = (KeyList){0};
    changes->snapshot = NULL;
}

// The changes, ready for the writer's schema.
static Changes *prepare(Session *session, Error *error) {
    Changes *changes = changes_of(session, error);
    Snapshot *snapshot = writer_snapshot(session->writer);
    if (!changes || changes->snapshot == snapshot)
        return changes;
    const Schema *schema = &snapshot->schema;
    forget_schema(changes);
    changes->nulls = ARENA_ARRAY(&changes->memory, Value, schema->field_count + ROW_HIDDEN_COUNT);
    changes->key_columns = ARENA_ARRAY(&changes->memory, bool, schema->field_count);
    changes->all_columns = ARENA_ARRAY(&changes->memory, bool, schema->field_count);
    if (!((changes->nulls && changes->key_columns && changes->all_columns) ||
          fail_no_memory(error)) ||
        !batch_init(&changes->candidate, schema, error) ||
        !key_list_init(&changes->key, schema, error))
        return NULL;
    for (size_t i = 0; i < schema->field_count; i++)
        changes->key_columns[i] = schema_is_key_column(schema, i);
    memset(changes->all_columns, true, schema->field_count);
    changes->snapshot = snapshot_retain(snapshot);
    return changes;
}

void changes_forget_rows(Session *session) {
    Changes *changes = session->changes;
    if (!changes)
        return;
    noted_free(&changes->noted);
    changes->is_changing = false;
    changes->half_deleted = 0;
}

void changes_rollback_to(Session *session, size_t depth) {
    changes_forget_rows(session);
    if (session->changes && depth < session->changes->spoilt_depth)
        session->changes->is_spoilt = false;
}

void changes_end_statement(Session *session, size_t depth) {
    Changes *changes = session->changes;
    if (!changes || !(changes->is_changing || changes->noted.passed_limit))
        return;
    if (changes->half_deleted > 0 && !changes->is_spoilt) {
        changes->is_spoilt = true;
        changes->spoilt_depth = depth;
    }
    changes_forget_rows(session);
}

void changes_release(Session *session, size_t depth) {
    changes_end_statement(session, depth);
    if (session->changes)
        session->changes->spoilt_depth = size_min(session->changes->spoilt_depth, depth);
}

bool changes_check_whole(Session *session, Error *error) {
    changes_end_statement(session, 0);
    return !session->changes || !session->changes->is_spoilt ||
           fail(error, "%s: " REPEATED_KEY, writer_store(session->writer)->uri);
}

void changes_free(Session *session) {
    if (!session->changes)
        return;
    changes_forget_rows(session);
    forget_schema(session->changes);
    free(session->changes);
    session->changes = NULL;
}

// ---- Looking for a key

static bool take_key(Changes *changes, const Row *row, Error *error) {
    const Schema *schema = &changes->snapshot->schema;
    size_t number;
    for (size_t member = 0; member < schema->key_count; member++) {
        size_t index = key_position(schema, member);
        column_truncate(&changes->candidate.columns[index], 0);
        if (!row_append_value(row, schema, index, &changes->candidate.columns[index], error))
            return false;
    }
    key_list_clear(&changes->key);
    return key_list_add(&changes->key, &changes->candidate, 0, &number, error);
}

// What the table has of a key.
typedef struct {
    bool has_row;
    bool in_shard; // as a row or as a tombstone
    ShardId shard;
} Presence;

// Of several shards that have the key it takes the `wished` one, or else one with a row.
static void note_presence(const MergeCursor *at, const ShardId *wished, Presence *presence) {
    const Part *part = merge_part(at->merge);
    bool is_row = !source_row_is_tombstone(&at->rows, at->row);
    bool has_wish = presence->in_shard && wished && shard_id_equal(presence->shard, *wished);
    if (part->kind != PART_BASE && !has_wish &&
        (!presence->in_shard || (is_row && !presence->has_row) ||
         (wished && shard_id_equal(part->shard, *wished))))
        presence->shard = part->shard;
    presence->in_shard |= part->kind != PART_BASE;
    presence->has_row |= is_row;
}

static bool fail_for_schema(const Session *session, Error *error) {
    return fail_as(error, ERROR_SCHEMA_CHANGED,
                   "%s: the table's schema changed after it was opened here",
                   writer_store(session->writer)->uri);
}

// With `only_shards` it does not ask the base table, and guards only where the key lies.
static bool look_up(Session *session, const ShardId *wished, bool only_shards, Presence *presence,
                    Error *error) {
    KeyList *key = &session->changes->key;
    Reading *reading = session_read(session, VIEW_MERGED, key, error);
    *presence = (Presence){0};
    if (!reading || !(view_fits_keys(&reading->view, key) || fail_for_schema(session, error)))
        return false;
    MergeShape shape = {VIEW_MERGED};
    MergeCursor at = {reading_take_merge(reading, shape, error)};
    MergeRequest request = {key, .with_tombstones = true, .without_base = only_shards};
    bool ok = at.merge && merge_cursor_start(&at, request, error);
    for (; ok && !merge_cursor_at_end(&at); ok = merge_cursor_next(&at, error))
        note_presence(&at, wished, presence);
    reading_give_back(reading, at.merge);
    Learnt learnt = only_shards                               ? LEARNT_SHARDS
                    : presence->has_row || presence->in_shard ? LEARNT_ROWS
                                                              : LEARNT_ABSENCE;
    return ok && session_guard(session, reading, (Comparison){learnt, shape, key}, error);
}

// A vacuum may have taken files of the state in which an earlier row was looked for.
static bool find_key(Session *session, const ShardId *wished, bool only_shards, Presence *presence,
                     Error *error) {
    if (!session_lock(session, error))
        return false;
    if (look_up(session, wished, only_shards, presence, error))
        return true;
    if (error->kind != ERROR_ABSENT || session->cursors.count > 0)
        return false;
    session_drop_snapshot(session);
    return look_up(session, wished, only_shards, presence, error);
}

// A query from before the transaction may have given the row that is being replaced, and what that
// read is not guarded. So no row is written over one that has changed since its snapshot.
static bool guard_replaced(Session *session, const Row *row, Error *error) {
    if (!session->has_unguarded_cursor)
        return true;
    Changes *changes = prepare(session, error);
    Reading *reading = changes && take_key(changes, row, error)
                           ? session_read(session, VIEW_MERGED, &changes->key, error)
                           : NULL;
    if (!reading)
        return false;
    const Schema *schema = &reading->view.base->snapshot->schema;
    Comparison read = {LEARNT_ROWS, {VIEW_MERGED, changes->all_columns}, &changes->key};
    return ((view_fits_keys(&reading->view, &changes->key) &&
             schema->field_count == changes->snapshot->schema.field_count) ||
            fail_for_schema(session, error)) &&
           session_guard(session, reading, read, error);
}

static const ShardId *named_shard(const Row *row) {
    return row->choice == SHARD_NAMED ? &row->shard : NULL;
}

// Puts the row in the shard that has its key, unless the user `wished` for another.
static bool place(Row *row, const ShardId *wished, ShardId shard, Error *error) {
    if (wished && !shard_id_equal(*wished, shard))
        return fail(error,
                    "the key is in shard %s, and a key that stays keeps its shard, since shards "
                    "have no order among themselves",
                    shard_id_format(shard).text);
    row->choice = SHARD_OF_KEY;
    row->shard = shard;
    return true;
}

static bool fail_as_taken(Error *error) {
    return fail_as(error, ERROR_KEY_TAKEN, "the key has a row");
}

// ---- INSERT

bool changes_insert(Session *session, const Value *values, bool replaces, Error *error) {
    Writer *writer = session->writer;
    Row row = {values};
    if (session->draft)
        return ordinary_insert(session, values, replaces, error);
    if (!writer_read_row(writer, &row, error))
        return false;
    replaces |= row.is_tombstone;
    bool has_key = writer_snapshot(writer)->schema.key_count > 0;
    if (has_key && replaces && !guard_replaced(session, &row, error))
        return false;
    if (!has_key || (replaces && row.choice == SHARD_ROUTED && !writer_may_misplace(writer)))
        return writer_insert(writer, &row, error);
    const WriterOptions *options = writer_options(writer);
    const ShardId *wished = options->has_shard ? &options->shard : named_shard(&row);
    Changes *changes = prepare(session, error);
    Presence presence;
    if (!changes || !take_key(changes, &row, error) ||
        !find_key(session, wished, replaces, &presence, error))
        return false;
    if (presence.has_row && !replaces)
        return fail_as_taken(error);
    if (named_shard(&row))
        wished = named_shard(&row);
    return (!presence.in_shard || place(&row, wished, presence.shard, error)) &&
           writer_insert(writer, &row, error);
}

// ---- UPDATE and DELETE

bool changes_note_row(const SessionCursor *cursor, int64_t rowid, bool with_values,
                      const WriterOptions *options, Error *error) {
    Changes *changes = changes_of(cursor->session, error);
    if (changes && changes->is_changing)
        changes_end_statement(cursor->session, 0);
    return changes && noted_add(&changes->noted, cursor, rowid, with_values,
                                transaction_size_limit(options), error);
}

static bool fail_as_changed(Error *error) {
    return fail(error, "another statement changed the table while this one was reading it");
}

// A rowid is an address only in the version, and among the new rows, in which it was read.
static Changes *start_on_addresses(Session *session, Error *error) {
    Changes *changes = changes_of(session, error);
    if (!changes || changes->is_changing)
        return changes;
    const NotedRows *noted = &changes->noted;
    changes->is_changing =
        (noted->snapshot == draft_base(session->draft) && noted->mark == session_mark(session)) ||
        fail_as_changed(error);
    return changes->is_changing ? changes : NULL;
}

static NotedRow *find_row(Session *session, int64_t rowid, Error *error) {
    Changes *changes = (session->draft ? start_on_addresses : prepare)(session, error);
    NotedRow *old = changes ? noted_find(&changes->noted, rowid, error) : NULL;
    if (!old || changes->is_changing)
        return old;
    const BaseTable *base = changes->noted.reading->view.base;
    changes->is_changing =
        (changes->noted.mark == session_mark(session) || fail_as_changed(error)) &&
        (base->wal_schema || fail_for_schema(session, error)) &&
        writer_check_schema(session->writer, base->wal_schema, error) &&
        noted_count_copies(&changes->noted, error);
    return changes->is_changing ? old : NULL;
}

bool changes_find_values(Session *session, int64_t rowid, KeptValues *old, Error *error) {
    const NotedRow *row = find_row(session, rowid, error);
    if (!row)
        return false;
    *old = (KeptValues){&session->changes->noted.values, row->values};
    return row->values != NO_VALUES || fail(error, "the row to update was read without its values");
}

// A scan guards only the columns that it read, and not where its rows lie.
static bool guard_row(Session *session, const Row *row, Error *error) {
    Changes *changes = session->changes;
    Comparison read = {LEARNT_SHARDS, {VIEW_MERGED}, &changes->key};
    return guard_replaced(session, row, error) &&
           (!writer_may_misplace(session->writer) ||
            (take_key(changes, row, error) &&
             session_guard(session, changes->noted.reading, read, error)));
}

static Row tombstone_of(const Changes *changes, const NotedRow *old) {
    return (Row){changes->nulls,
                 {&changes->noted.keys.rows, old->key, changes->key_columns},
                 true,
                 old->has_shard ? SHARD_OF_KEY : SHARD_ROUTED,
                 old->shard};
}

// One tombstone takes all the copies of a key, so it waits for the last of them.
bool changes_delete(Session *session, int64_t rowid, Error *error) {
    if (session->draft)
        return start_on_addresses(session, error) && ordinary_delete(session, rowid, error);
    NotedRow *old = find_row(session, rowid, error);
    if (!old || old->is_gone)
        return old != NULL;
    Changes *changes = session->changes;
    NotedKey *facts = &changes->noted.key_facts.items[old->key];
    Row tombstone = tombstone_of(changes, old);
    if (facts->noted < facts->copies)
        return fail(error, REPEATED_KEY);
    if (facts->deleted + 1 >= facts->copies && !(guard_row(session, &tombstone, error) &&
                                                 writer_insert(session->writer, &tombstone, error)))
        return false;
    changes->half_deleted += facts->deleted++ == 0;
    changes->half_deleted -= facts->deleted == facts->copies;
    return old->is_gone = true;
}

static bool change_key(Session *session, NotedRow *old, Row *row, bool replaces, Error *error) {
    Changes *changes = session->changes;
    bool is_manual = changes->noted.reading->view.base->sharding.kind == SHARDING_MANUAL;
    Row tombstone = tombstone_of(changes, old);
    Presence presence;
    // SQLite before 3.42 passes the old shard id of an UPDATE FROM as if it were assigned.
    if (old->was_in_shard && row->choice == SHARD_NAMED && shard_id_equal(row->shard, old->shard))
        row->choice = SHARD_ROUTED;
    if (!old->has_shard && is_manual) {
        tombstone.choice = row->choice;
        tombstone.shard = row->shard;
    }
    if (!find_key(session, named_shard(row), false, &presence, error))
        return false;
    if (presence.has_row && !replaces)
        return fail_as_taken(error);
    size_t other = key_set_find(&changes->noted.keys.set, key_set_member(&changes->key.set, 0));
    bool follows_old = is_manual && old->was_in_shard && row->choice == SHARD_ROUTED &&
                       !writer_options(session->writer)->has_shard;
    if ((presence.in_shard || follows_old) &&
        !place(row, named_shard(row), presence.in_shard ? presence.shard : old->shard, error))
        return false;
    old->is_gone = guard_row(session, &tombstone, error) &&
                   writer_move(session->writer, row, &tombstone, error);
    if (old->is_gone && presence.has_row && other != KEY_ABSENT)
        changes->noted.key_facts.items[other].is_overwritten = true;
    return old->is_gone;
}

bool changes_update(Session *session, int64_t rowid, const Value *values, const bool *kept,
                    bool replaces, Error *error) {
    Row row = {values};
    if (!changes_find_values(session, rowid, &row.kept, error))
        return false;
    row.kept.columns = kept;
    if (session->draft)
        return ordinary_update(session, rowid, row, replaces, error);
    Changes *changes = session->changes;
    NotedRow *old = noted_find(&changes->noted, rowid, error);
    const NotedKey *facts = &changes->noted.key_facts.items[old->key];
    if (old->is_gone || facts->is_overwritten)
        return true;
    if (facts->copies > 1)
        return fail(error, REPEATED_KEY);
    if (!writer_read_row(session->writer, &row, error) || !take_key(changes, &row, error))
        return false;
    if (!key_set_contains(&changes->key.set, key_set_member(&changes->noted.keys.set, old->key)))
        return change_key(session, old, &row, replaces, error);
    return (!old->has_shard || place(&row, named_shard(&row), old->shard, error)) &&
           guard_row(session, &row, error) && writer_insert(session->writer, &row, error);
}
