#include "format/lance_file/write/data_file.h"

#include "format/lance_file/container.h"
#include "format/lance_file/write/layout.h"
#include "util/message.h"

typedef struct {
    PageWriter writer;
    RowCursor all_rows;
    LeafPath path;
    Page page;
    Buffer column_metadata; // the messages of all columns, back to back
    Buffer column_sizes;    // a uint64 for each
} FileWriter;

typedef struct {
    Pb__Encoding encoding;
    Pb__DirectEncoding direct;
    Pb__Any any;
} Envelope;

static bool is_leaf(const Field *field) {
    return field->type.kind != TYPE_LIST && field->type.kind != TYPE_STRUCT;
}

static void append_leaf_ids(const Field *fields, size_t count, Buffer *ids) {
    for (size_t i = 0; i < count; i++)
        if (is_leaf(&fields[i]))
            buffer_append(ids, &fields[i].id, sizeof fields[i].id);
        else
            append_leaf_ids(fields[i].children, fields[i].child_count, ids);
}

void data_file_column_ids(const Schema *schema, Buffer *ids) {
    append_leaf_ids(schema->fields, schema->field_count, ids);
}

static Pb__Encoding *envelop(Envelope *envelope, char *type_url, uint8_t *message, size_t size) {
    *envelope = (Envelope){PB__ENCODING__INIT, PB__DIRECT_ENCODING__INIT, PB__ANY__INIT};
    envelope->any.type_url = type_url;
    envelope->any.has_value = true;
    envelope->any.value = (ProtobufCBinaryData){size, message};
    envelope->direct.description = &envelope->any;
    envelope->encoding.direct = &envelope->direct;
    return &envelope->encoding;
}

// Concatenated messages read as one, so a column's metadata is written a piece at a time.
static void describe_column(FileWriter *file) {
    uint8_t plain_values[] = {0x0a, 0x00};
    Envelope envelope;
    Pb__ColumnMetadata column = PB__COLUMN_METADATA__INIT;
    column.encoding = envelop(&envelope, COLUMN_ENCODING_URL, plain_values, sizeof plain_values);
    message_encode(&column.base, &file->column_metadata);
}

static void describe_page(FileWriter *file, size_t first_row) {
    PageWriter *writer = &file->writer;
    Envelope envelope;
    Pb__Page page = PB__PAGE__INIT;
    page.buffer_offsets = writer->buffer_offsets;
    page.buffer_sizes = writer->buffer_sizes;
    page.n_buffer_offsets = page.n_buffer_sizes = writer->buffer_count;
    page.has_rows = page.has_first_row = true;
    page.rows = file->page.row_count;
    page.first_row = first_row;
    page.encoding = envelop(&envelope, PAGE_LAYOUT_URL, writer->layout.data, writer->layout.size);
    Pb__Page *pages[] = {&page};
    Pb__ColumnMetadata column = PB__COLUMN_METADATA__INIT;
    column.pages = pages;
    column.n_pages = COUNT_OF(pages);
    message_encode(&column.base, &file->column_metadata);
}

static bool write_page(PageWriter *writer, Page *page, Error *error) {
    writer->buffer_count = 0;
    buffer_truncate(&writer->layout, 0);
    bool written;
    if (!page->has_value)
        all_null_write(writer, page);
    else if (!mini_block_write(writer, page, &written, error) ||
             (!written && !full_zip_write(writer, page, error)))
        return false;
    return buffer_check(&writer->layout, error) && rope_check(writer->out, error);
}

static bool write_column(FileWriter *file, Error *error) {
    size_t metadata_start = file->column_metadata.size;
    describe_column(file);
    RowCursor cursor = file->all_rows;
    for (size_t row = 0;; row += file->page.row_count) {
        if (!page_gather(&file->page, &file->path, &cursor, error))
            return false;
        if (!file->page.row_count)
            break;
        if (!write_page(&file->writer, &file->page, error))
            return false;
        describe_page(file, row);
    }
    buffer_append_u64(&file->column_sizes, file->column_metadata.size - metadata_start);
    return true;
}

static bool write_fields(FileWriter *file, const Field *fields, size_t count, size_t step,
                         Error *error) {
    if (step == PATH_CAPACITY)
        return fail(error, "fields are nested deeper than the limit of %zu", LIMIT_SCHEMA_DEPTH);
    for (size_t i = 0; i < count; i++) {
        const Field *field = &fields[i];
        file->path.fields[step] = field;
        file->path.positions[step] = i;
        file->path.depth = step + 1;
        if (field->read_only)
            return fail(error, "column \"%s\": unsupported type %s", field->name,
                        field->logical_type);
        if (!is_leaf(field)) {
            if (!write_fields(file, field->children, field->child_count, step + 1, error))
                return false;
        } else if (!write_column(file, error)) {
            return fail_within(error, "column \"%s\"", file->path.fields[0]->name);
        }
    }
    return true;
}

static void append_descriptor(const Schema *schema, RowCursor rows, Buffer *out) {
    Pb__FileSchema file_schema = PB__FILE_SCHEMA__INIT;
    file_schema.fields = schema->messages;
    file_schema.n_fields = schema->message_count;
    file_schema.metadata = schema->metadata;
    file_schema.n_metadata = schema->metadata_count;
    Pb__FileDescriptor descriptor = PB__FILE_DESCRIPTOR__INIT;
    descriptor.schema = &file_schema;
    descriptor.has_rows = true;
    for (; rows.batch != rows.end; rows.batch++)
        descriptor.rows += rows.batch->row_count;
    message_encode(&descriptor.base, out);
}

// Everything after the pages: the descriptor, the columns' metadata, a table for each, the footer.
static void write_trailer(const FileWriter *file, const Schema *schema) {
    Rope *out = file->writer.out;
    rope_pad(out, BUFFER_ALIGNMENT);
    Buffer trailer = {0};
    append_descriptor(schema, file->all_rows, &trailer);
    size_t start = out->size, descriptor_size = trailer.size;
    buffer_append(&trailer, file->column_metadata.data, file->column_metadata.size);

    size_t column_table = start + trailer.size;
    size_t column_count = BUFFER_COUNT(&file->column_sizes, uint64_t);
    for (size_t i = 0, position = start + descriptor_size; i < column_count; i++) {
        uint64_t size = BUFFER_ITEMS(&file->column_sizes, uint64_t)[i];
        buffer_append_u64(&trailer, position);
        buffer_append_u64(&trailer, size);
        position += size;
    }
    size_t global_buffer_table = start + trailer.size;
    buffer_append_u64(&trailer, start);
    buffer_append_u64(&trailer, descriptor_size);

    buffer_append_u64(&trailer, start + descriptor_size);
    buffer_append_u64(&trailer, column_table);
    buffer_append_u64(&trailer, global_buffer_table);
    buffer_append_u32(&trailer, 1);
    buffer_append_u32(&trailer, (uint32_t)column_count);
    buffer_append_u16(&trailer, 2);
    buffer_append_u16(&trailer, (uint16_t)file->writer.version);
    buffer_append_text(&trailer, FILE_MAGIC);
    rope_adopt(out, &trailer);
}

bool data_file_write(const Schema *schema, const Batch *batches, size_t batch_count,
                     DataFileVersion version, Rope *out, Error *error) {
    FileWriter file = {.writer = {.out = out, .version = version},
                       .all_rows = {batches, batch_count ? batches + batch_count : batches, 0}};
    bool ok = write_fields(&file, schema->fields, schema->field_count, 0, error) &&
              buffer_check(&file.column_metadata, error) && buffer_check(&file.column_sizes, error);
    if (ok)
        write_trailer(&file, schema);
    compressor_free(&file.writer.compressor);
    buffer_free(&file.writer.layout);
    page_free(&file.page);
    buffer_free(&file.column_metadata);
    buffer_free(&file.column_sizes);
    return ok && rope_check(out, error);
}
