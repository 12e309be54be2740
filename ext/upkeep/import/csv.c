// Turns the records under a CSV file's header into rows.
#include "upkeep/import/parts.h"

#include "columnar/value/parts.h"

typedef struct {
    Import *import;
    Header header;
    Record record;
    uint64_t first_line; // of the record
    uint64_t total_line; // of the last row, if that looks like a sum; otherwise 0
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
static bool take_values(const Rows *rows, Error *error) {
    const Schema *table = rows->import->table;
    for (size_t i = 0; i < rows->header.count; i++) {
        Bytes text = record_field(&rows->record, i);
        size_t column = rows->header.columns[i];
        if (column == UNNAMED) {
            if (text.size)
                return fail(error, "field %zu has a value, but no name in the header", i + 1);
        } else if (text.size ||
                   (rows->record.fields.items[i].is_two_quotes && !table->fields[column].nullable &&
                    !schema_is_key_column(table, column))) {
            rows->import->values[column] = value_of_text(text);
        } else {
            rows->import->values[column].kind = VALUE_NULL;
        }
    }
    return true;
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

static bool insert_record(Rows *rows, Error *error) {
    if (rows->record.filled == 0)
        return true;
    if (!check_shape(rows, error) || !take_values(rows, error))
        return lines_point_at(&rows->import->lines, rows->first_line, error);
    bool may_be_total = rows->import->rows > 0 && rows->header.count > 1 && starts_as_total(rows);
    rows->total_line = may_be_total ? rows->first_line : 0;
    return import_row(rows->import, rows->first_line, error);
}

bool import_csv(Import *import, Error *error) {
    Rows rows = {import};
    if (!header_find(import, &rows.header, error))
        return false;
    record_start(&rows.record, rows.header.delimiter);
    bool ok = true;
    while (ok && import->lines.line.size)
        ok = read_record(&rows, error) && insert_record(&rows, error);
    record_free(&rows.record);
    return ok && (!rows.total_line ||
                  fail_at_line(&import->lines, rows.total_line, error,
                               "the last row looks like a total. Remove it, or move it up if it is "
                               "a row like the others"));
}
