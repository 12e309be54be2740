// Gathers rows into data files.
#include "table/write/fragment_writer.h"

#include "table/paths.h"
#include "util/parallel.h"

#define SMALLEST_FILE_BOUND MIB
#define LARGEST_FILE_BOUND (512 * MIB)

// Rows on their way into a writer.
typedef struct {
    FragmentWriter *writer;
    RowSource *source; // NULL where `rows` are all
    SourceBatch rows;
    size_t row; // the first that is yet to be taken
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

// Two files are in memory at a time, and one also in its encoded form.
size_t fragment_writer_file_bytes(uint64_t max_bytes) {
    return size_min(size_max(max_bytes / 6, SMALLEST_FILE_BOUND), LARGEST_FILE_BOUND);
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
    arena_free(&writer->memory);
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
    return new_files_write(writer->files, writer->store, &key, content, 1, error);
}

// Leaves the batch empty.
static bool write_file(FragmentWriter *writer, Batch *rows, Error *error) {
    if (!rows->row_count)
        return true;
    const Schema *schema = rows->schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field =
            find_forbidden_null(&schema->fields[i], &rows->columns[i], 0, rows->row_count);
        if (field)
            return fail_as(error, ERROR_NULL_REFUSED, "%s", field->name);
    }
    DataFileContent content = {schema, &(BatchRange){rows, 0, rows->row_count}, 1, writer->version,
                               .interrupt = writer->store->interrupt};
    Pb__DataFile *file = NULL;
    Rope encoded = {0};
    if (data_file_write_content(&content, &encoded, error) ||
        fail_within(error, "%s", writer->store->uri))
        file = data_file_describe(schema, writer->version, encoded.size, &writer->memory, error);
    bool ok = file && fragment_writer_add_file(writer, file, rows->row_count, &encoded, error);
    rope_free(&encoded);
    batch_truncate(rows, 0);
    return ok;
}

bool fragment_writer_flush(FragmentWriter *writer, Error *error) {
    return write_file(writer, &writer->filling, error);
}

// Takes as many rows as will probably fit the file, which has room for `bytes`.
static bool take_rows(Intake *intake, size_t bytes, Error *error) {
    Batch *file = &intake->writer->filling;
    const Batch *batch = intake->rows.batch;
    const uint8_t *hidden = intake->rows.hidden;
    size_t room = size_min(bytes / (batch_memory(batch) / batch->row_count + 1) + 1,
                           intake->writer->file_rows - file->row_count);
    size_t end = intake->row + size_min(room, batch->row_count - intake->row);
    while (intake->row < end) {
        size_t first = intake->row, after = hidden ? first : end;
        while (after < end && !bitmap_get(hidden, after))
            after++;
        intake->row = size_min(after + 1, end);
        if (after > first && !batch_append_range(file, batch, first, after - first, error))
            return false;
    }
    return true;
}

// Stops when the file is full and another row is at hand, or the rows are over.
static bool fill(Intake *intake, Error *error) {
    const FragmentWriter *writer = intake->writer;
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
        if (bytes >= writer->file_bytes || writer->filling.row_count >= writer->file_rows)
            return true;
        if (!take_rows(intake, writer->file_bytes - bytes, error))
            return false;
    }
}

bool fragment_writer_add(FragmentWriter *writer, const Batch *rows, Error *error) {
    Intake intake = {writer, .rows = {rows}};
    while (!intake.is_over)
        if (!fill(&intake, error) || (!intake.is_over && !fragment_writer_flush(writer, error)))
            return false;
    return true;
}

static bool fill_or_write(void *context, size_t task, Error *error) {
    Intake *intake = context;
    return task == 0 ? fill(intake, error)
                     : write_file(intake->writer, &intake->writer->full, error);
}

bool fragment_writer_drain(FragmentWriter *writer, RowSource *source, Error *error) {
    Intake intake = {writer, source};
    ParallelWork both = {fill_or_write, &intake, 2, .waits = true, writer->store->interrupt};
    bool ok = fill(&intake, error);
    while (ok && !intake.is_over) {
        Batch empty = writer->full;
        writer->full = writer->filling;
        writer->filling = empty;
        ok = parallel_run(&both, error);
    }
    return ok;
}
