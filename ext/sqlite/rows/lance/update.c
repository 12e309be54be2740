// Every change is a row or a tombstone for the writer. What it rests on becomes a precondition of
// the commit: how far each shard's WAL was read, and the rows that the keys had.
#include "sqlite/rows/lance/update.h"

#include "memwal/view/read_set.h"
#include "sqlite/powers.h"
#include "sqlite/rows/input.h"
#include "sqlite/rows/lance/changes.h"
#include "sqlite/rows/transaction.h"

// One call of xUpdate.
typedef struct {
    LanceTable *table;
    Changes *changes;
    Writer *writer;
    int on_conflict;
    bool key_is_taken; // why it failed
} Change;

// ---- Preconditions

typedef struct {
    BaseCondition base;
    ReadSet rows;
} RowsCondition;

static bool rows_are_unchanged(BaseCondition *condition, Snapshot *latest, Error *error) {
    return read_set_check(&((RowsCondition *)condition)->rows, latest, error);
}

static void free_condition(BaseCondition *condition) {
    read_set_free(&((RowsCondition *)condition)->rows);
    free(condition);
}

static bool expect_row(const Change *change, const View *view, const KeyList *keys, size_t key,
                       uint64_t digest, Error *error) {
    RowsCondition *condition = (RowsCondition *)writer_base_condition(change->writer);
    if (!condition) {
        condition = malloc(sizeof *condition);
        if (!condition)
            return fail_no_memory(error);
        *condition = (RowsCondition){{rows_are_unchanged, free_condition}};
        writer_expect_base(change->writer, &condition->base);
    }
    return read_set_add(&condition->rows, view->base->snapshot, &keys->rows, key, digest, error);
}

static bool expect_shard(const Change *change, const View *view, ShardId shard, Error *error) {
    const ShardRows *read = view_find_shard(view, shard);
    return writer_expect_shard(change->writer, shard, read ? read->wal_end : 0, error);
}

// ---- Where rows go

static Value *shard_value(const Change *change, Value *row) {
    return &row[change->table->columns.field_count + HIDDEN_SHARD_ID];
}

static bool name_shard(const Change *change, Value *row, ShardId shard, Error *error) {
    ShardIdText text = shard_id_format(shard);
    const char *copy = arena_copy(&change->changes->row_memory, bytes_of_text(text.text));
    if (!copy)
        return fail_no_memory(error);
    *shard_value(change, row) = (Value){VALUE_TEXT, .bytes = bytes_of_text(copy)};
    return true;
}

static bool names_shard(const Value *value, ShardId shard) {
    ShardId named;
    return value->kind == VALUE_TEXT && shard_id_parse(value->bytes, &named) &&
           shard_id_equal(named, shard);
}

// Puts the row in the shard that its key has, or else where the writer would, and gives that shard.
static bool place(const Change *change, Value *row, const ShardId *current, ShardId *shard,
                  Error *error) {
    const Value *named = shard_value(change, row);
    if (current && named->kind != VALUE_NULL && !names_shard(named, *current))
        return fail(error,
                    "the key is in shard %s, and a key that stays keeps its shard, since shards "
                    "have no order among themselves",
                    shard_id_format(*current).text);
    if (current)
        *shard = *current;
    return (current || writer_route(change->writer, row, shard, error)) &&
           name_shard(change, row, *shard, error);
}

// What the table has of the key in the probe.
typedef struct {
    bool has_row;
    bool in_transaction;
    bool in_shard; // as a row or as a tombstone
    ShardId shard;
} Presence;

static void note_presence(const MergeCursor *at, Presence *presence) {
    const Part *part = merge_part(at->merge);
    bool is_row = !at->rows.tombstones || !bitmap_get(at->rows.tombstones, at->row);
    if (part->kind != PART_BASE && (!presence->in_shard || (is_row && !presence->has_row)))
        presence->shard = part->shard;
    presence->in_shard |= part->kind != PART_BASE;
    presence->in_transaction |= part->kind == PART_TRANSACTION;
    presence->has_row |= is_row;
}

static bool look_up(const Change *change, Reading *reading, bool without_base, Presence *presence,
                    Error *error) {
    KeyList *key = &change->changes->probe.keys;
    *presence = (Presence){0};
    if (!reading_open(reading, key, error) ||
        !views_follow_transaction(&reading->view, change->writer, error))
        return false;
    MergeCursor at = {reading_take_merge(reading, (MergeShape){0}, error)};
    bool ok = at.merge && merge_cursor_start(&at, (MergeRequest){key, true, without_base}, error);
    for (; ok && !merge_cursor_at_end(&at); ok = merge_cursor_next(&at, error))
        note_presence(&at, presence);
    reading_give_back(reading, (MergeShape){0}, at.merge);
    return ok;
}

// For a row whose key, which is in the probe, was looked up in the view.
static bool place_new_key(const Change *change, const View *view, const Presence *presence,
                          Error *error) {
    Changes *changes = change->changes;
    ShardId shard;
    return place(change, changes->row, presence->in_shard ? &presence->shard : NULL, &shard,
                 error) &&
           expect_shard(change, view, shard, error) &&
           (presence->has_row || presence->in_transaction ||
            expect_row(change, view, &changes->probe.keys, 0, NO_ROW_DIGEST, error));
}

static bool fail_as_taken(Change *change, Error *error) {
    const Schema *columns = &change->table->columns;
    Buffer names = {0};
    for (size_t i = 0; i < columns->key_count; i++)
        buffer_printf(&names, "%s%s.%s", i ? ", " : "", change->table->table.name,
                      columns->key[i]->name);
    change->key_is_taken = buffer_text(&names) != NULL;
    if (change->key_is_taken)
        fail(error, "UNIQUE constraint failed: %s", buffer_text(&names));
    else
        fail_no_memory(error);
    buffer_free(&names);
    return false;
}

// ---- INSERT

static bool look_up_for_insert(const Change *change, bool without_base, Presence *presence,
                               Error *error) {
    Changes *changes = change->changes;
    if (!probe_take_row(&changes->probe, change->table, changes->row, error))
        return false;
    for (bool is_fresh = !changes->insert_reading;; is_fresh = true) {
        if (is_fresh && !(changes->insert_reading = reading_create(change->table)))
            return fail_no_memory(error);
        if (look_up(change, changes->insert_reading, without_base, presence, error))
            return true;
        changes_forget_insert_reading(change->table);
        // A vacuum may have taken files of the state that an earlier row was looked up in.
        if (is_fresh || error->kind != ERROR_ABSENT)
            return false;
    }
}

// An INSERT that reads its own table may compute the row from the one that it replaces. `placed` is
// the row's shard, or NULL where the writer routes it.
static bool expect_what_insert_read(const Change *change, const ShardId *placed, Error *error) {
    const Reading *reading = reading_of_statement(change->table);
    ShardId shard;
    if (!reading || !reading->is_open || !change->table->has_key)
        return true;
    if (placed)
        shard = *placed;
    else if (!writer_route(change->writer, change->changes->row, &shard, error))
        return false;
    const ShardRows *read = view_find_shard(&reading->view, shard);
    return (read && !read->loaded) || expect_shard(change, &reading->view, shard, error);
}

static bool insert_or_ignore(Change *change, Error *error) {
    Presence presence;
    if (!look_up_for_insert(change, false, &presence, error))
        return false;
    change->key_is_taken = presence.has_row;
    return !presence.has_row &&
           place_new_key(change, &change->changes->insert_reading->view, &presence, error) &&
           writer_replace(change->writer, change->changes->row, error);
}

// Where more than the key decides the shard, a row could land in a second one, and would not
// replace the row in the first. A shard that the user names is taken at their word.
static bool insert(Change *change, Error *error) {
    RowTable *table = &change->table->table;
    Value *row = change->changes->row;
    Presence presence = {0};
    if (change->table->has_key && !table->options.has_shard &&
        shard_value(change, row)->kind == VALUE_NULL) {
        ViewCache **cache = registry_view_cache(table->registry, change->writer);
        if ((!*cache && !view_cache_update(cache, writer_store(change->writer), NULL, error)) ||
            (!base_table_routes_by_key(&(*cache)->base) &&
             !look_up_for_insert(change, true, &presence, error)))
            return false;
    }
    if (!expect_what_insert_read(change, presence.in_shard ? &presence.shard : NULL, error))
        return false;
    return presence.in_shard ? name_shard(change, row, presence.shard, error) &&
                                   writer_replace(change->writer, row, error)
                             : writer_insert(change->writer, row, error);
}

// ---- UPDATE and DELETE

static bool make_tombstone(const Change *change, const NotedRow *old, Error *error) {
    Changes *changes = change->changes;
    const Schema *columns = &change->table->columns;
    memset(changes->tombstone, 0, (columns->field_count + HIDDEN_COUNT) * sizeof(Value));
    changes->tombstone[columns->field_count + HIDDEN_TOMBSTONE] =
        (Value){VALUE_INTEGER, .integer = 1};
    Buffer digits = {0};
    bool ok = true;
    for (size_t member = 0; ok && member < columns->key_count; member++) {
        Value *value = &changes->tombstone[key_position(columns, member)];
        ok = value_read(key_list_column(&changes->keys, member), old->key, &digits, value, error);
        if (ok && digits.size) {
            value->bytes.data = (const uint8_t *)arena_copy(&changes->row_memory, value->bytes);
            ok = value->bytes.data || fail_no_memory(error);
        }
    }
    buffer_free(&digits);
    return ok;
}

// For a row or a tombstone that takes the place of the old row.
static bool place_over(const Change *change, Value *row, const NotedRow *old, Error *error) {
    const Changes *changes = change->changes;
    const View *view = &changes->reading->view;
    ShardId shard;
    return place(change, row, old->has_shard ? &old->shard : NULL, &shard, error) &&
           expect_shard(change, view, shard, error) &&
           (!old->is_committed ||
            expect_row(change, view, &changes->keys, old->key, old->digest, error));
}

static bool delete_row(const Change *change, NotedRow *old, Error *error) {
    Value *tombstone = change->changes->tombstone;
    old->is_gone = make_tombstone(change, old, error) &&
                   place_over(change, tombstone, old, error) &&
                   writer_replace(change->writer, tombstone, error);
    return old->is_gone;
}

static bool change_key(Change *change, NotedRow *old, Error *error) {
    Changes *changes = change->changes;
    const View *view = &changes->reading->view;
    Presence presence;
    size_t number;
    if (!look_up(change, changes->reading, false, &presence, error) ||
        !make_tombstone(change, old, error))
        return false;
    if (presence.has_row && change->on_conflict != SQLITE_REPLACE)
        return fail_as_taken(change, error);
    // SQLite passes the old shard id as if it were assigned. It is all there is to go by only where
    // nothing routes the new key.
    bool is_routed = presence.in_shard || view->base->sharding.kind != SHARDING_MANUAL ||
                     change->table->table.options.has_shard;
    Value *named = shard_value(change, changes->row);
    if (old->was_in_shard && is_routed && names_shard(named, old->shard))
        *named = (Value){VALUE_NULL};
    if (!old->has_shard && view->base->sharding.kind == SHARDING_MANUAL)
        *shard_value(change, changes->tombstone) = *named;
    old->is_gone = place_new_key(change, view, &presence, error) &&
                   place_over(change, changes->tombstone, old, error) &&
                   (!presence.has_row ||
                    key_set_add(&changes->overwritten, key_set_member(&changes->probe.keys.set, 0),
                                &number, error)) &&
                   writer_move(change->writer, changes->row, changes->tombstone, error);
    return old->is_gone;
}

static bool change_row(Change *change, int64_t rowid, bool deletes, Error *error) {
    Changes *changes = change->changes;
    NotedRow *old = changes_find_row(changes, rowid, error);
    if (!old)
        return false;
    Bytes key = key_set_member(&changes->keys.set, old->key);
    if (old->is_gone || key_set_contains(&changes->overwritten, key))
        return true;
    if (deletes)
        return delete_row(change, old, error);
    if (!probe_take_row(&changes->probe, change->table, changes->row, error))
        return false;
    if (!key_set_contains(&changes->probe.keys.set, key))
        return change_key(change, old, error);
    return place_over(change, changes->row, old, error) &&
           writer_replace(change->writer, changes->row, error);
}

// ---- The callback

bool lance_check_writable(LanceTable *table, Error *error) {
    if (!power_require(POWER_ROWS, "lance", error) || !row_table_writer(&table->table, error))
        return false;
    if (table->table.schema)
        return true;
    *error = table->unwritable;
    return fail_within(error, "%s", table->table.uri);
}

static bool read_row(const Change *change, sqlite3_value **values, bool inserts, Error *error) {
    size_t count = change->table->columns.field_count;
    Value *row = change->changes->row;
    if (inserts ? sqlite3_value_type(values[1]) != SQLITE_NULL
                : sqlite3_value_int64(values[1]) != sqlite3_value_int64(values[0]))
        return fail(error, "a Lance table has no rowid to set");
    if (!input_read_row(values + 2, count + HIDDEN_COUNT, row, error))
        return false;
    return !inserts ||
           (row[count + HIDDEN_SOURCE].kind == VALUE_NULL &&
            row[count + HIDDEN_GENERATION].kind == VALUE_NULL) ||
           fail(error, "_source and _generation say where a row lies, and cannot be set");
}

static bool apply(Change *change, int count, sqlite3_value **values, Error *error) {
    LanceTable *table = change->table;
    bool deletes = count == 1, inserts = !deletes && sqlite3_value_type(values[0]) == SQLITE_NULL;
    if (!table->changes && !lance_check_writable(table, error))
        return false;
    change->writer = transaction_writer(&table->table, error);
    change->changes = change->writer ? changes_of(table, error) : NULL;
    if (!change->changes || (!deletes && !read_row(change, values, inserts, error)))
        return false;
    arena_reset(&change->changes->row_memory);
    if (inserts && change->on_conflict != SQLITE_IGNORE)
        return insert(change, error);
    if (!table->has_key)
        return fail(error, "%s has no primary key, which UPDATE, DELETE and INSERT OR IGNORE need",
                    table->table.uri);
    return inserts ? insert_or_ignore(change, error)
                   : change_row(change, sqlite3_value_int64(values[0]), deletes, error);
}

int lance_update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    LanceTable *table = (LanceTable *)vtab;
    sqlite3 *db = table->table.registry->db;
    Change change = {table, .on_conflict = sqlite3_vtab_on_conflict(db)};
    Error error;
    *rowid = sqlite3_last_insert_rowid(db); // which it must not disturb
    if (apply(&change, count, values, &error))
        return SQLITE_OK;
    if (!change.key_is_taken)
        return row_table_fail(&table->table, &error);
    if (change.on_conflict != SQLITE_IGNORE)
        (void)row_table_fail(&table->table, &error);
    return SQLITE_CONSTRAINT_PRIMARYKEY;
}
