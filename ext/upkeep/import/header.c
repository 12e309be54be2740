// Finds the line of a CSV file that names its columns, and with it the delimiter.
#include "upkeep/import/parts.h"

#include "columnar/value/parts.h"
#include "util/json_reader.h"

#include <inttypes.h>

static const char delimiters[] = {',', ';', '\t'};

// How one delimiter splits one line.
typedef struct {
    size_t count, filled;
    size_t known; // the fields that name a column
} Split;

typedef struct {
    Import *import;
    Record record;
    Split splits[LIMIT_IMPORT_HEADER_LINE][COUNT_OF(delimiters)];
    size_t best_known;  // of the line that came closest
    Error closest;      // why it is no header
    uint64_t json_line; // the first that starts as an object or an array of them does, or 0
} Search;

static size_t column_of_field(const Import *import, const Record *record, size_t index) {
    return import_find_column(import, record_field(record, index));
}

static bool is_header(Split split) {
    return split.known > 0 && split.known == split.filled;
}

// A line that is no CSV has no fields.
static bool split_line(const Import *import, char delimiter, Record *record, Split *split,
                       Error *error) {
    *split = (Split){0};
    record_start(record, delimiter);
    if (!record_add_line(record, import->lines.line, error))
        return !error_ends_query(error);
    if (!record->is_whole || record->count > record->fields.count)
        return true;
    *split = (Split){record->count, record->filled};
    for (size_t i = 0; i < record->count; i++)
        split->known +=
            record_field(record, i).size && column_of_field(import, record, i) != SIZE_MAX;
    return true;
}

static void note_closest(Search *search, Split split) {
    const Lines *lines = &search->import->lines;
    char room[VALUE_SHOWN_SIZE];
    for (size_t i = 0; split.known > search->best_known; i++) {
        Value name = value_of_text(record_field(&search->record, i));
        if (!name.bytes.size || column_of_field(search->import, &search->record, i) != SIZE_MAX)
            continue;
        search->best_known = split.known;
        fail_at_line(lines, lines->number, &search->closest, NO_SUCH_COLUMN,
                     value_show(&name, room));
    }
}

// Titles are passed over, but not what could be a row, or a header with a mistake.
static bool check_titles(const Search *search, size_t delimiter, Split header, Error *error) {
    const Lines *lines = &search->import->lines;
    for (size_t i = 0; i + 1 < lines->number; i++) {
        Split title = search->splits[i][delimiter];
        bool is_like_row =
            header.known == 1 ? title.filled > 0 : title.count == header.count && title.filled > 1;
        if (!is_like_row)
            continue;
        if (search->best_known > header.known / 2)
            *error = search->closest;
        else
            fail_at_line(lines, i + 1, error,
                         "it could be a row, but lies above the header, which is line %" PRIu64
                         ". Move it below, or remove it",
                         lines->number);
        return false;
    }
    return true;
}

static bool map_columns(Import *import, const Record *record, Header *header, Error *error) {
    const Schema *table = import->table;
    bool *is_named = ARENA_ARRAY(&import->memory, bool, table->field_count);
    header->count = record->count;
    header->columns = ARENA_ARRAY(&import->memory, size_t, record->count);
    if (!is_named || !header->columns)
        return fail_no_memory(error);
    for (size_t i = 0; i < record->count; i++) {
        size_t column = header->columns[i] =
            record_field(record, i).size ? column_of_field(import, record, i) : UNNAMED;
        if (column == UNNAMED)
            continue;
        if (is_named[column])
            return fail(error, "the header names \"%s\" twice", table->fields[column].name);
        is_named[column] = true;
    }
    for (size_t i = 0; i < table->field_count; i++)
        if (!is_named[i] && !table->fields[i].nullable)
            return fail(error, "the header lacks column \"%s\", which needs a value",
                        table->fields[i].name);
    return true;
}

static bool fail_for_no_header(const Search *search, Error *error) {
    const Import *import = search->import;
    if (search->best_known) {
        *error = search->closest;
        return false;
    }
    if (search->json_line)
        return fail_at_line(
            &import->lines, search->json_line, error,
            "this looks like JSON, but JSON Lines has one object on each line, with no "
            "array around them and no text before them");
    return fail(error,
                "%s: no header: none of the first %zu lines is names of the table's columns, such "
                "as \"%s\", with commas, semicolons or tabs between them",
                import->lines.uri.shown, LIMIT_IMPORT_HEADER_LINE, import->table->fields->name);
}

static bool search_lines(Search *search, Header *header, Error *error) {
    Import *import = search->import;
    Lines *lines = &import->lines;
    while (lines->line.size && lines->number <= LIMIT_IMPORT_HEADER_LINE) {
        JsonReader json = {lines->line};
        json_take(&json, '[');
        if (!search->json_line && json_take(&json, '{'))
            search->json_line = lines->number;
        for (size_t i = 0; i < COUNT_OF(delimiters); i++) {
            Split *split = &search->splits[lines->number - 1][i];
            header->delimiter = delimiters[i];
            if (!split_line(import, delimiters[i], &search->record, split, error))
                return false;
            if (is_header(*split))
                return check_titles(search, i, *split, error) &&
                       (map_columns(import, &search->record, header, error) ||
                        lines_point_at(lines, lines->number, error));
            note_closest(search, *split);
        }
        if (!lines_next(lines, error))
            return false;
    }
    return fail_for_no_header(search, error);
}

bool header_find(Import *import, Header *header, Error *error) {
    Search search = {import};
    bool ok = search_lines(&search, header, error);
    record_free(&search.record);
    return ok;
}

bool header_check_no_rival(Import *import, Error *error) {
    Record record = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(delimiters); i++) {
        Split split;
        ok = split_line(import, delimiters[i], &record, &split, error) &&
             (split.known < 2 ||
              fail_at_line(&import->lines, import->lines.number, error,
                           "it could be the header, and so could the column's name above it. "
                           "Remove one of them"));
    }
    record_free(&record);
    return ok;
}
