// Collects what libcsv's callbacks give.
#include "upkeep/import/record.h"

#include "util/limits.h"

#define PARSER_OPTIONS (CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL)
#define PARSER_GROWTH_BYTES (256 * KIB) // libcsv's buffer grows by equal steps

void record_start(Record *record, char delimiter) {
    csv_free(&record->parser);
    csv_init(&record->parser, PARSER_OPTIONS);
    csv_set_delim(&record->parser, (unsigned char)delimiter);
    csv_set_blk_size(&record->parser, PARSER_GROWTH_BYTES);
    record->is_whole = true;
}

void record_free(Record *record) {
    csv_free(&record->parser);
    VECTOR_FREE(&record->fields);
    buffer_free(&record->text);
}

static void take_field(void *data, size_t size, void *context) {
    Record *record = context;
    RecordField field = {record->text.size, size, data && !size};
    record->filled += size > 0;
    if (record->count++ >= LIMIT_SCHEMA_FIELDS)
        return;
    if (data)
        buffer_append(&record->text, data, size);
    record->text.failed |= !VECTOR_APPEND(&record->fields, field);
}

static void end_record(int ending, void *record) {
    (void)ending;
    ((Record *)record)->is_whole = true;
}

// A quote inside an unquoted field, as in 5" disk, can only mean itself. Strictness is for quoted
// fields, where a stray one would join lines.
static bool parse(Record *record, Bytes text, Error *error) {
    struct csv_parser *parser = &record->parser;
    for (size_t at = 0;;) {
        at += csv_parse(parser, text.data + at, text.size - at, take_field, end_record, record);
        if (at == text.size)
            return true;
        if (csv_error(parser) != CSV_EPARSE)
            return fail_no_memory(error);
        if (parser->quoted)
            return fail(
                error,
                "field %zu goes on after its closing quote; a quote inside quotes must be doubled",
                record->count + 1);
        csv_set_opts(parser, PARSER_OPTIONS & ~CSV_STRICT);
        size_t taken = csv_parse(parser, text.data + at++, 1, take_field, end_record, record);
        csv_set_opts(parser, PARSER_OPTIONS);
        if (!taken)
            return fail_no_memory(error);
    }
}

bool record_add_line(Record *record, Bytes line, Error *error) {
    if (record->is_whole) {
        record->count = record->filled = record->fields.count = 0;
        buffer_truncate(&record->text, 0);
    }
    bool has_ending =
        line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r');
    record->is_whole = false;
    if (line.size && !parse(record, line, error))
        return false;
    if (!has_ending && csv_fini(&record->parser, take_field, end_record, record) != 0)
        return fail(error, "the quote that starts field %zu is not closed", record->count + 1);
    record->is_whole |= !has_ending;
    return buffer_check(&record->text, error);
}
