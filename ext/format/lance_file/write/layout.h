// The ways to lay a page out in a file: three for versions 2.1 and 2.2, and one for 2.0.
#pragma once

#include "format/lance_file/write/codec.h"
#include "format/lance_file/write/data_file.h"

enum {
    BUFFER_ALIGNMENT = 64,
    MOST_PAGE_BUFFERS = 4
};

typedef struct {
    Rope *out;
    DataFileVersion version;
    Compressor compressor;

    // What a layout reports about the page that it wrote.
    Buffer layout; // a PageLayout message, or in 2.0 an ArrayCodec
    uint64_t buffer_offsets[MOST_PAGE_BUFFERS];
    uint64_t buffer_sizes[MOST_PAGE_BUFFERS];
    size_t buffer_count;
} PageWriter;

// What goes to `out` between these two is the page's next buffer.
static inline void page_writer_begin_buffer(PageWriter *writer) {
    rope_pad(writer->out, BUFFER_ALIGNMENT);
    writer->buffer_offsets[writer->buffer_count] = writer->out->size;
}

static inline void page_writer_end_buffer(PageWriter *writer) {
    size_t index = writer->buffer_count++;
    writer->buffer_sizes[index] = writer->out->size - writer->buffer_offsets[index];
}

// Takes the buffer's memory, or its failure.
static inline void page_writer_adopt(PageWriter *writer, Buffer *buffer) {
    page_writer_begin_buffer(writer);
    rope_adopt(writer->out, buffer);
    page_writer_end_buffer(writer);
}

static inline bool packed_refuse_strings(const Field *field, Error *error) {
    return fail(error, "the packed struct \"%s\" has a string, which needs storage version 2.2",
                field->name);
}

// In all of them, a failed allocation may be left in the writer's `out` or `layout`.

// Levels alone, for a page without any value.
void all_null_write(PageWriter *writer, Page *page);
// The value alone, for a page that has one throughout. False, with nothing written, for any other.
MUST_USE bool constant_write(PageWriter *writer, Page *page);

// Chunks of a few KiB that are decoded whole, for narrow values. Where the page does not fit such
// chunks, nothing is written and `written` is cleared.
MUST_USE bool mini_block_write(PageWriter *writer, Page *page, bool *written, Error *error);

// Each value after its levels. It holds any page but one that needs chunks, and suits wide values.
MUST_USE bool full_zip_write(PageWriter *writer, Page *page, Error *error);

// Version 2.0, where the path may also end at a list or a struct. `length` counts its slots.
MUST_USE bool array_page_write(PageWriter *writer, const FieldPath *path, RowSpan rows,
                               uint64_t *length, Error *error);

MUST_USE bool array_held_page_write(PageWriter *writer, const HeldPage *held, uint64_t *length,
                                    Error *error);

// Joins encoded pages into a file, and writes the metadata that follows them.

typedef struct {
    size_t column;
    RowSpan rows;
    uint64_t first_row;
    uint64_t length; // its rows, or in version 2.0 its slots
    size_t bytes;    // an estimate
    Rope content;    // the writer's `out`, from whose start its buffers are counted
    PageWriter writer;
    HeldPage *held; // in place of `rows`
    bool is_whole;  // its column has just one page, which holds nothing but a length
} FilePage;

// Gives each column its start, unless an earlier step has.
MUST_USE bool trailer_begin(DataFileSteps *steps, size_t column_count, Error *error);
// Takes the content of the pages, which are in the order of their columns and then their rows.
MUST_USE bool trailer_add_pages(DataFileSteps *steps, FilePage *pages, size_t page_count, Rope *out,
                                Error *error);
MUST_USE bool trailer_end(DataFileSteps *steps, const DataFileContent *content, Rope *out,
                          Error *error);
