// Writes rows into a sorter and reads them back. The content of one is its rowid, and for each
// column the kind of value and then a number, or a size and that many bytes.
#include "sqlite/rows/module/sorted.h"

#include "memwal/session/order/leaders.h"

void sorted_rows_free(SortedRows *rows) {
    free(rows->values);
    VECTOR_FREE(&rows->columns);
    record_sorter_free(&rows->sorter);
    buffer_free(&rows->key);
    buffer_free(&rows->content);
    *rows = (SortedRows){0};
}

static bool has_bytes(const Value *value) {
    return value->kind == VALUE_TEXT || value->kind == VALUE_BLOB;
}

static bool add_row(SortedRows *rows, const MergeCursor *at, Error *error) {
    const Order *order = rows->order;
    Buffer *content = &rows->content;
    rows->key.size = content->size = 0;
    for (const OrderTerm *term = order->terms; term < order->terms + order->term_count; term++)
        order_append_key(&at->rows.batch->columns[term->column], at->row, term->descends,
                         &rows->key);
    if (!buffer_check(&rows->key, error) ||
        !record_sorter_wants(&rows->sorter, buffer_bytes(&rows->key)))
        return !rows->key.failed;
    buffer_append_u64(content, (uint64_t)part_row_id(merge_part(at->merge),
                                                     source_row_number(&at->rows, at->row)));
    for (size_t i = 0; i < rows->columns.count; i++) {
        Value value;
        if (!rows->reader.read(rows->reader.context, at, rows->columns.items[i], &value, error))
            return false;
        buffer_append_u8(content, (uint8_t)value.kind);
        buffer_append_u64(content, has_bytes(&value) ? value.bytes.size : (uint64_t)value.integer);
        if (has_bytes(&value))
            buffer_append(content, value.bytes.data, value.bytes.size);
    }
    return buffer_check(content, error) &&
           record_sorter_add(&rows->sorter, buffer_bytes(&rows->key), buffer_bytes(content), error);
}

static void read_row(SortedRows *rows, const uint8_t *at) {
    rows->rowid = (int64_t)load_u64(at);
    at += sizeof(uint64_t);
    for (size_t i = 0; i < rows->columns.count; i++) {
        Value *value = &rows->values[rows->columns.items[i]];
        uint64_t number = load_u64(at + 1);
        *value = (Value){(ValueKind)*at, .integer = (int64_t)number};
        at += 1 + sizeof number;
        if (!has_bytes(value))
            continue;
        value->bytes = (Bytes){at, number};
        at += number;
    }
}

static bool sort_leaders(SortedRows *rows, Reading *reading, MergeShape shape, MergeRequest request,
                         Error *error) {
    const Order *order = rows->order;
    Leaders leaders = {order->terms[0], order->first_rows, order->term_count > 1};
    MergeCursor at = {0};
    rows->sorter.most = order->first_rows;
    bool ok = leaders_find(&leaders, reading, shape, &request, error) &&
              (at.merge = reading_take_merge(reading, shape, error)) &&
              merge_cursor_start(&at, request, error);
    while (ok && !merge_cursor_at_end(&at) && !leaders_are_complete(&leaders))
        ok = (!leaders_admit(&leaders, at.rows.batch, at.row) || add_row(rows, &at, error)) &&
             (leaders_are_complete(&leaders) || merge_cursor_next(&at, error));
    rows->has_more = leaders_leave_rows(&leaders);
    merge_free(at.merge);
    leaders_free(&leaders);
    return ok && record_sorter_finish(&rows->sorter, error);
}

bool sorted_rows_start(SortedRows *rows, SessionCursor *cursor, MergeShape shape,
                       MergeRequest request, const Order *order, ValueReader reader, Error *error) {
    *rows = (SortedRows){calloc(reader.column_count, sizeof(Value)), .order = order, reader,
                         .has_more = true};
    bool ok = rows->values;
    for (size_t i = 0; ok && i < reader.column_count; i++)
        ok = !(reader.used_columns & plan_bit_of_column(i)) || VECTOR_APPEND(&rows->columns, i);
    return (ok || fail_no_memory(error)) && merge_start(cursor->at.merge, request, error) &&
           (!order->first_rows || sort_leaders(rows, cursor->reading, shape, request, error));
}

// The leaders are the start of this order too, since equals keep the order of the scan in both.
static bool sort_all(SortedRows *rows, SessionCursor *cursor, Error *error) {
    MergeCursor *at = &cursor->at;
    record_sorter_free(&rows->sorter);
    rows->has_more = false;
    at->row = at->end = 0;
    bool ok = session_cursor_find_row(cursor, error);
    while (ok && !merge_cursor_at_end(at))
        ok = add_row(rows, at, error) && merge_cursor_next(at, error);
    ok = ok && record_sorter_finish(&rows->sorter, error);
    Bytes content;
    for (uint64_t i = 0; ok && i < rows->given; i++)
        record_sorter_next(&rows->sorter, &content);
    return ok;
}

bool sorted_rows_next(SortedRows *rows, SessionCursor *cursor, Error *error) {
    Bytes content;
    bool found = record_sorter_next(&rows->sorter, &content);
    if (!found && rows->has_more) {
        if (!sort_all(rows, cursor, error))
            return false;
        found = record_sorter_next(&rows->sorter, &content);
    }
    if (found)
        read_row(rows, content.data);
    rows->given += found;
    cursor->at.row = 0;
    cursor->at.end = found;
    return true;
}
