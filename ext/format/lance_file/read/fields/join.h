// A top-level field whose leaves lie in several files, as after members were added to a struct.
#pragma once

#include "format/lance_file/read/fields/binding.h"

// The field as one file has it, and the rows that were read from there.
typedef struct {
    const FileMap *map;
    BoundField bound;
    Column rows;
} FieldPart;

// Fails if two parts have the same leaf.
MUST_USE bool parts_check(const FieldPart *parts, size_t count, Error *error);

// Appends their first `rows` rows. A struct is null only where every file says so.
MUST_USE bool parts_join(const FieldPart *parts, size_t count, size_t rows, Column *out,
                         Error *error);
