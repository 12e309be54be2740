// Gathers rows into data files.
#include "table/write/fragment_writer.h"

#include "table/paths.h"
#include "util/parallel.h"

#define SMALLEST_FILE_BOUND MIB
#define LARGEST_FILE_BOUND GIB
#define LARGEST_STEP_BYTES (8 * MIB)
#define LARGEST_HELD_BYTES (32 * MIB)

// Rows on their way into a writer.
typedef struct {
    FragmentWriter *writer;
    RowSource *source; // NULL where `rows` are all
    SourceBatch rows;
    size_t row;       // the first that is yet to be taken
    size_t step_rows; // the most that the step may have, for its file to end in time
    bool is_over;
} Intake;

const Field *find_forbidden_null(const Field *field, const Column *column, size_t start,
                                 size_t end) {
    bool is_list = field->type.kind == TYPE_LIST;
    size_t children = is_list || field->type.kind == TYPE_STRUCT ? field->child_count : 0;
    if (field->nullable && !children)
        return NULL;
    size_t run = start; // of valid slots, under which alone the children count
    for (size_t slot = column->null_count ? start : end; slot <= end; slot++) {
        if (slot < end && !column_is_null(column, slot))
            continue;
        if (slot < end && !field->nullable)
            return field;
        for (size_t i = 0; i < children; i++) {
            const Field *found = find_forbidden_null(&field->children[i], &column->children[i],
                                                     is_list ? column_offset(column, run) : run,
                                                     is_list ? column_offset(column, slot) : slot);
            if (found)
                return found;
        }
        run = slot + 1;
    }
    return NULL;
}

bool manifest_data_version(const Manifest *manifest, DataFileVersion *version, Error *error) {
    const Pb__DataFormat *format = manifest->message->data_format;
    return data_file_version_parse(format ? format->version : "0.1", version, error) ||
           fail_within(error, "%s", manifest->file.store->uri);
}

// Beside the file, two steps are in memory, and one of them also in its encoded form.
size_t fragment_writer_file_bytes(uint64_t max_bytes) {
    return size_min(size_max(max_bytes / 4, SMALLEST_FILE_BOUND), LARGEST_FILE_BOUND);
}

bool fragment_writer_start(FragmentWriter *writer, const Snapshot *table, Store *store,
                           NewFiles *files, uint64_t max_bytes, Error *error) {
    *writer = (FragmentWriter){
        .file_rows = DEFAULT_FRAGMENT_ROWS, fragment_writer_file_bytes(max_bytes), store, files};
    return manifest_data_version(&table->manifest, &writer->version, error) &&
           batch_init(&writer->filling, &table->schema, error) &&
           batch_init(&writer->full, &table->schema, error);
}

void fragment_writer_free(FragmentWriter *writer) {
    VECTOR_FREE(&writer->fragments);
    batch_free(&writer->filling);
    batch_free(&writer->full);
    data_file_steps_free(&writer->steps);
    rope_free(&writer->file);
    store_abandon(&writer->unsynced.head_start);
    arena_free(&writer->memory);
}

static bool sync_last_file(FragmentWriter *writer, Error *error) {
    return !writer->unsynced.head_start.close ||
           store_run_all(writer->store, &writer->unsynced, 1, error);
}

// A disk syncs each file while the next is encoded.
static bool write_file(FragmentWriter *writer, const char *key, const Rope *content, Error *error) {
    static const Rope written = {0};
    StoreRequest *request = &writer->unsynced;
    if (!sync_last_file(writer, error) || !rope_check(content, error) ||
        !new_files_note(writer->files, key, error))
        return false;
    *request = (StoreRequest){STORE_WRITE, key, .content = content};
    bool ok = store_start(writer->store, request, error) &&
              (request->head_start.close || store_run_all(writer->store, request, 1, error));
    request->content = &written;
    return ok;
}

bool fragment_writer_add_file(FragmentWriter *writer, Pb__DataFile *file, uint64_t rows,
                              const Rope *content, Error *error) {
    Pb__Fragment fragment = PB__FRAGMENT__INIT;
    file->path = data_file_new_name(&writer->memory, error);
    if (!file->path)
        return false;
    const char *key = file_place_key((Bytes){0}, data_file_place(file), &writer->memory);
    fragment.has_physical_rows = true;
    fragment.physical_rows = rows;
    fragment.files = ARENA_ARRAY(&writer->memory, Pb__DataFile *, 1);
    fragment.n_files = 1;
    if (!key || !fragment.files || !VECTOR_APPEND(&writer->fragments, fragment))
        return fail_no_memory(error);
    fragment.files[0] = file;
    return write_file(writer, key, content, error);
}

static DataFileContent file_content(const FragmentWriter *writer, const BatchRange *rows) {
    return (DataFileContent){writer->full.schema,
                             rows,
                             rows != NULL,
                             writer->version,
                             .interrupt = writer->store->interrupt,
                             .held_bytes = size_min(writer->file_bytes / 2, LARGEST_HELD_BYTES)};
}

static bool end_file(FragmentWriter *writer, Error *error) {
    DataFileContent content = file_content(writer, NULL);
    Pb__DataFile *file = data_file_end(&writer->steps, &content, &writer->file, error)
                             ? data_file_describe(content.schema, content.version,
                                                  writer->file.size, &writer->memory, error)
                             : NULL;
    bool ok = file &&
              fragment_writer_add_file(writer, file, writer->steps.row_count, &writer->file, error);
    data_file_steps_free(&writer->steps);
    writer->steps.row_count = 0;
    rope_free(&writer->file);
    return ok;
}

// Wide values go from the batch to the store without a copy, so the file has to keep them.
static void keep_lenders(Rope *file, size_t first_part, Column *columns, size_t count) {
    for (Column *column = columns; column < columns + count; column++) {
        rope_keep_lender(file, first_part, &column->values);
        if (column->children)
            keep_lenders(file, first_part, column->children, column->field->child_count);
    }
}

static bool check_nulls(const Batch *rows, Error *error) {
    for (size_t i = 0; i < rows->schema->field_count; i++) {
        const Field *field =
            find_forbidden_null(&rows->schema->fields[i], &rows->columns[i], 0, rows->row_count);
        if (field)
            return fail_as(error, ERROR_NULL_REFUSED, "%s", field->name);
    }
    return true;
}

// Each file takes as many rows as its dictionaries can index.
static bool write_whole_files(FragmentWriter *writer, Batch *rows, Error *error) {
    for (BatchRange part = {rows}; part.start < rows->row_count; part.start += part.count) {
        DataFileContent content = file_content(writer, &part);
        part.count = rows->row_count - part.start;
        if (!data_file_rows_that_fit(&content, &part.count, error) ||
            !data_file_step(&writer->steps, &content, &writer->file, error))
            return fail_within(error, "%s", writer->store->uri);
        if (!end_file(writer, error))
            return false;
    }
    batch_truncate(rows, 0);
    return true;
}

// Leaves the batch empty.
static bool take_step(FragmentWriter *writer, Batch *rows, Error *error) {
    BatchRange all = {rows, 0, rows->row_count};
    DataFileContent content = file_content(writer, &all);
    size_t first_part = writer->file.parts.count;
    if (!check_nulls(rows, error))
        return false;
    if (data_file_needs_one_step(rows->schema))
        return write_whole_files(writer, rows, error);
    if (!data_file_step(&writer->steps, &content, &writer->file, error))
        return fail_within(error, "%s", writer->store->uri);
    keep_lenders(&writer->file, first_part, rows->columns, rows->schema->field_count);
    batch_truncate(rows, 0);
    return rope_check(&writer->file, error) && ((writer->file.size < writer->file_bytes &&
                                                 writer->steps.row_count < writer->file_rows) ||
                                                end_file(writer, error));
}

bool fragment_writer_flush(FragmentWriter *writer, Error *error) {
    return (!writer->filling.row_count || take_step(writer, &writer->filling, error)) &&
           (!writer->steps.row_count || end_file(writer, error)) && sync_last_file(writer, error);
}

static void plan_step(Intake *intake) {
    const FragmentWriter *writer = intake->writer;
    size_t begun = data_file_needs_one_step(writer->full.schema)
                       ? 0
                       : writer->steps.row_count + writer->full.row_count;
    intake->step_rows = writer->file_rows - begun % writer->file_rows;
}

// Takes as many rows as will probably fit the step, which has room for `bytes`.
static bool take_rows(Intake *intake, size_t bytes, Error *error) {
    Batch *step = &intake->writer->filling;
    const Batch *batch = intake->rows.batch;
    const uint8_t *hidden = intake->rows.hidden;
    size_t room = size_min(bytes / (batch_memory(batch) / batch->row_count + 1) + 1,
                           intake->step_rows - step->row_count);
    size_t end = intake->row + size_min(room, batch->row_count - intake->row);
    while (intake->row < end) {
        size_t first = intake->row, after = hidden ? first : end;
        while (after < end && !bitmap_get(hidden, after))
            after++;
        intake->row = size_min(after + 1, end);
        if (after > first && !batch_append_range(step, batch, first, after - first, error))
            return false;
    }
    return true;
}

// Stops when the step is full and another row is at hand, or the rows are over.
static bool fill(Intake *intake, Error *error) {
    const FragmentWriter *writer = intake->writer;
    size_t step_bytes = data_file_needs_one_step(writer->filling.schema)
                            ? writer->file_bytes / 2
                            : size_min(writer->file_bytes / 4, LARGEST_STEP_BYTES);
    for (;;) {
        while (!intake->rows.batch || intake->row == intake->rows.batch->row_count) {
            intake->rows = (SourceBatch){0};
            intake->row = 0;
            if (intake->source && !row_source_next(intake->source, &intake->rows, error))
                return false;
            intake->is_over = !intake->rows.batch;
            if (intake->is_over)
                return true;
        }
        size_t bytes = batch_memory(&writer->filling);
        if (bytes >= step_bytes || writer->filling.row_count >= intake->step_rows)
            return true;
        if (!take_rows(intake, step_bytes - bytes, error))
            return false;
    }
}

bool fragment_writer_add(FragmentWriter *writer, const Batch *rows, Error *error) {
    Intake intake = {writer, .rows = {rows}};
    bool ok = true;
    while (ok && !intake.is_over) {
        plan_step(&intake);
        ok = fill(&intake, error) && (intake.is_over || take_step(writer, &writer->filling, error));
    }
    return ok;
}

static bool fill_or_write(void *context, size_t task, Error *error) {
    Intake *intake = context;
    return task == 0 ? fill(intake, error)
                     : take_step(intake->writer, &intake->writer->full, error);
}

bool fragment_writer_drain(FragmentWriter *writer, RowSource *source, Error *error) {
    Intake intake = {writer, source};
    ParallelWork both = {fill_or_write, &intake, 2, .waits = true, writer->store->interrupt};
    plan_step(&intake);
    bool ok = fill(&intake, error);
    while (ok && !intake.is_over) {
        Batch empty = writer->full;
        writer->full = writer->filling;
        writer->filling = empty;
        plan_step(&intake);
        ok = parallel_run(&both, error);
    }
    return ok;
}
