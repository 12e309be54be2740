// What the files of this folder share.
#pragma once

#include "upkeep/import/import.h"
#include "upkeep/import/lines.h"
#include "upkeep/import/record.h"

// What two threads write at once is kept this far apart, or they would fight over a cache line.
#define APART_BYTES 128

typedef struct {
    Session *session;
    const Schema *table;
    bool replaces;
    Value *values; // of the next row, as for changes_insert
    uint64_t rows;
    Arena memory;
    _Alignas(APART_BYTES) Lines lines;
} Import;

// Inserts `values`, which come from that line.
MUST_USE bool import_row(Import *import, uint64_t line, Error *error);

// The position of the column of that name, or SIZE_MAX. Failing column_named, a space
// stands for an underscore.
size_t import_find_column(const Import *import, Bytes name);

#define NO_SUCH_COLUMN                                                                             \
    "the table has no column %s; add it with lance_alter, or take it out of the file"

#define UNNAMED SIZE_MAX

typedef struct {
    char delimiter;
    size_t count;
    size_t *columns; // for each field, its column's position or UNNAMED
} Header;

// Goes on to the line that is the header.
MUST_USE bool header_find(Import *import, Header *header, Error *error);
// A header of one name might be a title. Refuses the current line if it is a wider header.
MUST_USE bool header_check_no_rival(Import *import, Error *error);

// Both start at the current line, which is not blank.
MUST_USE bool import_csv(Import *import, Error *error);
MUST_USE bool import_json_lines(Import *import, Error *error);
