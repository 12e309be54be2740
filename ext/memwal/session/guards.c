// Collects reads by the state that they were made in.
#include "memwal/session/guards.h"

enum {
    RECENT_GUARDS = 8, // that a new read may join
    // A check compares every key, so more keys wait for more states.
    FEW_GUARDS = 64,
    KEYS_FOR_EACH_GUARD = 16
};

struct Guard {
    Reading *reading;
    Reading *twin;      // a later one with the same rows, or NULL
    Snapshot *snapshot; // whose schema the keys have
    ViewKind kind;
    size_t keys_column; // as in a Comparison
    ColumnAsKey as_key; // of that column
    bool scanned;
    KeyList keys[LEARNT_KINDS];
    Batch absent;  // keys that join their list only if they must be compared
    bool wanted[]; // the columns that any of the reads had
};

static void guard_free(Guard *guard) {
    for (size_t i = 0; i < LEARNT_KINDS; i++)
        key_list_free(&guard->keys[i]);
    batch_free(&guard->absent);
    snapshot_release(guard->snapshot);
    reading_hold(&guard->reading, NULL);
    reading_hold(&guard->twin, NULL);
    free(guard);
}

void guards_clear(Guards *guards) {
    for (size_t i = 0; i < guards->all.count; i++)
        guard_free(guards->all.items[i]);
    VECTOR_FREE(&guards->all);
    snapshot_release(guards->addressed);
    *guards = (Guards){0};
}

static bool takes(const Guard *guard, ViewKind kind, size_t keys_column) {
    return guard->kind == kind && guard->keys_column == keys_column;
}

static Guard *find_recent(const Guards *guards, Reading *reading, Comparison read) {
    size_t count = guards->all.count;
    for (size_t i = count; i-- > count - size_min(count, RECENT_GUARDS);) {
        Guard *guard = guards->all.items[i];
        if (!takes(guard, read.shape.kind, read.keys_column))
            continue;
        if (guard->reading == reading || guard->twin == reading)
            return guard;
        // Two partial ones may come to cover different keys.
        if (!reading->view.is_partial && guard->reading->view.kind == reading->view.kind &&
            view_is_same(&guard->reading->view, &reading->view)) {
            reading_hold(&guard->twin, reading);
            return guard;
        }
    }
    return NULL;
}

static Guard *find_guard(Guards *guards, Reading *reading, Comparison read) {
    Guard *guard = find_recent(guards, reading, read);
    Snapshot *snapshot = reading->view.base->snapshot;
    if (guard || !VECTOR_RESERVE(&guards->all, 1))
        return guard;
    guard = calloc(1, sizeof *guard + snapshot->schema.field_count * sizeof(bool));
    if (!guard)
        return NULL;
    guard->snapshot = snapshot_retain(snapshot);
    guard->kind = read.shape.kind;
    guard->keys_column = read.keys_column;
    if (read.keys_column)
        column_as_key(&snapshot->schema, read.keys_column - 1, &guard->as_key);
    reading_hold(&guard->reading, reading);
    return guards->all.items[guards->all.count++] = guard;
}

static bool add_read(Guards *guards, Guard *guard, Comparison read, Error *error) {
    const Schema *schema = guard->keys_column ? &guard->as_key.schema : &guard->snapshot->schema;
    for (size_t i = 0; read.shape.wanted && i < schema->field_count; i++)
        guard->wanted[i] |= read.shape.wanted[i];
    guard->scanned |= !read.keys;
    KeyList *keys = &guard->keys[read.learnt];
    if (read.keys && !keys->rows.columns && !key_list_init(keys, schema, error)) {
        key_list_free(keys);
        *keys = (KeyList){0};
        return false;
    }
    size_t known = key_list_count(keys), number;
    keys->is_loose = read.learnt == LEARNT_ALIKE;
    for (size_t i = 0; read.keys && i < key_list_count(read.keys); i++)
        if (!key_list_add(keys, &read.keys->rows, i, &number, error))
            return false;
    guards->key_count += key_list_count(keys) - known;
    return true;
}

// NULL on failure.
static Batch *find_absent(Guards *guards, Reading *reading, Error *error) {
    Guard *guard = find_guard(guards, reading, (Comparison){LEARNT_ABSENCE, {VIEW_MERGED}});
    if (!guard) {
        fail_no_memory(error);
        return NULL;
    }
    if (guard->absent.columns || batch_init(&guard->absent, &guard->snapshot->schema, error))
        return &guard->absent;
    batch_free(&guard->absent);
    return NULL;
}

bool guards_add(Guards *guards, Reading *reading, Comparison read, Error *error) {
    if (guards->is_broken)
        return true;
    if (read.learnt == LEARNT_ABSENCE && key_list_count(read.keys) == 1) {
        Batch *absent = find_absent(guards, reading, error);
        return absent && key_rows_append(absent, &read.keys->rows, 0, error);
    }
    Guard *guard = find_guard(guards, reading, read);
    return guard ? add_read(guards, guard, read, error) : fail_no_memory(error);
}

// A narrower key takes the low bytes, which come first.
bool guards_add_absent_integer(Guards *guards, Reading *reading, int64_t key, Error *error) {
    if (guards->is_broken)
        return true;
    Batch *absent = find_absent(guards, reading, error);
    if (!absent ||
        !column_append_fixed(&absent->columns[key_position(absent->schema, 0)], &key, 1, error))
        return false;
    absent->row_count++;
    return true;
}

static bool list_absent(Guards *guards, Guard *guard, Error *error) {
    KeyList keys = {.rows = guard->absent};
    if (keys.rows.row_count &&
        !add_read(guards, guard, (Comparison){LEARNT_ABSENCE, .keys = &keys}, error))
        return false;
    batch_free(&guard->absent);
    return true;
}

bool guards_add_address(Guards *guards, Snapshot *snapshot) {
    if (guards->all.count == 0 || guards->addressed == snapshot)
        return true;
    if (guards->addressed && !snapshot_is_same(guards->addressed, snapshot)) {
        guards_clear(guards);
        guards->is_broken = true;
        return false;
    }
    snapshot_release(guards->addressed);
    guards->addressed = snapshot_retain(snapshot);
    return true;
}

bool guards_are_many(const Guards *guards) {
    return guards->all.count > FEW_GUARDS + guards->key_count / KEYS_FOR_EACH_GUARD;
}

static ViewKind view_for(const Guard *guard) {
    return guard->kind == VIEW_PHYSICAL ? VIEW_MERGED : guard->kind;
}

bool guards_need(const Guards *guards, ViewKind kind) {
    for (size_t i = 0; i < guards->all.count; i++)
        if (view_for(guards->all.items[i]) == kind)
            return true;
    return false;
}

static Comparison read_of(Guard *guard, Learnt learnt) {
    bool has_values = learnt == LEARNT_ROWS || learnt == LEARNT_ALIKE;
    return (Comparison){learnt,
                        {guard->kind, has_values ? guard->wanted : NULL},
                        &guard->keys[learnt],
                        guard->keys_column};
}

static bool compare(Guards *guards, Guard *guard, Reading *now, bool *same, Error *error) {
    *same = true;
    if (view_is_same(&guard->reading->view, &now->view))
        return true;
    if (!list_absent(guards, guard, error))
        return false;
    if (guard->scanned &&
        !readings_compare(guard->reading, now,
                          (Comparison){LEARNT_ROWS, {guard->kind, guard->wanted}}, same, error))
        return false;
    for (Learnt learnt = 0; *same && learnt < LEARNT_KINDS; learnt++)
        if (key_list_count(&guard->keys[learnt]) &&
            !readings_compare(guard->reading, now, read_of(guard, learnt), same, error))
            return false;
    return true;
}

static bool absorb(Guards *guards, Guard *guard, Guard *other, Error *error) {
    if (!list_absent(guards, other, error))
        return false;
    if (other->scanned &&
        !add_read(guards, guard, (Comparison){LEARNT_ROWS, {other->kind, other->wanted}}, error))
        return false;
    for (Learnt learnt = 0; learnt < LEARNT_KINDS; learnt++)
        if (key_list_count(&other->keys[learnt]) &&
            !add_read(guards, guard, read_of(other, learnt), error))
            return false;
    for (Learnt learnt = 0; learnt < LEARNT_KINDS; learnt++)
        guards->key_count -= key_list_count(&other->keys[learnt]);
    return true;
}

static Guard *find_joined(const Guards *guards, size_t count, const Guard *other) {
    for (size_t i = 0; i < count; i++) {
        Guard *guard = guards->all.items[i];
        if (guard->reading == other->reading && takes(guard, other->kind, other->keys_column))
            return guard;
    }
    return NULL;
}

// Guards that hold one reading become one for each kind of view and of keys.
static bool join_guards(Guards *guards, const Reading *now, Error *error) {
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < guards->all.count; i++) {
        Guard *guard = guards->all.items[i];
        Guard *into = guard->reading == now ? find_joined(guards, kept, guard) : NULL;
        if (ok && into && (ok = absorb(guards, into, guard, error))) {
            guard_free(guard);
            continue;
        }
        guards->all.items[kept++] = guard;
    }
    guards->all.count = kept;
    return ok;
}

bool guards_check(Guards *guards, Reading *now, Error *error) {
    for (size_t i = 0; i < guards->all.count; i++) {
        Guard *guard = guards->all.items[i];
        bool same;
        if (now->view.kind != VIEW_MERGED && now->view.kind != guard->kind)
            continue;
        if (!compare(guards, guard, now, &same, error))
            return false;
        if (!same) {
            guards_clear(guards);
            guards->is_broken = true;
            return true;
        }
        reading_hold(&guard->reading, now);
        reading_hold(&guard->twin, NULL);
    }
    return join_guards(guards, now, error);
}

bool guards_lie_in_targets(const Guards *guards, const Snapshot *latest, CommitTarget *targets,
                           size_t count) {
    const Guard *guard = guards->all.count == 1 ? guards->all.items[0] : NULL;
    if (!guard || guard->scanned || guard->kind != VIEW_MERGED)
        return false;
    // A whole view may also have shown that some key's shard does not exist.
    const View *view = &guard->reading->view;
    if (!snapshot_is_same(view->base->snapshot, latest) ||
        !(view->is_partial || view->base->sharding.kind == SHARDING_UNSHARDED))
        return false;
    size_t unwritten = 0;
    for (size_t i = 0; i < view->shards.count; i++)
        unwritten += view->shards.items[i].loaded;
    for (size_t i = 0; i < count; i++) {
        const ShardRows *read = view_find_shard(view, targets[i].id);
        if (read && (!read->loaded || read->wal.unsure_to))
            return false;
        unwritten -= read != NULL;
        targets[i].read_to = read ? read->wal_end : 0;
    }
    return unwritten == 0;
}

static bool may_have_any(KeyList *keys, const Batch *rows) {
    size_t row = 0, number;
    Error unsure;
    return key_list_count(keys) > 0 &&
           (keys->is_loose || !key_list_fits(keys, rows->schema) ||
            !key_list_seek(keys, rows, &row, &number, &unsure) || number != KEY_ABSENT);
}

bool guards_are_touched_by(Guards *guards, const Batch *rows) {
    bool is_touched = false;
    for (size_t i = 0; !is_touched && i < guards->all.count; i++) {
        Guard *guard = guards->all.items[i];
        Error unsure;
        is_touched = guard->scanned || guard->keys_column || !list_absent(guards, guard, &unsure);
        for (Learnt learnt = 0; !is_touched && learnt < LEARNT_KINDS; learnt++)
            is_touched = may_have_any(&guard->keys[learnt], rows);
    }
    return is_touched;
}
