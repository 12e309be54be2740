// Gathers rows into data files.
#include "table/write/fragment_writer.h"

#include "table/paths.h"

#define SMALLEST_FILE_BOUND MIB
#define LARGEST_FILE_BOUND GIB
#define LARGEST_HELD_BYTES (32 * MIB)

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
           batch_init(&writer->filling, &table->schema, error);
}

void fragment_writer_free(FragmentWriter *writer) {
    VECTOR_FREE(&writer->fragments);
    batch_free(&writer->filling);
    data_file_steps_free(&writer->steps);
    rope_free(&writer->file);
    file_pieces_free(&writer->pieces);
    store_abandon(&writer->open_file);
    arena_free(&writer->memory);
}

static bool add_piece(FragmentWriter *writer, Rope *content, bool is_last, Error *error) {
    Pb__DataFile file = PB__DATA_FILE__INIT;
    if (!writer->file_name && !(writer->file_name = data_file_new_name(&writer->memory, error)))
        return false;
    file.path = writer->file_name;
    const char *key = file_place_key((Bytes){0}, data_file_place(&file), &writer->memory);
    return key ? file_pieces_add(&writer->pieces, key, content, is_last, error)
               : fail_no_memory(error);
}

bool fragment_writer_send(FragmentWriter *writer, FilePieces *pieces, Error *error) {
    return file_pieces_send(pieces, &writer->open_file, writer->store, writer->files, error);
}

static bool add_fragment(FragmentWriter *writer, Pb__DataFile *file, uint64_t rows,
                         Rope *last_piece, Error *error) {
    Pb__Fragment fragment = PB__FRAGMENT__INIT;
    if (!add_piece(writer, last_piece, true, error))
        return false;
    file->path = writer->file_name;
    writer->file_name = NULL;
    fragment.has_physical_rows = true;
    fragment.physical_rows = rows;
    fragment.files = ARENA_ARRAY(&writer->memory, Pb__DataFile *, 1);
    fragment.n_files = 1;
    if (!fragment.files || !VECTOR_APPEND(&writer->fragments, fragment))
        return fail_no_memory(error);
    fragment.files[0] = file;
    return true;
}

bool fragment_writer_add_file(FragmentWriter *writer, Pb__DataFile *file, uint64_t rows,
                              Rope *content, Error *error) {
    return add_fragment(writer, file, rows, content, error) &&
           fragment_writer_send(writer, &writer->pieces, error);
}

static uint64_t file_size(const FragmentWriter *writer) {
    return writer->steps.taken_bytes + writer->file.size;
}

static DataFileContent file_content(const FragmentWriter *writer, const BatchRange *rows) {
    return (DataFileContent){writer->filling.schema,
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
                                                  file_size(writer), &writer->memory, error)
                             : NULL;
    bool ok = file && add_fragment(writer, file, writer->steps.row_count, &writer->file, error);
    data_file_steps_free(&writer->steps);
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

static bool check_nulls(BatchRange rows, Error *error) {
    const Schema *schema = rows.batch->schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = find_forbidden_null(&schema->fields[i], &rows.batch->columns[i],
                                                 rows.start, rows.start + rows.count);
        if (field)
            return fail_as(error, ERROR_NULL_REFUSED, "%s", field->name);
    }
    return true;
}

bool fragment_writer_add_whole(FragmentWriter *writer, const BatchRange *ranges, size_t count,
                               Error *error) {
    DataFileContent content = file_content(writer, ranges);
    content.range_count = count;
    for (size_t i = 0; i < count; i++)
        if (!check_nulls(ranges[i], error))
            return false;
    return (data_file_step(&writer->steps, &content, &writer->file, error) ||
            fail_within(error, "%s", writer->store->uri)) &&
           end_file(writer, error) && fragment_writer_send(writer, &writer->pieces, error);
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
    // These pieces are freed together, so it does not matter which one keeps what they share.
    for (size_t i = 0; i < writer->pieces.count; i++) {
        Rope *file = &writer->pieces.items[i].content;
        keep_lenders(file, 0, rows->columns, rows->schema->field_count);
        if (!rope_check(file, error))
            return false;
    }
    batch_truncate(rows, 0);
    return true;
}

bool fragment_writer_encode(FragmentWriter *writer, Batch *rows, Error *error) {
    BatchRange all = {rows, 0, rows->row_count};
    DataFileContent content = file_content(writer, &all);
    size_t first_part = writer->file.parts.count;
    if (!check_nulls(all, error))
        return false;
    if (data_file_needs_one_step(rows->schema))
        return write_whole_files(writer, rows, error);
    if (!data_file_step(&writer->steps, &content, &writer->file, error))
        return fail_within(error, "%s", writer->store->uri);
    keep_lenders(&writer->file, first_part, rows->columns, rows->schema->field_count);
    batch_truncate(rows, 0);
    if (!rope_check(&writer->file, error))
        return false;
    if (file_size(writer) >= writer->file_bytes || writer->steps.row_count >= writer->file_rows)
        return end_file(writer, error);
    if (!file_pieces_wanted(writer->store, writer->file.size))
        return true;
    writer->steps.taken_bytes += writer->file.size;
    return add_piece(writer, &writer->file, false, error);
}

bool fragment_writer_flush(FragmentWriter *writer, Error *error) {
    return (!writer->filling.row_count ||
            fragment_writer_encode(writer, &writer->filling, error)) &&
           (!writer->steps.row_count || end_file(writer, error)) &&
           fragment_writer_send(writer, &writer->pieces, error);
}
