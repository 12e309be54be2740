// Finds the column of a new B-tree, and the indexes that lack rows.
#include "upkeep/index/index.h"

#include "table/describe/coverage.h"
#include "table/index/btree.h"
#include "util/text.h"

#define SYSTEM_PREFIX "__lance"

enum {
    LARGE_INDEX_ROWS = 1000000,
    WAITING_SHARE = 32 // a large index may lack one row in so many
};

// The segments of one index.
typedef struct {
    const Pb__Index *const *items;
    size_t count;
} Segments;

bool index_check_name(const char *name, Error *error) {
    return (*name && !text_starts_with(name, SYSTEM_PREFIX) && text_is_utf8(bytes_of_text(name))) ||
           fail(error,
                "'%s' cannot name an index: a name is UTF-8 text, is not empty, and does not "
                "start with " SYSTEM_PREFIX,
                name);
}

void index_plan_free(IndexPlan *plan) {
    VECTOR_FREE(&plan->btrees);
    VECTOR_FREE(&plan->lagging);
}

// ---- Columns

static bool find_path(const Field *fields, size_t count, int32_t id, FieldPath *path) {
    for (size_t i = 0; i < count && path->depth < PATH_CAPACITY; i++) {
        const Field *field = &fields[i];
        path->fields[path->depth] = field;
        path->positions[path->depth++] = i;
        if (field->id == id || (field->type.kind == TYPE_STRUCT &&
                                find_path(field->children, field->child_count, id, path)))
            return true;
        path->depth--;
    }
    return false;
}

static const Field *find_column(const Field *fields, size_t count, const char *name) {
    for (const Field *field = fields; field < fields + count; field++) {
        if (!text_starts_with(name, field->name))
            continue;
        const char *rest = name + strlen(field->name);
        const Field *found = !*rest ? field
                             : *rest == '.' && field->type.kind == TYPE_STRUCT
                                 ? find_column(field->children, field->child_count, rest + 1)
                                 : NULL;
        if (found)
            return found;
    }
    return NULL;
}

// Lance makes a tree of a blob too, but of its place in a file, which a compaction changes.
static bool takes_btree(const Field *field) {
    TypeKind kind = field->type.kind;
    return field->storage != STORAGE_DICTIONARY && field->storage != STORAGE_BLOB &&
           (field->type.width || kind == TYPE_BOOL || kind == TYPE_STRING || kind == TYPE_BINARY);
}

static bool add_btree(IndexPlan *plan, Snapshot *table, BtreePlan btree, Error *error) {
    btree.column = btree.path.fields[0]->name;
    for (size_t i = 1; btree.column && i < btree.path.depth; i++)
        btree.column = arena_printf(&table->manifest.memory, "%s.%s", btree.column,
                                    btree.path.fields[i]->name);
    return (btree.column && VECTOR_APPEND(&plan->btrees, btree)) || fail_no_memory(error);
}

// ---- Segments

static bool can_extend(const Schema *schema, Segments segments, FieldPath *path) {
    for (size_t i = 0; i < segments.count; i++)
        if (!btree_is_plain(segments.items[i]) ||
            segments.items[i]->fields[0] != segments.items[0]->fields[0])
            return false;
    *path = (FieldPath){0};
    return find_path(schema->fields, schema->field_count, segments.items[0]->fields[0], path) &&
           takes_btree(path->fields[path->depth - 1]);
}

// Where bitmaps are missing or overlap the count is unknown, and a new tree mends that.
static bool plan_extension(IndexPlan *plan, Snapshot *table, Coverage *coverage, Segments old,
                           bool may_wait, Error *error) {
    const char *name = old.items[0]->name;
    Count *rows = ARENA_ARRAY(&table->manifest.memory, Count, old.count), uncovered;
    FieldPath path;
    if (!rows)
        return fail_no_memory(error);
    if (!coverage_measure(coverage, &table->manifest, old.items, old.count, rows, &uncovered,
                          error))
        return false;
    if (coverage->unknown || (!uncovered.unknown && !uncovered.value))
        return true;
    Count covered = {0};
    for (size_t i = 0; i < old.count; i++)
        count_add(&covered, rows[i]);
    if (may_wait && !uncovered.unknown && covered.value > LARGE_INDEX_ROWS &&
        uncovered.value < covered.value / WAITING_SHARE)
        return true;
    if (can_extend(&table->schema, old, &path))
        return add_btree(plan, table, (BtreePlan){name, NULL, path, uncovered.value}, error);
    return uncovered.unknown ||
           VECTOR_APPEND(&plan->lagging, ((LaggingIndex){name, uncovered.value})) ||
           fail_no_memory(error);
}

bool index_plan(Snapshot *table, bool may_wait, IndexPlan *plan, Error *error) {
    const Pb__Index **all;
    size_t count;
    Coverage coverage = {0};
    bool ok = coverage_sort_segments(&table->manifest, &all, &count, error);
    for (size_t at = 0; ok && at < count;) {
        Segments old = {all + at, coverage_segment_run(all + at, count - at)};
        ok = text_starts_with(all[at]->name, SYSTEM_PREFIX) ||
             plan_extension(plan, table, &coverage, old, may_wait, error);
        at += old.count;
    }
    coverage_free(&coverage);
    return ok;
}

static bool find_segments(Manifest *manifest, const char *name, Segments *found, Error *error) {
    const Pb__Index **all;
    size_t count, at = 0;
    if (!coverage_sort_segments(manifest, &all, &count, error))
        return false;
    while (at < count && strcmp(all[at]->name, name) != 0)
        at++;
    *found = (Segments){all + at, coverage_segment_run(all + at, count - at)};
    return true;
}

bool index_can_extend(Snapshot *table, const char *name, bool *can, Error *error) {
    Segments segments;
    FieldPath path;
    bool ok = find_segments(&table->manifest, name, &segments, error);
    *can = ok && segments.count && can_extend(&table->schema, segments, &path);
    return ok;
}

bool index_plan_again(Snapshot *table, const char *name, IndexPlan *plan, Error *error) {
    Segments old;
    FieldPath path;
    if (!find_segments(&table->manifest, name, &old, error))
        return false;
    return old.count && can_extend(&table->schema, old, &path)
               ? add_btree(plan, table, (BtreePlan){name, .path = path}, error)
               : fail(error, "%s has no B-tree '%s'", table->store->uri, name);
}

bool index_plan_one(Snapshot *table, const char *column, const char *name, IndexPlan *plan,
                    Error *error) {
    const char *uri = table->store->uri;
    const Schema *schema = &table->schema;
    const Field *field = find_column(schema->fields, schema->field_count, column);
    FieldPath path = {0};
    if (!field || !find_path(schema->fields, schema->field_count, field->id, &path))
        return fail(error, "%s has no column \"%s\"", uri, column);
    if (!takes_btree(field))
        return fail(error,
                    "%s: column \"%s\" is %s, and a B-tree takes numbers, booleans, times, text, "
                    "JSON and bytes, but no dictionaries or blobs",
                    uri, column, field->logical_type);
    if (!name && !(name = arena_printf(&table->manifest.memory, "%s_idx", column)))
        return fail_no_memory(error);
    Segments old;
    if (!index_check_name(name, error) || !find_segments(&table->manifest, name, &old, error))
        return false;
    if (!old.count)
        return add_btree(plan, table, (BtreePlan){name, .path = path}, error);
    if (!can_extend(schema, old, &path) || old.items[0]->fields[0] != field->id)
        return fail(error,
                    "%s has an index '%s' of another kind or column; drop it, or give another name",
                    uri, name);
    Coverage coverage = {0};
    bool ok = plan_extension(plan, table, &coverage, old, false, error);
    coverage_free(&coverage);
    return ok;
}
