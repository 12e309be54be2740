// Takes a source's rows into a fragment writer, while earlier ones are encoded and written.
#include "table/write/fragment_writer.h"

#include "util/pipeline.h"

#define SAMPLE_BYTES (256 * KIB)
#define LARGEST_STEP_BYTES (8 * MIB)

typedef struct {
    Batch rows;
    bool has_room;    // for all its rows, since growing by steps would copy them again
    size_t file_rows; // how many the unfinished file had when these were encoded
} Step;

typedef struct {
    FragmentWriter *writer;
    RowSource *source;
    SourceBatch rows;
    size_t row;       // the first that is yet to be taken
    size_t last_rows; // of the latest step
    Step *last;       // is not full, and stays with the writer
    Step steps[PIPELINE_SLOTS];
    FilePieces pieces[PIPELINE_SLOTS];
} Drain;

// Takes up to `most` rows, and as many as will probably fit in `bytes`.
static bool take_rows(Drain *drain, Batch *step, size_t most, size_t bytes, Error *error) {
    const Batch *batch = drain->rows.batch;
    const uint8_t *hidden = drain->rows.hidden;
    size_t room = size_min(bytes / (batch_memory(batch) / batch->row_count + 1) + 1, most);
    size_t end = drain->row + size_min(room, batch->row_count - drain->row);
    while (drain->row < end) {
        size_t first = drain->row, after = hidden ? first : end;
        while (after < end && !bitmap_get(hidden, after))
            after++;
        drain->row = size_min(after + 1, end);
        if (after > first && !batch_append_range(step, batch, first, after - first, error))
            return false;
    }
    return true;
}

// Stops when the step is full and another row is at hand, or the rows are over.
static bool fill(void *context, size_t slot, bool *is_over, Error *error) {
    Drain *drain = context;
    const FragmentWriter *writer = drain->writer;
    Step *step = drain->last = &drain->steps[slot];
    bool is_whole_file = data_file_needs_one_step(step->rows.schema);
    size_t most_bytes = is_whole_file ? writer->file_bytes / 2
                                      : size_min(writer->file_bytes / 4, LARGEST_STEP_BYTES);
    // The step must end where its file would, if the one before it goes into that file too.
    size_t begun = is_whole_file ? 0 : step->file_rows + drain->last_rows;
    size_t most_rows = writer->file_rows - begun % writer->file_rows;
    for (;;) {
        while (!drain->rows.batch || drain->row == drain->rows.batch->row_count) {
            drain->row = 0;
            if (!row_source_next(drain->source, &drain->rows, error))
                return false;
            *is_over = !drain->rows.batch;
            if (*is_over)
                return true;
        }
        size_t bytes = batch_memory(&step->rows);
        drain->last_rows = step->rows.row_count;
        if (bytes >= most_bytes || drain->last_rows >= most_rows)
            return true;
        if (!step->has_room && bytes >= SAMPLE_BYTES) {
            batch_reserve_like(&step->rows, &step->rows, most_bytes / bytes);
            step->has_room = true;
        }
        if (!take_rows(drain, &step->rows, most_rows - drain->last_rows, most_bytes - bytes, error))
            return false;
    }
}

static bool encode(void *context, size_t slot, Error *error) {
    Drain *drain = context;
    FragmentWriter *writer = drain->writer;
    if (!fragment_writer_encode(writer, &drain->steps[slot].rows, error))
        return false;
    drain->steps[slot].file_rows = writer->steps.row_count;
    drain->pieces[slot] = writer->pieces;
    writer->pieces = (FilePieces){0};
    return true;
}

static bool send(void *context, size_t slot, Error *error) {
    Drain *drain = context;
    return fragment_writer_send(drain->writer, &drain->pieces[slot], error);
}

bool fragment_writer_drain(FragmentWriter *writer, RowSource *source, Error *error) {
    Drain drain = {writer, source};
    bool ok = true;
    for (size_t i = 0; ok && i < PIPELINE_SLOTS; i++)
        ok = batch_init(&drain.steps[i].rows, writer->filling.schema, error);
    ok = ok &&
         pipeline_run(&(Pipeline){fill, {encode, send}, &drain, writer->store->interrupt}, error);
    if (ok) {
        Batch empty = writer->filling;
        writer->filling = drain.last->rows;
        drain.last->rows = empty;
    }
    for (size_t i = 0; i < PIPELINE_SLOTS; i++) {
        batch_free(&drain.steps[i].rows);
        file_pieces_free(&drain.pieces[i]);
    }
    return ok;
}
