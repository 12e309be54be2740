// Opens a Lance file by its footer, and decodes the metadata of its columns on demand.
#include "format/lance_file/container.h"
#include "format/lance_file/read/metadata.h"
#include "util/message.h"
#include "util/text.h"
#include "util/wire.h"

#include <stdlib.h>

enum {
    FOOTER_BYTES = 40,
    VERSION_BYTES = 8, // the major and minor version and the magic, in every version
    TABLE_ENTRY_BYTES = 16,
    DESCRIPTOR_ROWS = 2
};

bool file_blame(const LanceFile *file, const char *column, Error *error) {
    if (error_ends_query(error))
        return false;
    bool named = text_starts_with(error->message, file->store->uri) &&
                 strstr(error->message, file->key) != NULL;
    if (column)
        error_write_prefix(error, "column \"%s\"", column);
    return !named && fail_in_object(error, file->store, file->key);
}

StoreRequest file_request(const LanceFile *file, Extent range) {
    return (StoreRequest){STORE_READ, file->key, .offset = range.offset, .length = range.size};
}

bool file_check_request(const LanceFile *file, const StoreRequest *request, Error *error) {
    if (request->error.kind != ERROR_NONE) {
        *error = request->error;
        return false;
    }
    return (request->info.size == file->size && request->data.size == request->length) ||
           fail(error, "the file changed while it was being read");
}

static bool is_inside(const LanceFile *file, Extent range) {
    return range.offset <= file->size && range.size <= file->size - range.offset;
}

static uint64_t tail_start(const LanceFile *file) {
    return file->size - file->tail.size;
}

static bool read_range(const LanceFile *file, Extent range, Buffer *data, Error *error) {
    StoreRequest request = file_request(file, range);
    store_run(file->store, &request, 1);
    bool ok = file_check_request(file, &request, error);
    if (ok) {
        buffer_free(data);
        *data = request.data;
        request.data = (Buffer){0};
    }
    store_request_free(&request);
    return ok;
}

// Metadata that begins a little before the tail lengthens it, since its neighbours are wanted next.
// The view lasts until the next call.
static bool view_metadata(LanceFile *file, Extent range, Buffer *scratch, Bytes *view,
                          Error *error) {
    if (!is_inside(file, range))
        return fail(error, "damaged: its metadata points outside the file");
    if (range.size > LIMIT_MESSAGE_BYTES)
        return fail_over_limit(error, "a message of its metadata is over the size limit of %zu MiB",
                               LIMIT_MESSAGE_BYTES / MIB);
    *view = (Bytes){0};
    if (!range.size)
        return true;
    if (range.offset < tail_start(file)) {
        if (file->size - range.offset > file->store->traits.read_bytes) {
            bool ok = read_range(file, range, scratch, error);
            *view = buffer_bytes(scratch);
            return ok;
        }
        if (!read_range(file, (Extent){range.offset, file->size - range.offset}, &file->tail,
                        error))
            return false;
    }
    *view = (Bytes){file->tail.data + (range.offset - tail_start(file)), range.size};
    return true;
}

static bool read_table_entry(LanceFile *file, uint64_t position, Extent *entry, Error *error) {
    Buffer scratch = {0};
    Bytes view;
    bool ok = view_metadata(file, (Extent){position, TABLE_ENTRY_BYTES}, &scratch, &view, error);
    if (ok)
        *entry = (Extent){load_u64(view.data), load_u64(view.data + 8)};
    buffer_free(&scratch);
    return ok;
}

static bool read_version(LanceFile *file, Error *error) {
    size_t size = file->tail.size;
    if (size < VERSION_BYTES || memcmp(file->tail.data + size - 4, FILE_MAGIC, 4) != 0)
        return fail(error, "damaged or cut short: it does not end like a Lance file");
    unsigned major = load_u16(file->tail.data + size - 8);
    unsigned minor = load_u16(file->tail.data + size - 6);
    if (major == 0 && minor <= 2)
        return fail_unsupported(error,
                                "the legacy storage version 0.1 is not supported; " REWRITE_ADVICE);
    if (major == 2 && minor == 3)
        return fail_unsupported(
            error, "the unstable storage version 2.3 is not supported; " REWRITE_ADVICE);
    if (!(major == 0 && minor == 3) && !(major == 2 && minor <= 2))
        return fail_unsupported(
            error, "the storage version %u.%u is not supported; " REWRITE_ADVICE, major, minor);
    file->minor_version = major ? minor : 0;
    return size >= FOOTER_BYTES || fail(error, "damaged: it is shorter than a footer");
}

// Steps over the schema, which a table's reader takes from the manifest.
static bool read_row_count(LanceFile *file, Error *error) {
    Buffer scratch = {0};
    Bytes rest, content;
    bool ok = view_metadata(file, file->descriptor, &scratch, &rest, error);
    while (ok && rest.size) {
        WireField field;
        ok = wire_take(&rest, &field, &content) ||
             fail(error, "damaged: not a valid FileDescriptor message");
        if (ok && field.tag == WIRE_TAG(DESCRIPTOR_ROWS, WIRE_VARINT))
            file->row_count = field.value;
    }
    buffer_free(&scratch);
    return ok;
}

static bool read_footer(LanceFile *file, Error *error) {
    if (!read_version(file, error))
        return false;
    const uint8_t *footer = file->tail.data + file->tail.size - FOOTER_BYTES;
    uint64_t global_table = load_u64(footer + 16);
    file->column_table = load_u64(footer + 8);
    file->column_count = load_u32(footer + 28);
    if (!load_u32(footer + 24) ||
        !is_inside(file, (Extent){file->column_table, file->column_count * TABLE_ENTRY_BYTES}))
        return fail(error, "damaged: its footer does not fit the file");
    if (file->column_count > LIMIT_SCHEMA_FIELDS)
        return fail_over_limit(error, "it has %zu columns, more than the limit of %zu",
                               file->column_count, LIMIT_SCHEMA_FIELDS);
    file->columns = ARENA_ARRAY(&file->memory, FileColumn, file->column_count + 1);
    return (file->columns || fail_no_memory(error)) &&
           read_table_entry(file, global_table, &file->descriptor, error) &&
           read_row_count(file, error);
}

static bool adopt(Store *store, StoreRequest *request, LanceFile **opened, Error *error) {
    LanceFile *file = *opened = calloc(1, sizeof *file);
    if (!file)
        return fail_no_memory(error);
    *file = (LanceFile){store, .size = request->info.size, .tail = request->data};
    request->data = (Buffer){0};
    file->key = arena_copy(&file->memory, bytes_of_text(request->key));
    if (!file->key)
        return fail_no_memory(error);
    bool whole = file->tail.size == size_min(file->size, LANCE_FILE_TAIL_BYTES) ||
                 fail(error, "the file changed while it was being read");
    return (whole && read_footer(file, error)) || file_blame(file, NULL, error);
}

bool lance_file_open_all(Store *store, const char *const *keys, size_t count, LanceFile **files,
                         Error *error) {
    StoreRequest *requests = calloc(count + 1, sizeof *requests);
    for (size_t i = 0; i < count; i++)
        files[i] = NULL;
    if (!requests)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        requests[i] =
            (StoreRequest){STORE_READ, keys[i], .length = LANCE_FILE_TAIL_BYTES, .from_end = true};
    bool ok = store_run_all(store, requests, count, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = adopt(store, &requests[i], &files[i], error);
    for (size_t i = 0; i < count; i++) {
        store_request_free(&requests[i]);
        if (!ok) {
            lance_file_close(files[i]);
            files[i] = NULL;
        }
    }
    free(requests);
    return ok;
}

bool lance_file_open(Store *store, const char *key, LanceFile **file, Error *error) {
    return lance_file_open_all(store, &key, 1, file, error);
}

void lance_file_close(LanceFile *file) {
    if (!file)
        return;
    buffer_free(&file->tail);
    arena_free(&file->memory);
    free(file);
}

uint64_t lance_file_row_count(const LanceFile *file) {
    return file->row_count;
}

size_t lance_file_column_count(const LanceFile *file) {
    return file->column_count;
}

static void *decode_metadata(LanceFile *file, Extent range,
                             const ProtobufCMessageDescriptor *descriptor, Error *error) {
    Buffer scratch = {0};
    Bytes view;
    void *message = view_metadata(file, range, &scratch, &view, error)
                        ? message_decode(descriptor, view, &file->memory, error)
                        : NULL;
    buffer_free(&scratch);
    return message;
}

static bool build_schema(LanceFile *file, Error *error) {
    Pb__FileDescriptor *descriptor =
        decode_metadata(file, file->descriptor, &pb__file_descriptor__descriptor, error);
    if (!descriptor)
        return false;
    const Pb__FileSchema *stored = descriptor->schema;
    if (!stored)
        return fail(error, "damaged: it has no schema");
    Schema *schema = ARENA_ARRAY(&file->memory, Schema, 1);
    if (!schema)
        return fail_no_memory(error);
    size_t count = 0;
    // The members that describe a blob follow it, with neither an id nor a parent.
    for (size_t i = 0; i < stored->n_fields; i++)
        if (stored->fields[i]->id != -1 || !count ||
            !field_find_metadata(stored->fields[count - 1], "lance-encoding:blob"))
            stored->fields[count++] = stored->fields[i];
    if (!schema_build(stored->fields, count, stored->metadata, stored->n_metadata, &file->memory,
                      schema, error))
        return false;
    file->schema = schema;
    return true;
}

bool lance_file_schema(LanceFile *file, const Schema **schema, Error *error) {
    bool ok = file->schema || build_schema(file, error) || file_blame(file, NULL, error);
    *schema = file->schema;
    return ok;
}

static bool check_buffers(const LanceFile *file, const Pb__Page *page, Error *error) {
    bool inside = page->n_buffer_offsets == page->n_buffer_sizes;
    for (size_t i = 0; inside && i < page->n_buffer_offsets; i++)
        inside = is_inside(file, (Extent){page->buffer_offsets[i], page->buffer_sizes[i]});
    return inside || fail(error, "damaged: a page lies outside the file");
}

static bool load_column(LanceFile *file, size_t index, Error *error) {
    Extent range;
    if (!read_table_entry(file, file->column_table + index * TABLE_ENTRY_BYTES, &range, error))
        return false;
    // Columns that all named the same large message would multiply the memory that it takes.
    file->decoded_bytes += size_min(range.size, file->size);
    if (file->decoded_bytes > file->size)
        return fail(error, "damaged: the metadata of its columns overlaps");
    Pb__ColumnMetadata *message =
        decode_metadata(file, range, &pb__column_metadata__descriptor, error);
    if (!message)
        return false;
    uint64_t *first_rows = ARENA_ARRAY(&file->memory, uint64_t, message->n_pages + 1);
    if (!first_rows)
        return fail_no_memory(error);
    for (size_t i = 0; i < message->n_pages; i++) {
        if (!check_buffers(file, message->pages[i], error))
            return false;
        if (!checked_add(first_rows[i], message->pages[i]->rows, &first_rows[i + 1]) ||
            first_rows[i + 1] > INT64_MAX)
            return fail(error, "damaged: its pages have too many rows");
    }
    file->columns[index] = (FileColumn){message, first_rows};
    return true;
}

bool file_column(LanceFile *file, size_t index, const FileColumn **column, Error *error) {
    if (index >= file->column_count)
        return fail(error, "damaged: it should be in column %zu, but the file has only %zu", index,
                    file->column_count);
    *column = &file->columns[index];
    uint64_t decoded_bytes = file->decoded_bytes;
    if ((*column)->message || load_column(file, index, error))
        return true;
    file->decoded_bytes = decoded_bytes;
    return false;
}

size_t file_column_page(const FileColumn *column, uint64_t row) {
    size_t low = 0, high = column->message->n_pages;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (column->first_rows[middle] <= row)
            low = middle;
        else
            high = middle;
    }
    return low;
}

bool lance_file_column_bytes(LanceFile *file, size_t index, uint64_t *bytes, Error *error) {
    const FileColumn *column;
    if (!file_column(file, index, &column, error))
        return file_blame(file, NULL, error);
    *bytes = 0;
    for (size_t i = 0; i < column->message->n_pages; i++) {
        const Pb__Page *page = column->message->pages[i];
        for (size_t buffer = 0; buffer < page->n_buffer_sizes; buffer++)
            *bytes += page->buffer_sizes[buffer];
    }
    return true;
}

void *file_decode_encoding(const Pb__Encoding *encoding, const char *url,
                           const ProtobufCMessageDescriptor *descriptor, Arena *arena,
                           Error *error) {
    const Pb__Any *any = encoding && encoding->direct ? encoding->direct->description : NULL;
    if (any && strcmp(any->type_url, url) == 0)
        return message_decode_recursive(descriptor, message_bytes(any->value), arena, error);
    if (!any)
        fail(error, "damaged: it does not say how it is encoded");
    else if (text_is_utf8(bytes_of_text(any->type_url)))
        fail_unsupported(error, "the encoding %.200s is not supported; " REWRITE_ADVICE,
                         any->type_url);
    else
        fail(error, "damaged: the name of its encoding is not text");
    return NULL;
}

bool page_buffer(const Pb__Page *page, size_t index, Extent *buffer, Error *error) {
    if (index >= page->n_buffer_offsets)
        return fail(error, "damaged: a page lacks one of its buffers");
    *buffer = (Extent){page->buffer_offsets[index], page->buffer_sizes[index]};
    return true;
}
