// Moves a window over the chosen rows, with a bit for each that has passed so far.
#include "format/lance_file/read/sifted.h"

#include "format/lance_file/read/metadata.h"

enum {
    FIRST_WINDOW_ROWS = 4096, // so that a LIMIT reads little
    MOST_WINDOW_ROWS = 1 << 20,
    // Going to another run of rows costs as much as reading on through so many bytes.
    RUN_BYTES = 256,
    REMOTE_RUN_BYTES = 16384,
    LEAST_ROW_BYTES = 32
};

typedef struct {
    RowSource *source;
    size_t row_bytes;
} Stage;

typedef struct {
    RowSource source;
    VECTOR(Stage) stages; // one for each column with conditions, and last that of the wanted ones
    const Conditions *conditions;
    bool is_remote;
    VECTOR(RowRange) chosen; // what is left of them, from `next_chosen` on
    size_t next_chosen, window_rows;

    RowRange window;
    Buffer passing; // a bit for each row of the window, and then two clear words
    VECTOR(RowRange) runs;
    bool is_dense; // the one run has rows that failed
    bool is_giving;
    // Where so many rows pass that a column would be fetched twice, the wanted ones are tested.
    bool tests_wanted;
    size_t passed; // in this window, by that test
    Buffer hidden, scratch;
} SiftedRows;

static void set_bits(uint8_t *bits, size_t first, size_t end) {
    for (; first < end && first % 8; first++)
        bitmap_set(bits, first);
    memset(bits + first / 8, UINT8_MAX, (end - first) / 8);
    for (first += (end - first) / 8 * 8; first < end; first++)
        bitmap_set(bits, first);
}

static bool move_window(SiftedRows *rows, Error *error) {
    uint64_t start = rows->chosen.items[rows->next_chosen].first;
    buffer_truncate(&rows->passing, 0);
    for (size_t left = rows->window_rows; left && rows->next_chosen < rows->chosen.count;) {
        RowRange *range = &rows->chosen.items[rows->next_chosen];
        if (range->first - start >= MOST_WINDOW_ROWS)
            break;
        size_t taken = size_min(range->count, left);
        rows->window = (RowRange){start, range->first + taken - start};
        buffer_append_zeros(&rows->passing, bitmap_size(rows->window.count) + 2 * sizeof(uint64_t) -
                                                rows->passing.size);
        if (!buffer_check(&rows->passing, error))
            return false;
        set_bits(rows->passing.data, range->first - start, rows->window.count);
        *range = (RowRange){range->first + taken, range->count - taken};
        rows->next_chosen += !range->count;
        left -= taken;
    }
    rows->window_rows = size_min(16 * rows->window_rows, MOST_WINDOW_ROWS);
    return true;
}

static size_t most_runs(const SiftedRows *rows, size_t row_bytes) {
    size_t run_bytes = rows->is_remote ? REMOTE_RUN_BYTES : RUN_BYTES;
    return rows->window.count * size_max(row_bytes, LEAST_ROW_BYTES) / run_bytes + 1;
}

// Each change from one bit to the next starts or ends a run.
static bool list_runs(SiftedRows *rows, size_t row_bytes, Error *error) {
    size_t most = most_runs(rows, row_bytes);
    uint64_t before = 0, start = 0;
    rows->runs.count = 0;
    for (size_t at = 0; at <= rows->window.count && rows->runs.count <= most; at += 64) {
        uint64_t word = load_u64(rows->passing.data + at / 8);
        for (uint64_t edges = word ^ (word << 1 | before); edges; edges &= edges - 1) {
            unsigned bit = (unsigned)__builtin_ctzll(edges);
            uint64_t row = rows->window.first + at + bit;
            if (word >> bit & 1)
                start = row;
            else if (!VECTOR_APPEND(&rows->runs, ((RowRange){start, row - start})))
                return fail_no_memory(error);
        }
        before = word >> 63;
    }
    rows->is_dense = rows->runs.count > most;
    if (rows->is_dense) {
        rows->runs.items[0] = rows->window;
        rows->runs.count = 1;
    }
    return true;
}

static void drop_hidden(SiftedRows *rows, const SourceBatch *batch) {
    uint8_t *passing = rows->passing.data;
    size_t count = batch->batch->row_count, first = batch->first_row - rows->window.first, i = 0;
    for (; !batch->row_numbers && i + 32 <= count; i += 32) {
        uint8_t *at = passing + (first + i) / 8;
        uint64_t word = load_u64(at) & ~((uint64_t)load_u32(batch->hidden + i / 8) << first % 8);
        memcpy(at, &word, sizeof word);
    }
    for (; i < count; i++) {
        size_t bit = source_row_number(batch, i) - rows->window.first;
        passing[bit / 8] &= (uint8_t) ~(bitmap_get(batch->hidden, i) << bit % 8);
    }
}

static bool sift_window(SiftedRows *rows, Error *error) {
    for (size_t i = rows->tests_wanted ? rows->stages.count - 1 : 0; i < rows->stages.count; i++) {
        const Stage *stage = &rows->stages.items[i];
        if (!list_runs(rows, stage->row_bytes, error))
            return false;
        if (!rows->runs.count)
            return true;
        if (!row_source_choose(stage->source, rows->runs.items, rows->runs.count, error))
            return false;
        for (SourceBatch batch; i + 1 < rows->stages.count;) {
            if (!row_source_next(stage->source, &batch, error))
                return false;
            if (!batch.batch)
                break;
            drop_hidden(rows, &batch);
        }
    }
    rows->is_giving = true;
    return true;
}

static bool hide_failed(SiftedRows *rows, SourceBatch *batch, Error *error) {
    size_t size = bitmap_size(batch->batch->row_count);
    size_t first = batch->first_row - rows->window.first;
    buffer_truncate(&rows->hidden, 0);
    uint8_t *hidden = buffer_extend_zeroed(&rows->hidden, size);
    if (!hidden)
        return fail_no_memory(error);
    for (size_t i = 0; rows->is_dense && i < size; i++)
        hidden[i] = (uint8_t) ~(load_u16(rows->passing.data + first / 8 + i) >> first % 8);
    batch->hidden = hidden;
    if (!rows->tests_wanted)
        return true;
    if (!conditions_hide(rows->conditions, batch->batch, &rows->scratch, hidden, error))
        return false;
    rows->passed += source_batch_count_shown(batch);
    return true;
}

static bool next(RowSource *source, SourceBatch *batch, Error *error) {
    SiftedRows *rows = (SiftedRows *)source;
    const Stage *wanted = &rows->stages.items[rows->stages.count - 1];
    *batch = (SourceBatch){0};
    for (;;) {
        if (rows->is_giving && !row_source_next(wanted->source, batch, error))
            return false;
        if (batch->batch)
            return !(rows->is_dense || rows->tests_wanted) || hide_failed(rows, batch, error);
        rows->tests_wanted = rows->tests_wanted
                                 ? rows->passed > most_runs(rows, wanted->row_bytes)
                                 : rows->is_remote && rows->is_giving && rows->is_dense;
        rows->passed = 0;
        rows->is_giving = false;
        if (rows->next_chosen == rows->chosen.count)
            return true;
        if (!move_window(rows, error) || !sift_window(rows, error))
            return false;
    }
}

// A stage checks the ranges.
static bool choose(RowSource *source, const RowRange *ranges, size_t count, Error *error) {
    SiftedRows *rows = (SiftedRows *)source;
    rows->chosen.count = rows->next_chosen = 0;
    rows->window_rows = FIRST_WINDOW_ROWS;
    rows->is_giving = false;
    if (!row_source_choose(rows->stages.items->source, ranges, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (ranges[i].count && !VECTOR_APPEND(&rows->chosen, ranges[i]))
            return fail_no_memory(error);
    return true;
}

static void close_rows(RowSource *source) {
    SiftedRows *rows = (SiftedRows *)source;
    for (size_t i = 0; i < rows->stages.count; i++)
        row_source_close(rows->stages.items[i].source);
    VECTOR_FREE(&rows->stages);
    VECTOR_FREE(&rows->chosen);
    VECTOR_FREE(&rows->runs);
    buffer_free(&rows->passing);
    buffer_free(&rows->hidden);
    buffer_free(&rows->scratch);
    free(rows);
}

typedef struct {
    const FileFields *files;
    size_t file_count;
    uint64_t row_count;
    const Schema *schema;
    const Roaring *deleted;
} Stored;

static Stage *add_stage(SiftedRows *rows, const Stored *stored, const bool *wanted, Error *error) {
    Stage *stage = VECTOR_PUSH(&rows->stages);
    if (!stage) {
        fail_no_memory(error);
        return NULL;
    }
    if (!file_rows_open_joined(stored->files, stored->file_count, stored->row_count, stored->schema,
                               wanted, &stage->source, error))
        return NULL;
    file_rows_set_deleted(stage->source, stored->deleted);
    for (size_t i = 0; i < stored->schema->field_count; i++)
        stage->row_bytes += !wanted || wanted[i] ? field_slot_bytes(&stored->schema->fields[i]) : 0;
    return stage;
}

static bool add_judges(SiftedRows *rows, const Stored *stored, const Conditions *conditions,
                       Error *error) {
    size_t count = stored->schema->field_count;
    bool *alone = calloc(2 * count, sizeof *alone), ok = alone || fail_no_memory(error);
    for (Test test = 0; ok && test <= TEST_PATTERN; test++) {
        for (size_t i = 0; ok && i < conditions->all.count; i++) {
            size_t column = conditions->all.items[i].column;
            bool *has_judge = &alone[count + column];
            if (conditions->all.items[i].test != test || *has_judge)
                continue;
            alone[column] = *has_judge = true;
            Stage *stage = add_stage(rows, stored, alone, error);
            ok = stage &&
                 file_rows_judge(stage->source, (ColumnConditions){conditions, column}, error);
            alone[column] = false;
        }
    }
    free(alone);
    return ok;
}

bool sifted_rows_open(const FileFields *files, size_t file_count, uint64_t row_count,
                      const Schema *schema, const bool *wanted, const Conditions *conditions,
                      const Roaring *deleted, RowSource **source, Error *error) {
    Stored stored = {files, file_count, row_count, schema, deleted};
    SiftedRows *rows = calloc(1, sizeof *rows);
    *source = NULL;
    if (!rows)
        return fail_no_memory(error);
    rows->source = (RowSource){next, close_rows, choose};
    rows->conditions = conditions;
    rows->is_remote = file_count && !files->file->store->traits.cheap_requests;
    if (!add_judges(rows, &stored, conditions, error) || !add_stage(rows, &stored, wanted, error) ||
        !choose(&rows->source, &(RowRange){0, row_count}, 1, error)) {
        close_rows(&rows->source);
        return false;
    }
    *source = &rows->source;
    return true;
}
