// Steps through a merge, and hands its values to SQLite.
#include "sqlite/rows/module/cursor.h"

#include "memwal/session/changes.h"
#include "memwal/session/noted.h"
#include "memwal/session/order/groups.h"
#include "memwal/session/order/offset.h"
#include "sqlite/rows/bounds.h"
#include "sqlite/rows/module/access.h"
#include "sqlite/rows/module/doubts.h"
#include "sqlite/rows/module/estimate.h"
#include "sqlite/rows/module/join_terms.h"
#include "sqlite/rows/module/probe.h"
#include "sqlite/rows/module/sorted.h"
#include "sqlite/rows/module/terms.h"
#include "sqlite/rows/module/update.h"
#include "sqlite/rows/result.h"
#include "sqlite/rows/statements.h"

#include <math.h>

enum {
    PLAN_HAS_LITERALS = 256 // in idxNum: every argument is one
};

// How the rows come.
typedef enum {
    FLOW_PLAIN,
    FLOW_TESTED, // held ones, which must yet pass the conditions
    FLOW_GROUPED,
    // In these two, `rows.at` has no batch.
    FLOW_SORTED,
    FLOW_OFFSET, // rows that SQLite is about to step over
} Flow;

typedef struct {
    sqlite3_vtab_cursor base;
    SessionCursor rows;
    Flow flow;
    size_t column_count;
    bool notes_rows;   // an UPDATE or DELETE may come for the rows whose rowid is asked for
    bool notes_values; // and has asked for every bit of the mask, as an UPDATE does

    Probe probe;
    Terms terms;
    Order order;
    SortedRows sorted;
    Groups *groups; // NULL until they are needed
    MergeCursor after_offset;
    JoinTerms join;
    Buffer wanted, scratch;
    const Reading *placed_in;
    size_t positions[]; // of each declared column, in that reading's schema
} Cursor;

static LanceTable *table_of(const Cursor *cursor) {
    return (LanceTable *)cursor->base.pVtab;
}

static int report(const Cursor *cursor, Error *error) {
    return row_table_fail(&table_of(cursor)->table, error);
}

// A lance_memtable is shown no terms, and so always scans.
int lance_plan(sqlite3_vtab *vtab, sqlite3_index_info *query) {
    int term_count = query->nConstraint;
    if (is_memtable((LanceTable *)vtab))
        query->nConstraint = 0;
    doubts_hide_terms((LanceTable *)vtab, query);
    int code = lance_best_index(vtab, query);
    bool has_literals = true;
    for (int i = 0; has_literals && i < query->nConstraint; i++) {
        sqlite3_value *literal;
        has_literals = !query->aConstraintUsage[i].argvIndex ||
                       sqlite3_vtab_rhs_value(query, i, &literal) == SQLITE_OK;
    }
    int join_column = -1;
    if (code == SQLITE_OK)
        code = join_terms_plan((LanceTable *)vtab, query, &join_column);
    estimate_scale((LanceTable *)vtab, query, join_column);
    query->nConstraint = term_count;
    PlanKind kind = (PlanKind)query->idxNum;
    if (has_literals && kind == PLAN_BY_KEY)
        query->idxNum |= PLAN_HAS_LITERALS;
    if (code == SQLITE_OK)
        code = terms_plan((LanceTable *)vtab, query, kind, join_column >= 0);
    if (code == SQLITE_OK)
        code = order_plan((LanceTable *)vtab, query, kind);
    return code == SQLITE_OK ? doubts_plan((LanceTable *)vtab, query) : code;
}

int lance_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **opened) {
    LanceTable *table = (LanceTable *)vtab;
    size_t count = table->table.columns.field_count;
    Cursor *cursor = calloc(1, sizeof *cursor + count * sizeof *cursor->positions);
    Error error;
    if (!cursor)
        return SQLITE_NOMEM;
    if ((is_memtable(table) && !memtable_check_scan(table, &error)) ||
        !access_open(table, &cursor->rows, &error)) {
        free(cursor);
        return row_table_fail(&table->table, &error);
    }
    table->table.registry->shuns_doubtful_terms = false;
    cursor->column_count = count;
    *opened = &cursor->base;
    return SQLITE_OK;
}

static void end_flow(Cursor *cursor) {
    if (cursor->flow == FLOW_SORTED)
        sorted_rows_free(&cursor->sorted);
    if (cursor->groups)
        groups_free(cursor->groups);
    cursor->flow = FLOW_PLAIN;
    cursor->rows.at.row = cursor->rows.at.end = 0;
}

int lance_close(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    end_flow(cursor);
    free(cursor->groups);
    access_close(table_of(cursor), &cursor->rows);
    probe_free(&cursor->probe);
    terms_free(&cursor->terms);
    buffer_free(&cursor->wanted);
    buffer_free(&cursor->scratch);
    free(cursor);
    return SQLITE_OK;
}

// Only a statement that seems to make one look-up is worth a snapshot of a few shards. If it does
// go on to others, the session widens the snapshot.
static bool seems_only_look_up(const Cursor *cursor, const Plan *plan, bool has_literals, int count,
                               sqlite3_value **arguments) {
    for (int i = 0; !has_literals && i < count; i++)
        if (!plan_has_list(plan, (size_t)i) && !sqlite3_value_frombind(arguments[i]))
            return false;
    return cursor->rows.session->cursors.count == 1;
}

static bool enter_reading(Cursor *cursor, const KeyList *keys, Error *error) {
    LanceTable *table = table_of(cursor);
    const Reading *earlier = cursor->placed_in;
    if (!session_cursor_enter(&cursor->rows, table->kind, keys, error))
        return false;
    if (cursor->rows.reading == earlier)
        return true;
    cursor->placed_in = NULL;
    if (!access_find_columns(table, &cursor->rows.reading->view, error))
        return false;
    memcpy(cursor->positions, table->positions, cursor->column_count * sizeof *cursor->positions);
    cursor->placed_in = cursor->rows.reading;
    return true;
}

static const bool *want_columns(Cursor *cursor, uint64_t used_columns) {
    const LanceTable *table = table_of(cursor);
    size_t count = cursor->rows.reading->view.base->snapshot->schema.field_count;
    buffer_truncate(&cursor->wanted, 0);
    bool *wanted = (bool *)buffer_extend_zeroed(&cursor->wanted, count + 1);
    if (!wanted)
        return NULL;
    cursor->notes_rows = table->table.has_joined && table->kind == VIEW_MERGED;
    cursor->notes_values = cursor->notes_rows && used_columns == UINT64_MAX;
    memset(wanted, cursor->notes_values, count); // with columns that were added since
    for (size_t i = 0; i < cursor->column_count; i++)
        wanted[cursor->positions[i]] = used_columns & plan_bit_of_column(i);
    if (cursor->notes_rows)
        noted_want_columns(cursor->rows.reading, wanted);
    return wanted;
}

static Value hidden_value(const MergeCursor *at, HiddenColumn column, Buffer *scratch) {
    const Part *part = merge_part(at->merge);
    if (column == HIDDEN_SHARD_ID && part->kind != PART_BASE) {
        buffer_append_text(scratch, shard_id_format(part->shard).text);
        return (Value){VALUE_TEXT, .bytes = buffer_bytes(scratch)};
    }
    if (column == HIDDEN_TOMBSTONE)
        return (Value){VALUE_INTEGER, .integer = source_row_is_tombstone(&at->rows, at->row)};
    if (column == HIDDEN_SOURCE)
        return (Value){VALUE_TEXT, .bytes = bytes_of_text(part_name(part))};
    return column == HIDDEN_GENERATION && part->kind == PART_SSTABLE
               ? (Value){VALUE_INTEGER, .integer = (int64_t)part->generation}
               : (Value){VALUE_NULL};
}

static bool read_value(void *context, const MergeCursor *at, size_t index, Value *value,
                       Error *error) {
    Cursor *cursor = context;
    if (index >= cursor->column_count) {
        buffer_truncate(&cursor->scratch, 0);
        *value = hidden_value(at, (HiddenColumn)(index - cursor->column_count), &cursor->scratch);
        return buffer_check(&cursor->scratch, error);
    }
    const Column *column = &at->rows.batch->columns[cursor->positions[index]];
    bool packs = table_of(cursor)->packs_vectors && value_is_packed_vector(column->field);
    return (packs ? value_read_packed : value_read)(column, at->row, &cursor->scratch, value,
                                                    error);
}

static bool skip_mismatches(Cursor *cursor, Error *error) {
    MergeCursor *at = &cursor->rows.at;
    while (!merge_cursor_at_end(at) &&
           !conditions_pass_integers(&cursor->terms.conditions, at->rows.batch, at->row))
        if (!merge_cursor_step(at) && !session_cursor_find_row(&cursor->rows, error))
            return false;
    return true;
}

static bool start_in_order(Cursor *cursor, MergeShape shape, MergeRequest request,
                           uint64_t used_columns, Error *error) {
    const Order *order = &cursor->order;
    bool are_few = order->has_few_values;
    if (are_few && !cursor->groups && !(cursor->groups = calloc(1, sizeof *cursor->groups)))
        return fail_no_memory(error);
    if (are_few && !groups_start(cursor->groups, cursor->rows.reading, shape, request,
                                 order->terms[0], &are_few, error))
        return false;
    cursor->flow = are_few ? FLOW_GROUPED : FLOW_SORTED;
    if (are_few)
        return groups_find_row(cursor->groups, &cursor->rows.at, error);
    ValueReader reader = {read_value, cursor, cursor->column_count + hidden_count(table_of(cursor)),
                          used_columns};
    return sorted_rows_start(&cursor->sorted, &cursor->rows, shape, request, order, reader,
                             error) &&
           sorted_rows_next(&cursor->sorted, &cursor->rows, error);
}

static bool start_at_offset(Cursor *cursor, uint64_t count, bool is_ours, Error *error) {
    MergeCursor *at = &cursor->rows.at;
    cursor->flow = FLOW_PLAIN;
    if (!offset_start(cursor->rows.reading, table_of(cursor)->kind, at, &count, error))
        return false;
    if (is_ours || !count)
        return true;
    cursor->flow = FLOW_OFFSET;
    cursor->after_offset = *at;
    *at = (MergeCursor){at->merge, .end = count};
    return true;
}

static bool start_flow(Cursor *cursor, MergeShape shape, MergeRequest request, TermSource source,
                       uint64_t used_columns, Error *error) {
    const Order *order = &cursor->order;
    source.only_needed =
        cursor->rows.held.rows || (cursor->join.count && (request.keys || request.alike));
    source.cache = cursor->rows.reading->view.cache;
    if (!terms_read(&cursor->terms, table_of(cursor), source, error))
        return false;
    request.scan.conditions = terms_conditions(&cursor->terms);
    if (cursor->rows.held.rows) {
        cursor->flow = request.scan.conditions ? FLOW_TESTED : FLOW_PLAIN;
        return skip_mismatches(cursor, error);
    }
    order_read(&cursor->order, source.plan, source.arguments, cursor->positions);
    if (order->term_count)
        return start_in_order(cursor, shape, request, used_columns, error);
    return order->offset ? start_at_offset(cursor, order->offset, order->is_offset_ours, error)
                         : merge_cursor_start(&cursor->rows.at, request, error);
}

static bool start(Cursor *cursor, int number, const char *text, int count,
                  sqlite3_value **arguments, Error *error) {
    LanceTable *table = table_of(cursor);
    Plan plan = plan_read(number & ~PLAN_HAS_LITERALS, text);
    KeyList *keys = &cursor->probe.keys;
    bool knows_lists = true, guards = false;
    bool takes_any_statement = table->kind == VIEW_MERGED && table->table.schema;
    if ((!table->at &&
         !bounds_before_read(table->table.registry, takes_any_statement ? &table->table : NULL,
                             &guards, error)) ||
        !doubts_check(table, text, arguments, &knows_lists, error))
        return false;
    if (!knows_lists)
        plan.kind = PLAN_SCAN;
    bool scans = plan.kind == PLAN_SCAN;
    if (!scans && !probe_take_arguments(&cursor->probe, table, &plan, arguments, &scans, error))
        return false;
    bool by_key = plan.kind == PLAN_BY_KEY && !scans;
    bool is_alone =
        by_key && seems_only_look_up(cursor, &plan, number & PLAN_HAS_LITERALS, count, arguments);
    if (!enter_reading(cursor, is_alone ? keys : NULL, error))
        return false;
    MergeShape shape = {table->kind, want_columns(cursor, plan.used_columns)};
    if (!shape.wanted)
        return fail_no_memory(error);
    MergeRequest request = {scans ? NULL : keys};
    if (plan.kind != PLAN_SCAN && scans)
        request.alike = probe_alike(&cursor->probe);
    Comparison read = {request.alike ? LEARNT_ALIKE : LEARNT_ROWS, shape};
    if (plan.kind == PLAN_BY_KEY)
        read.keys = by_key ? keys : request.alike;
    if (plan.kind == PLAN_BY_COLUMN && (request.keys || request.alike)) {
        size_t column = cursor->positions[plan.column];
        bool may_stop = !cursor->notes_rows || cursor->rows.reading->has_sought_by_column ||
                        !running_writes(table->table.registry->db).changing;
        if (!reading_choose_finder(cursor->rows.reading, table->kind, column, may_stop,
                                   &shape.by_column, error))
            return false;
        if (!cursor->rows.reading->view.base->snapshot->mem_wal) {
            read.keys = request.keys ? request.keys : request.alike;
            read.keys_column = column + 1;
        }
        if (!shape.by_column)
            request = (MergeRequest){0};
    }
    JoinSearch search = {.scans = !request.keys && !request.alike};
    return joins_seed(&cursor->rows.session->joins, &search.hash, error) &&
           join_terms_search(&cursor->join, table, text, arguments, cursor->positions, &search,
                             error) &&
           session_cursor_prepare(&cursor->rows, shape, &search, read, guards, error) &&
           start_flow(cursor, shape, request,
                      (TermSource){text, arguments, cursor->positions, knows_lists},
                      plan.used_columns, error);
}

// SQLITE_SCHEMA has SQLite plan the statement again and start it over, which must not repeat a row.
static int report_start(const Cursor *cursor, Error *error) {
    Registry *registry = table_of(cursor)->table.registry;
    registry->shuns_doubtful_terms =
        error->kind == ERROR_WRONG_PLAN && running_statement_is_new(registry->db);
    int code = report(cursor, error);
    return registry->shuns_doubtful_terms ? SQLITE_SCHEMA : code;
}

int lance_filter(sqlite3_vtab_cursor *base, int number, const char *text, int count,
                 sqlite3_value **arguments) {
    Cursor *cursor = (Cursor *)base;
    Error error;
    end_flow(cursor);
    return start(cursor, number, text, count, arguments, &error) ? SQLITE_OK
                                                                 : report_start(cursor, &error);
}

static bool move_on(Cursor *cursor, Error *error) {
    SessionCursor *rows = &cursor->rows;
    if (cursor->flow == FLOW_SORTED)
        return sorted_rows_next(&cursor->sorted, rows, error);
    if (cursor->flow == FLOW_GROUPED && !rows->is_undone)
        return groups_find_row(cursor->groups, &rows->at, error);
    if (cursor->flow != FLOW_OFFSET || rows->is_undone)
        return session_cursor_find_row(rows, error) &&
               (cursor->flow != FLOW_TESTED || skip_mismatches(cursor, error));
    cursor->flow = FLOW_PLAIN;
    rows->at = cursor->after_offset;
    return true;
}

// The callbacks of each row keep their Error, which is large, in functions of its own.
__attribute__((noinline)) static int find_row(Cursor *cursor) {
    Error error;
    return move_on(cursor, &error) ? SQLITE_OK : report(cursor, &error);
}

// A held row comes alone, so each step from one ends in find_row.
int lance_next(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    return merge_cursor_step(&cursor->rows.at) ? SQLITE_OK : find_row(cursor);
}

int lance_eof(sqlite3_vtab_cursor *base) {
    return merge_cursor_at_end(&((Cursor *)base)->rows.at);
}

// A part of a UNION ALL may be told of an OFFSET that another part has used up.
static bool leave_offset(Cursor *cursor, Error *error) {
    return cursor->flow != FLOW_OFFSET ||
           (start_at_offset(cursor, cursor->rows.at.row, true, error) &&
            (!merge_cursor_at_end(&cursor->rows.at) ||
             fail(error, "the query's row was deleted while it was being read")));
}

__attribute__((noinline)) static int give_converted(Cursor *cursor, sqlite3_context *context,
                                                    size_t index) {
    Value value;
    Error error;
    if (cursor->flow == FLOW_SORTED)
        value = cursor->sorted.values[index];
    else if (!leave_offset(cursor, &error) ||
             !read_value(cursor, &cursor->rows.at, index, &value, &error))
        return report(cursor, &error);
    result_value(context, &value);
    return SQLITE_OK;
}

int lance_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    Cursor *cursor = (Cursor *)base;
    if (cursor->notes_values && sqlite3_vtab_nochange(context))
        return SQLITE_OK;
    if ((size_t)index >= cursor->column_count || cursor->flow >= FLOW_SORTED)
        return give_converted(cursor, context, (size_t)index);
    const Column *column = &cursor->rows.at.rows.batch->columns[cursor->positions[index]];
    const Type *type = &column->field->type;
    size_t row = cursor->rows.at.row;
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
    return give_converted(cursor, context, (size_t)index);
}

int lance_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    Cursor *cursor = (Cursor *)base;
    Error error;
    if (!leave_offset(cursor, &error))
        return report(cursor, &error);
    bool is_sorted = cursor->flow == FLOW_SORTED; // and so is not the scan of a change
    *rowid = is_sorted ? cursor->sorted.rowid
                       : part_row_id(merge_part(cursor->rows.at.merge),
                                     source_row_number(&cursor->rows.at.rows, cursor->rows.at.row));
    const RowTable *table = &table_of(cursor)->table;
    // A change that finds none of its rows would never reach the commit's check.
    if (!session_cursor_guard_address(&cursor->rows) &&
        running_writes(table->registry->db).changing) {
        fail_as(&error, ERROR_CONFLICT,
                "%s: another writer has changed the table since the transaction read a rowid",
                table->uri);
        return report(cursor, &error);
    }
    return !cursor->notes_rows || is_sorted ||
                   changes_note_row(&cursor->rows, *rowid, cursor->notes_values, &table->options,
                                    &error)
               ? SQLITE_OK
               : report(cursor, &error);
}
