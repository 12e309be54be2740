// Steps through a merge, and hands its values to SQLite.
#include "sqlite/rows/lance/cursor.h"

#include "sqlite/rows/lance/changes.h"
#include "sqlite/rows/lance/probe.h"
#include "sqlite/rows/result.h"
#include "sqlite/rows/statements.h"

#include <math.h>

typedef struct {
    sqlite3_vtab_cursor base;
    MergeCursor at;
    const size_t *positions;
    size_t column_count;

    Reading *reading;
    MergeShape shape;
    bool may_change; // an UPDATE or DELETE may come for the rows whose rowid is asked for
    Probe probe;
    Buffer scratch;
} Cursor;

static LanceTable *table_of(const Cursor *cursor) {
    return (LanceTable *)cursor->base.pVtab;
}

static int report(const Cursor *cursor, Error *error) {
    return row_table_fail(&table_of(cursor)->table, error);
}

int lance_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **opened) {
    LanceTable *table = (LanceTable *)vtab;
    Cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor || !(cursor->reading = reading_join(table))) {
        free(cursor);
        return SQLITE_NOMEM;
    }
    if (cursor->reading->cursor_count == 1)
        changes_forget_insert_reading(table);
    cursor->positions = cursor->reading->positions;
    cursor->column_count = table->columns.field_count;
    cursor->may_change = table->table.schema && table->has_key &&
                         (table->table.in_transaction || table->table.just_created) &&
                         running_writes(table->table.registry->db).changing;
    *opened = &cursor->base;
    return SQLITE_OK;
}

int lance_close(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    reading_give_back(cursor->reading, cursor->shape, cursor->at.merge);
    reading_leave(cursor->reading);
    probe_free(&cursor->probe);
    buffer_free(&cursor->scratch);
    free(cursor);
    return SQLITE_OK;
}

static bool choose_merge(Cursor *cursor, MergeShape shape, Error *error) {
    if (cursor->at.merge && merge_shape_equal(cursor->shape, shape))
        return true;
    reading_give_back(cursor->reading, cursor->shape, cursor->at.merge);
    cursor->shape = shape;
    cursor->at.merge = reading_take_merge(cursor->reading, shape, error);
    return cursor->at.merge != NULL;
}

static bool start(Cursor *cursor, const Plan *plan, sqlite3_value **arguments, Error *error) {
    MergeShape shape = {cursor->may_change ? ALL_COLUMNS : plan->used_columns};
    KeyList *keys = &cursor->probe.keys;
    bool scans = plan->kind == PLAN_SCAN;
    if ((!scans &&
         !probe_take_arguments(&cursor->probe, table_of(cursor), plan, arguments, &scans, error)) ||
        !reading_open(cursor->reading, plan->kind == PLAN_BY_KEY && !scans ? keys : NULL, error))
        return false;
    if (plan->kind == PLAN_BY_COLUMN && !scans) {
        if (!reading_choose_finder(cursor->reading, plan->column, &shape.by_column, error))
            return false;
        scans = !shape.by_column;
    }
    return choose_merge(cursor, shape, error) &&
           merge_cursor_start(&cursor->at, (MergeRequest){scans ? NULL : keys}, error);
}

int lance_filter(sqlite3_vtab_cursor *base, int number, const char *text, int count,
                 sqlite3_value **arguments) {
    (void)count;
    Cursor *cursor = (Cursor *)base;
    Plan plan = plan_read(number, text);
    Error error;
    cursor->at.row = cursor->at.end = 0;
    return start(cursor, &plan, arguments, &error) ? SQLITE_OK : report(cursor, &error);
}

// The callbacks of each row keep their Error, which is large, in functions of its own.
__attribute__((noinline)) static int find_row(Cursor *cursor) {
    Error error;
    return merge_cursor_find_row(&cursor->at, &error) ? SQLITE_OK : report(cursor, &error);
}

int lance_next(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    return merge_cursor_step(&cursor->at) ? SQLITE_OK : find_row(cursor);
}

int lance_eof(sqlite3_vtab_cursor *base) {
    return merge_cursor_at_end(&((Cursor *)base)->at);
}

__attribute__((noinline)) static int give_hidden(const Cursor *cursor, sqlite3_context *context,
                                                 HiddenColumn column) {
    const Part *part = merge_part(cursor->at.merge);
    const uint8_t *tombstones = cursor->at.rows.tombstones;
    if (column == HIDDEN_SHARD_ID && part->kind != PART_BASE)
        sqlite3_result_text(context, shard_id_format(part->shard).text, -1, SQLITE_TRANSIENT);
    else if (column == HIDDEN_TOMBSTONE)
        sqlite3_result_int(context, tombstones && bitmap_get(tombstones, cursor->at.row));
    else if (column == HIDDEN_SOURCE)
        sqlite3_result_text(context, part_name(part), -1, SQLITE_STATIC);
    else if (column == HIDDEN_GENERATION && part->kind == PART_SSTABLE)
        sqlite3_result_int64(context, (sqlite3_int64)part->generation);
    return SQLITE_OK;
}

__attribute__((noinline)) static int give_converted(Cursor *cursor, sqlite3_context *context,
                                                    const Column *column) {
    bool packs = table_of(cursor)->packs_vectors && value_is_packed_vector(column->field);
    Value value;
    Error error;
    if (!(packs ? value_read_packed : value_read)(column, cursor->at.row, &cursor->scratch, &value,
                                                  &error))
        return report(cursor, &error);
    result_value(context, &value);
    return SQLITE_OK;
}

int lance_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    Cursor *cursor = (Cursor *)base;
    if ((size_t)index >= cursor->column_count)
        return give_hidden(cursor, context, (HiddenColumn)((size_t)index - cursor->column_count));
    const Column *column = &cursor->at.rows.batch->columns[cursor->positions[index]];
    const Type *type = &column->field->type;
    size_t row = cursor->at.row;
    if (column_is_null(column, row))
        return SQLITE_OK;
    if (type->kind == TYPE_STRING) {
        result_text(context, column_bytes(column, row));
        return SQLITE_OK;
    }
    if (type->width == sizeof(uint64_t)) {
        Value value = {.integer = (int64_t)load_u64(column->values.data + row * sizeof(uint64_t))};
        if (type->kind == TYPE_INT) {
            sqlite3_result_int64(context, value.integer);
            return SQLITE_OK;
        }
        if (type->kind == TYPE_FLOAT && !isnan(value.real)) {
            sqlite3_result_double(context, value.real);
            return SQLITE_OK;
        }
    }
    return give_converted(cursor, context, column);
}

int lance_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    Cursor *cursor = (Cursor *)base;
    Error error;
    *rowid = part_row_id(merge_part(cursor->at.merge),
                         source_row_number(&cursor->at.rows, cursor->at.row));
    return !cursor->may_change || changes_note_row(cursor->reading, &cursor->at, *rowid, &error)
               ? SQLITE_OK
               : report(cursor, &error);
}
