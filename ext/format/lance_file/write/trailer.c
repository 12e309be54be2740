// Lays out a file: pages, global buffers, the columns' metadata, a table for each, the footer.
#include "format/lance_file/write/layout.h"

#include "format/lance_file/container.h"
#include "util/message.h"

typedef struct {
    Pb__Encoding encoding;
    Pb__DirectEncoding direct;
    Pb__Any any;
} Envelope;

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
static void describe_column(Buffer *out) {
    uint8_t plain_values[] = {0x0a, 0x00};
    Envelope envelope;
    Pb__ColumnMetadata column = PB__COLUMN_METADATA__INIT;
    column.encoding = envelop(&envelope, COLUMN_ENCODING_URL, plain_values, sizeof plain_values);
    message_encode(&column.base, out);
}

static void describe_page(FilePage *source, Buffer *out) {
    PageWriter *writer = &source->writer;
    Envelope envelope;
    Pb__Page page = PB__PAGE__INIT;
    page.buffer_offsets = writer->buffer_offsets;
    page.buffer_sizes = writer->buffer_sizes;
    page.n_buffer_offsets = page.n_buffer_sizes = writer->buffer_count;
    page.has_rows = page.has_first_row = true;
    page.rows = source->length;
    page.first_row = source->first_row;
    char *url = writer->version == DATA_FILE_2_0 ? ARRAY_ENCODING_URL : PAGE_LAYOUT_URL;
    page.encoding = envelop(&envelope, url, writer->layout.data, writer->layout.size);
    Pb__Page *pages[] = {&page};
    Pb__ColumnMetadata column = PB__COLUMN_METADATA__INIT;
    column.pages = pages;
    column.n_pages = COUNT_OF(pages);
    message_encode(&column.base, out);
}

static uint64_t file_size(const DataFileSteps *steps, const Rope *out) {
    return steps->taken_bytes + out->size;
}

// The padding follows the page, so that whatever is taken out after a step is aligned.
static void place_page(const DataFileSteps *steps, FilePage *page, Rope *out) {
    for (size_t i = 0; i < page->writer.buffer_count; i++)
        page->writer.buffer_offsets[i] += file_size(steps, out);
    rope_join(out, &page->content);
    rope_pad(out, BUFFER_ALIGNMENT);
}

static void encode_descriptor(const Schema *schema, uint64_t row_count, Buffer *out) {
    Pb__FileSchema file_schema = PB__FILE_SCHEMA__INIT;
    file_schema.fields = schema->messages;
    file_schema.n_fields = schema->message_count;
    file_schema.metadata = schema->metadata;
    file_schema.n_metadata = schema->metadata_count;
    Pb__FileDescriptor descriptor = PB__FILE_DESCRIPTOR__INIT;
    descriptor.schema = &file_schema;
    descriptor.has_rows = true;
    descriptor.rows = row_count;
    message_encode(&descriptor.base, out);
}

// Takes `content`, and notes its position and size in `table`.
static void place(const DataFileSteps *steps, Buffer *content, Buffer *table, Rope *out) {
    buffer_append_u64(table, file_size(steps, out));
    buffer_append_u64(table, content->size);
    rope_adopt(out, content);
}

static uint32_t place_global_buffers(const DataFileSteps *steps, const DataFileContent *content,
                                     Buffer *table, Rope *out) {
    Buffer buffer = {0};
    encode_descriptor(content->schema, steps->row_count, &buffer);
    place(steps, &buffer, table, out);
    if (!content->extra_buffer.size)
        return 1;
    buffer_append(&buffer, content->extra_buffer.data, content->extra_buffer.size);
    rope_pad(out, BUFFER_ALIGNMENT);
    place(steps, &buffer, table, out);
    return 2;
}

bool trailer_begin(DataFileSteps *steps, size_t column_count, Error *error) {
    while (steps->columns.count < column_count) {
        ColumnSoFar *column = VECTOR_PUSH(&steps->columns);
        if (!column)
            return fail_no_memory(error);
        describe_column(&column->metadata);
    }
    return true;
}

bool trailer_add_pages(DataFileSteps *steps, FilePage *pages, size_t page_count, Rope *out,
                       Error *error) {
    for (size_t i = 0; i < page_count; i++) {
        FilePage *page = &pages[i];
        place_page(steps, page, out);
        ColumnSoFar *column = &steps->columns.items[page->column];
        column->length += page->length;
        if (page->is_whole) {
            buffer_truncate(&column->metadata, 0);
            describe_column(&column->metadata);
            page->length = column->length;
        } else {
            page->first_row += steps->row_count;
        }
        // In 2.0 the items of a list may have empty pages. Lance needs one page, and no more.
        if (page->length || page->first_row == 0)
            describe_page(page, &column->metadata);
    }
    return rope_check(out, error);
}

void data_file_steps_free(DataFileSteps *steps) {
    for (size_t i = 0; i < steps->columns.count; i++) {
        buffer_free(&steps->columns.items[i].metadata);
        held_page_free(&steps->columns.items[i].held);
    }
    VECTOR_FREE(&steps->columns);
    *steps = (DataFileSteps){0};
}

bool trailer_end(DataFileSteps *steps, const DataFileContent *content, Rope *out, Error *error) {
    Buffer global_table = {0}, column_table = {0}, footer = {0};
    uint32_t global_count = place_global_buffers(steps, content, &global_table, out);
    buffer_append_u64(&footer, file_size(steps, out));
    for (size_t i = 0; i < steps->columns.count; i++)
        place(steps, &steps->columns.items[i].metadata, &column_table, out);
    buffer_append_u64(&footer, file_size(steps, out));
    rope_adopt(out, &column_table);
    buffer_append_u64(&footer, file_size(steps, out));
    rope_adopt(out, &global_table);
    buffer_append_u32(&footer, global_count);
    buffer_append_u32(&footer, (uint32_t)steps->columns.count);
    // Version 2.0 still bears the number that it had before its release.
    buffer_append_u16(&footer, content->version == DATA_FILE_2_0 ? 0 : 2);
    buffer_append_u16(&footer, content->version == DATA_FILE_2_0 ? 3 : (uint16_t)content->version);
    buffer_append_text(&footer, FILE_MAGIC);
    rope_adopt(out, &footer);
    return rope_check(out, error);
}
