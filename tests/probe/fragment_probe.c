// Lets the tests pick rows of a fragment by their offsets, as look-ups and compaction do.
#include "columnar/value/value.h"
#include "probe.h"
#include "table/rows/fragment_rows.h"
#include "table/snapshot.h"
#include "util/json_writer.h"

#include <stdio.h>

typedef struct {
    const RowRange *ranges; // NULL for every row
    size_t count;
} Choice;

typedef struct {
    const char *uri;
    const char *column;    // NULL for all
    const Choice *choices; // one source serves them in turn
    size_t choice_count;
    bool slow; // the store is given the traits of an object store

    size_t round_trips, bytes_read, largest_batch;
} Reading;

typedef void (*BatchSink)(const uint8_t *json, size_t size);

// Hands `sink` each batch of each fragment as a JSON array of rows. A row has its address, and then
// its values, where {"real": bits} and {"blob": hex} stand for those two kinds.
PROBE bool probe_fragment_rows(Reading *reading, BatchSink sink, char *message);

static _Thread_local Reading *counted;
static _Thread_local void (*run_requests)(Store *, StoreRequest *, size_t);

static void run_and_count(Store *store, StoreRequest *requests, size_t count) {
    run_requests(store, requests, count);
    counted->round_trips++;
    for (size_t i = 0; i < count; i++)
        counted->bytes_read += requests[i].data.size;
}

static void put_value(JsonWriter *json, Value value) {
    if (value.kind == VALUE_NULL) {
        json_put_null(json, NULL);
    } else if (value.kind == VALUE_INTEGER) {
        json_put_signed(json, NULL, value.integer);
    } else if (value.kind == VALUE_TEXT) {
        json_put_bytes(json, NULL, value.bytes);
    } else {
        json_begin_object(json, NULL);
        if (value.kind == VALUE_REAL)
            json_put_signed(json, "real", value.integer);
        else
            json_put_hex(json, "blob", value.bytes);
        json_end_object(json);
    }
}

static bool pour(const SourceBatch *rows, const bool *wanted, BatchSink sink, Error *error) {
    const Batch *batch = rows->batch;
    Buffer out = {0}, scratch = {0};
    JsonWriter json = {&out};
    bool ok = true;
    json_begin_array(&json, NULL);
    for (size_t row = 0; ok && row < batch->row_count; row++) {
        if (rows->hidden && bitmap_get(rows->hidden, row))
            continue;
        json_begin_array(&json, NULL);
        json_put_unsigned(&json, NULL, source_row_number(rows, row));
        for (size_t i = 0; ok && i < batch->schema->field_count; i++) {
            Value value;
            if (wanted[i] && (ok = value_read(&batch->columns[i], row, &scratch, &value, error)))
                put_value(&json, value);
        }
        json_end_array(&json);
    }
    json_end_array(&json);
    if (ok)
        sink(out.data, out.size);
    counted->largest_batch = size_max(counted->largest_batch, batch_memory(batch));
    buffer_free(&out);
    buffer_free(&scratch);
    return ok;
}

static bool read_fragment(Snapshot *snapshot, const Pb__Fragment *fragment, const bool *wanted,
                          BatchSink sink, Error *error) {
    RowSource *source;
    bool ok = fragment_rows_open(&snapshot->manifest, fragment, &snapshot->schema, wanted, &source,
                                 error);
    for (size_t i = 0; ok && i < counted->choice_count; i++) {
        const Choice *choice = &counted->choices[i];
        SourceBatch rows;
        ok = !choice->ranges || row_source_choose(source, choice->ranges, choice->count, error);
        while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
            ok = pour(&rows, wanted, sink, error);
    }
    row_source_close(source);
    return ok;
}

static bool read_table(Snapshot *snapshot, BatchSink sink, Error *error) {
    const Schema *schema = &snapshot->schema;
    Arena arena = {0};
    bool *wanted = ARENA_ARRAY(&arena, bool, schema->field_count + 1), found;
    bool ok = wanted || fail_no_memory(error);
    for (size_t i = 0; ok && i < schema->field_count; i++)
        wanted[i] = !counted->column || strcmp(counted->column, schema->fields[i].name) == 0;
    FragmentPosition position = {0};
    Fragment fragment;
    while (ok && (ok = fragments_next(&snapshot->manifest, &position, &fragment, &found, error)) &&
           found) {
        const Pb__Fragment *message =
            fragment_decode(&snapshot->manifest, &fragment, &arena, error);
        ok = message && read_fragment(snapshot, message, wanted, sink, error);
    }
    arena_free(&arena);
    return ok;
}

bool probe_fragment_rows(Reading *reading, BatchSink sink, char *message) {
    Error error = {0};
    Store *store = NULL;
    Snapshot *snapshot = NULL;
    bool ok = store_open(reading->uri, (Interrupt){0}, &store, &error) &&
              snapshot_open(store, NULL, TABLE_READ, &snapshot, &error);
    if (ok) {
        counted = reading;
        run_requests = store->run;
        store->run = run_and_count;
        store->traits = reading->slow ? OBJECT_STORE_TRAITS : store->traits;
        ok = read_table(snapshot, sink, &error);
    }
    snprintf(message, sizeof error.message, "%s", ok ? "" : error.message);
    snapshot_release(snapshot);
    store_close(store);
    return ok;
}
