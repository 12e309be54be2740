// Turns the records under a CSV file's header into rows. The next ones are split on another thread
// while those before are inserted.
#include "upkeep/import/parts.h"

#include "columnar/value/parts.h"
#include "store/crew.h"
#include "util/pipeline.h"

#define BLOCK_BYTES (512 * KIB)
#define NULL_CELL SIZE_MAX

typedef struct {
    size_t start, size; // in the block's text; the size may be NULL_CELL
} Cell;

typedef struct {
    _Alignas(APART_BYTES) Buffer text;
    VECTOR(Cell) cells;     // of each row, one for each field of the header
    VECTOR(uint64_t) lines; // where each row starts
    Error failure;          // of what follows the rows, whose own failures come first
} Block;

typedef struct {
    Import *import;
    Header header;
    _Alignas(APART_BYTES) Record record;
    uint64_t first_line; // of the record
    uint64_t total_line; // of the last row, if that looks like a sum; otherwise 0
    bool has_rows, has_failed;
    Block blocks[PIPELINE_SLOTS];
} Rows;

static bool repeats_header(const Rows *rows) {
    for (size_t i = 0; i < rows->header.count; i++) {
        Bytes text = record_field(&rows->record, i);
        size_t column = rows->header.columns[i];
        if (column != UNNAMED && (text.size != strlen(rows->import->table->fields[column].name) ||
                                  import_find_column(rows->import, text) != column))
            return false;
    }
    return true;
}

// A spreadsheet's sum would pass for a row wherever its label lies in a text column.
static bool starts_as_total(const Rows *rows) {
    static const char *const labels[] = {"total", "totals", "grand total", "sum"};
    size_t first = 0;
    while (!record_field(&rows->record, first).size)
        first++;
    Bytes text = record_field(&rows->record, first);
    text.size -= text.data[text.size - 1] == ':';
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (text_is_word(text, labels[i]))
            return true;
    return false;
}

static bool check_shape(const Rows *rows, Error *error) {
    size_t count = rows->record.count, expected = rows->header.count;
    if (count != expected)
        return fail(error, "it has %zu field%s, and the header has %zu%s", count,
                    count == 1 ? "" : "s", expected,
                    count > expected ? "; quote a value that holds the delimiter" : "");
    return expected == 1 || !repeats_header(rows) || fail(error, "it repeats the header");
}

// Programs differ in whether they quote an empty field, so only a column that takes no NULL gives
// that a meaning.
static bool add_row(const Rows *rows, Block *block, Error *error) {
    const Schema *table = rows->import->table;
    if (!VECTOR_RESERVE(&block->cells, rows->header.count))
        return fail_no_memory(error);
    for (size_t i = 0; i < rows->header.count; i++) {
        RecordField field = rows->record.fields.items[i];
        size_t column = rows->header.columns[i];
        if (column == UNNAMED && field.size)
            return fail(error, "field %zu has a value, but no name in the header", i + 1);
        bool has_value =
            field.size || (column != UNNAMED && field.is_two_quotes &&
                           !table->fields[column].nullable && !schema_is_key_column(table, column));
        block->cells.items[block->cells.count++] =
            (Cell){block->text.size + field.start, has_value ? field.size : NULL_CELL};
    }
    buffer_append(&block->text, rows->record.text.data, rows->record.text.size);
    return buffer_check(&block->text, error) &&
           (VECTOR_APPEND(&block->lines, rows->first_line) || fail_no_memory(error));
}

static bool read_record(Rows *rows, Error *error) {
    Lines *lines = &rows->import->lines;
    size_t size = 0;
    rows->first_line = lines->number + 1;
    do {
        if (!lines_next(lines, error))
            return false;
        size += lines->line.size;
        if (size > LIMIT_IMPORT_ROW_BYTES)
            return lines_refuse_row(lines, rows->first_line, error);
        if (rows->header.count == 1 && lines->number <= LIMIT_IMPORT_HEADER_LINE &&
            !header_check_no_rival(rows->import, error))
            return false;
        if (!record_add_line(&rows->record, lines->line, error))
            return lines_point_at(lines, rows->first_line, error);
    } while (!rows->record.is_whole);
    return true;
}

static bool add_record(Rows *rows, Block *block, Error *error) {
    if (rows->record.filled == 0)
        return true;
    if (!check_shape(rows, error) || !add_row(rows, block, error))
        return lines_point_at(&rows->import->lines, rows->first_line, error);
    bool may_be_total = rows->has_rows && rows->header.count > 1 && starts_as_total(rows);
    rows->total_line = may_be_total ? rows->first_line : 0;
    rows->has_rows = true;
    return true;
}

static bool split(void *context, size_t slot, bool *is_over, Error *error) {
    Rows *rows = context;
    Block *block = &rows->blocks[slot];
    const Lines *lines = &rows->import->lines;
    (void)error;
    *is_over = rows->has_failed || !lines->line.size;
    buffer_truncate(&block->text, 0);
    block->cells.count = block->lines.count = 0;
    for (size_t bytes = 0; !rows->has_failed && lines->line.size && bytes < BLOCK_BYTES;
         bytes += rows->record.text.size + (rows->record.count + 1) * sizeof(Cell))
        rows->has_failed =
            !read_record(rows, &block->failure) || !add_record(rows, block, &block->failure);
    if (!rows->has_failed)
        block->failure.kind = ERROR_NONE;
    return true;
}

static bool insert(void *context, size_t slot, Error *error) {
    const Rows *rows = context;
    const Block *block = &rows->blocks[slot];
    const Cell *cell = block->cells.items;
    for (size_t row = 0; row < block->lines.count; row++) {
        for (size_t i = 0; i < rows->header.count; i++, cell++) {
            size_t column = rows->header.columns[i];
            if (column != UNNAMED && cell->size == NULL_CELL)
                rows->import->values[column].kind = VALUE_NULL;
            else if (column != UNNAMED)
                rows->import->values[column] =
                    value_of_text(cell->size ? (Bytes){block->text.data + cell->start, cell->size}
                                             : bytes_of_text(""));
        }
        if (!import_row(rows->import, block->lines.items[row], error))
            return false;
    }
    if (block->failure.kind != ERROR_NONE)
        *error = block->failure;
    return block->failure.kind == ERROR_NONE;
}

bool import_csv(Import *import, Error *error) {
    Rows rows = {import};
    Store *file = import->lines.store;
    Crew crew;
    if (!header_find(import, &rows.header, error))
        return false;
    record_start(&rows.record, rows.header.delimiter);
    crew_stand_by(&crew, file);
    file->interrupt = crew.interrupt;
    bool ok = pipeline_run(&(Pipeline){split, {insert}, &rows, crew.interrupt, .callers_stage = 1},
                           error);
    crew_free(&crew);
    record_free(&rows.record);
    for (Block *block = rows.blocks; block < rows.blocks + PIPELINE_SLOTS; block++) {
        buffer_free(&block->text);
        VECTOR_FREE(&block->cells);
        VECTOR_FREE(&block->lines);
    }
    return ok && (!rows.total_line ||
                  fail_at_line(&import->lines, rows.total_line, error,
                               "the last row looks like a total. Remove it, or move it up if it is "
                               "a row like the others"));
}
