// The fields of one record of a CSV file, which libcsv splits.
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#include <csv.h>

typedef struct {
    size_t start, size; // in the record's text
    bool is_two_quotes; // empty, but spelt ""
} RecordField;

// Zeroed, it is safe to free.
typedef struct {
    bool is_whole;
    size_t count;  // of its fields
    size_t filled; // those that are not empty

    struct csv_parser parser;
    VECTOR(RecordField) fields; // the first LIMIT_SCHEMA_FIELDS of them
    Buffer text;
} Record;

// Forgets whatever it was given before.
void record_start(Record *record, char delimiter);
void record_free(Record *record);

// Adds one line, to a new record if the last was whole. An empty one ends the file.
MUST_USE bool record_add_line(Record *record, Bytes line, Error *error);

// Without its quotes, or else without the spaces around it.
static inline Bytes record_field(const Record *record, size_t index) {
    RecordField field = record->fields.items[index];
    return field.size ? (Bytes){record->text.data + field.start, field.size} : bytes_of_text("");
}
