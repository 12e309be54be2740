// Keeps a log's rows in one batch, and links the rows of each key in both directions.
#include "memwal/view/row_log.h"

#include "memwal/wal/memtable.h"
#include "util/order.h"

#define NO_ROW UINT32_MAX

typedef struct {
    uint32_t older, newer;
} SameKey;

struct RowLog {
    size_t references;
    Batch rows;
    KeySet keys;
    VECTOR(uint32_t) newest; // row, by the number of its key
    VECTOR(SameKey) links;   // by row, as far as a reader has needed them
    int64_t highest_key;
    size_t dropped; // rows, so far
    Buffer scratch;
};

RowLog *row_log_create(const Schema *stored, Error *error) {
    RowLog *log = calloc(1, sizeof *log);
    if (!log) {
        fail_no_memory(error);
        return NULL;
    }
    log->references = 1;
    log->highest_key = key_is_one_integer(stored) ? INT64_MIN : INT64_MAX;
    if (batch_init(&log->rows, stored, error))
        return log;
    row_log_release(log);
    return NULL;
}

void row_log_release(RowLog *log) {
    if (!log || --log->references)
        return;
    batch_free(&log->rows);
    key_set_free(&log->keys);
    VECTOR_FREE(&log->newest);
    VECTOR_FREE(&log->links);
    buffer_free(&log->scratch);
    free(log);
}

static bool link_row(RowLog *log, uint32_t row, Error *error) {
    Bytes key;
    size_t number;
    if (!VECTOR_RESERVE(&log->newest, 1) || !VECTOR_RESERVE(&log->links, 1))
        return fail_no_memory(error);
    if (!key_of_row(&log->rows, row, &log->scratch, &key, error) ||
        !key_set_add(&log->keys, key, &number, error))
        return false;
    if (number == log->newest.count)
        log->newest.items[log->newest.count++] = NO_ROW;
    uint32_t older = log->newest.items[number];
    if (older != NO_ROW)
        log->links.items[older].newer = row;
    log->links.items[log->links.count++] = (SameKey){older, NO_ROW};
    log->newest.items[number] = row;
    return true;
}

// Takes NULL too.
static bool link_rows(RowLog *log, Error *error) {
    while (log && log->rows.schema->key_count && log->links.count < log->rows.row_count)
        if (!link_row(log, (uint32_t)log->links.count, error))
            return false;
    return true;
}

static bool check_keys(const Batch *rows, size_t first, Error *error) {
    bool has_nulls = false;
    for (size_t i = 0; i < rows->schema->key_count; i++)
        has_nulls |= key_column(rows->schema, rows, i)->null_count > 0;
    for (size_t row = first; has_nulls && row < rows->row_count; row++)
        if (key_is_null(rows, row))
            return fail(error, "the primary key of an unflushed row holds a NULL");
    return true;
}

bool row_log_append(RowLog *log, const Batch *batch, size_t first, Error *error) {
    Batch *rows = &log->rows;
    size_t count = batch->row_count - first;
    if (count >= NO_ROW - rows->row_count)
        return fail(error, "a shard has more than %u unflushed rows", NO_ROW - 1);
    if (rows->schema->key_count && !key_check_flushable(rows->schema, error))
        return false;
    for (size_t i = 0; i < rows->schema->field_count; i++)
        if (!column_append_range(&rows->columns[i], &batch->columns[i], first, count, error))
            return false;
    Batch grown = {rows->schema, rows->columns, rows->row_count + count};
    if (!check_keys(&grown, rows->row_count, error))
        return false;
    if (key_is_one_integer(rows->schema))
        key_raise_highest(&grown, rows->row_count, &log->highest_key);
    rows->row_count += count;
    return true;
}

// Its key stays in the set.
static bool unlink_last_row(RowLog *log) {
    Bytes key;
    Error ignored;
    if (!key_of_row(&log->rows, log->links.count - 1, &log->scratch, &key, &ignored))
        return false;
    uint32_t older = log->links.items[--log->links.count].older;
    log->newest.items[key_set_find(&log->keys, key)] = older;
    if (older != NO_ROW)
        log->links.items[older].newer = NO_ROW;
    return true;
}

void row_log_truncate(RowLog **holder, size_t count) {
    RowLog *log = *holder;
    if (row_log_count(log) <= count)
        return;
    log->dropped += log->rows.row_count - count;
    bool ok = log->dropped <= count;
    while (ok && log->links.count > count)
        ok = unlink_last_row(log);
    if (ok) {
        batch_truncate(&log->rows, count);
        return;
    }
    row_log_release(log);
    *holder = NULL;
}

size_t row_log_count(const RowLog *log) {
    return log ? log->rows.row_count : 0;
}

int64_t row_log_highest_key(const RowLog *log) {
    return log ? log->highest_key : INT64_MIN;
}

size_t row_log_memory(const RowLog *log) {
    return log ? batch_memory(&log->rows) + key_set_memory(&log->keys) +
                     log->links.count * sizeof *log->links.items
               : 0;
}

void log_prefix_set(LogPrefix *prefix, RowLog *log) {
    if (log)
        log->references++;
    row_log_release(prefix->log);
    *prefix = (LogPrefix){log, row_log_count(log)};
}

LogPrefix log_prefix_hold(LogPrefix prefix) {
    if (prefix.log)
        prefix.log->references++;
    return prefix;
}

static bool append_prefix(RowLog *log, LogPrefix rows, Error *error) {
    return !rows.count ||
           row_log_append(log, &(Batch){rows.log->rows.schema, rows.log->rows.columns, rows.count},
                          0, error);
}

bool log_prefix_extend(LogPrefix *prefix, bool *is_own, LogPrefix more, Error *error) {
    if (!more.count)
        return true;
    if (!*is_own) {
        RowLog *copy = row_log_create(more.log->rows.schema, error);
        if (!copy || !append_prefix(copy, *prefix, error)) {
            row_log_release(copy);
            return false;
        }
        row_log_release(prefix->log);
        prefix->log = copy;
        *is_own = true;
    }
    if (!append_prefix(prefix->log, more, error))
        return false;
    prefix->count += more.count;
    return true;
}

static bool is_tombstone(const RowLog *log, size_t row) {
    return bitmap_get(batch_tombstones(&log->rows), row);
}

static bool has_row(LogPrefix prefix, size_t row) {
    return row < prefix.count &&
           !(row >= prefix.unsure_from && row < prefix.unsure_to && is_tombstone(prefix.log, row));
}

static uint32_t newest_row(LogPrefix prefix, Bytes key) {
    size_t number = prefix.count ? key_set_find(&prefix.log->keys, key) : KEY_ABSENT;
    uint32_t row = number == KEY_ABSENT ? NO_ROW : prefix.log->newest.items[number];
    while (row != NO_ROW && !has_row(prefix, row))
        row = prefix.log->links.items[row].older;
    return row;
}

static bool has_newer_row(LogPrefix prefix, size_t row) {
    do
        row = prefix.log->links.items[row].newer;
    while (row < prefix.count && !has_row(prefix, row));
    return row < prefix.count;
}

// The bitmaps are copies, because the log's own buffers move when it grows.
typedef struct {
    RowSource base;
    LogReading reading;
    VECTOR(uint64_t) found; // with keys: their rows, ascending
    Batch copy;             // of those rows
    Batch given;
    Buffer bitmaps;
    bool finished;
} LogSource;

static bool find_rows(LogSource *source, Error *error) {
    const LogReading *reading = &source->reading;
    for (size_t i = 0; i < key_list_count(reading->keys); i++) {
        uint32_t row = newest_row(reading->prefix, key_set_member(&reading->keys->set, i));
        for (; row != NO_ROW;
             row = reading->with_replaced ? reading->prefix.log->links.items[row].older : NO_ROW)
            if (!VECTOR_APPEND(&source->found, row))
                return fail_no_memory(error);
    }
    VECTOR_SORT(&source->found, order_by_u64);
    return true;
}

static bool copy_found(LogSource *source, Error *error) {
    const LogReading *reading = &source->reading;
    const Batch *rows = &reading->prefix.log->rows;
    if (!batch_init(&source->copy, rows->schema, error))
        return false;
    for (size_t column = 0; column < reading->table->field_count; column++)
        for (size_t i = 0; reading->wanted[column] && i < source->found.count; i++)
            if (!column_append_range(&source->copy.columns[column], &rows->columns[column],
                                     source->found.items[i], 1, error))
                return false;
    return true;
}

static bool mark_rows(LogSource *source, SourceBatch *batch, Error *error) {
    LogPrefix prefix = source->reading.prefix, later = source->reading.later;
    RowLog *log = prefix.log;
    size_t count = batch->batch->row_count, size = bitmap_size(count);
    uint8_t *hidden = buffer_extend_zeroed(&source->bitmaps, 2 * size);
    if (!hidden)
        return fail_no_memory(error);
    uint8_t *tombstones = hidden + size;
    for (size_t i = 0; i < count; i++) {
        size_t row = source_row_number(batch, i);
        if (is_tombstone(log, row))
            bitmap_set(tombstones, i);
        if (!log->links.count)
            continue;
        Bytes key = {0};
        if (later.count && !key_of_row(&log->rows, row, &log->scratch, &key, error))
            return false;
        if (!has_row(prefix, row) || has_newer_row(prefix, row) || newest_row(later, key) != NO_ROW)
            bitmap_set(hidden, i);
    }
    batch->hidden = hidden;
    batch->tombstones = tombstones;
    return true;
}

static bool are_all_above(const KeyList *keys, const RowLog *log) {
    return keys && log->highest_key < INT64_MAX &&
           keys->lowest > key_flip_sign(log->rows.schema->key[0], (uint64_t)log->highest_key);
}

static bool next(RowSource *base, SourceBatch *batch, Error *error) {
    LogSource *source = (LogSource *)base;
    const LogReading *reading = &source->reading;
    *batch = (SourceBatch){0};
    if (source->finished || !reading->prefix.count ||
        are_all_above(reading->keys, reading->prefix.log))
        return true;
    source->finished = true;
    if (!link_rows(reading->prefix.log, error) || !link_rows(reading->later.log, error))
        return false;
    source->given =
        (Batch){reading->table, reading->prefix.log->rows.columns, reading->prefix.count};
    if (reading->keys) {
        if (!find_rows(source, error) || (source->found.count && !copy_found(source, error)))
            return false;
        if (!source->found.count)
            return true;
        source->given = (Batch){reading->table, source->copy.columns, source->found.count};
        batch->row_numbers = source->found.items;
    }
    batch->batch = &source->given;
    return mark_rows(source, batch, error);
}

static void close_source(RowSource *base) {
    LogSource *source = (LogSource *)base;
    VECTOR_FREE(&source->found);
    batch_free(&source->copy);
    buffer_free(&source->bitmaps);
    free(source);
}

bool row_log_source(LogReading reading, RowSource **opened, Error *error) {
    LogSource *source = malloc(sizeof *source);
    if (!source)
        return fail_no_memory(error);
    *source = (LogSource){{next, close_source}, reading};
    *opened = &source->base;
    return true;
}
