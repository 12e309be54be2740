// A top-level field as one file stores it: the tree of its fields, with a cursor on each column.
#pragma once

#include "format/lance_file/read/fields/member_order.h"
#include "format/lance_file/read/pages/array.h"
#include "format/lance_file/read/pages/leaf.h"

typedef struct {
    int32_t id;
    int32_t column;
} FieldColumn;

// The columns of one file.
typedef struct {
    LanceFile *file;
    BlobFinder blobs;
    VECTOR(FieldColumn) columns; // ascending by id
} FileMap;

typedef struct BoundField BoundField;

struct BoundField {
    const Field *field;
    bool stored;          // some leaf under it is in this file; otherwise it is null here
    BoundField *children; // NULL for a leaf, which may be a packed struct or a vector
    size_t step;          // 0 at the top
    MemberOrder *order;   // of a packed struct whose members lie in another order

    // In versions 2.1 and 2.2, the stored leaves under it.
    Leaf **leaves;
    size_t leaf_count;

    // In version 2.0 a list has a column too. So has a string of the earliest files, which is a
    // list of `bytes`.
    ArrayColumn *array;
    ArrayColumn *bytes;
    uint64_t *first_items; // of each page of lists
};

// Leaves out the entries that are negative. The caller frees `columns` whatever the outcome.
MUST_USE bool file_map_init(FileMap *map, const int32_t *ids, const int32_t *columns, size_t count,
                            Error *error);

// False for a vector, whose item is no field, and for a blob, whose members hold nothing.
bool field_has_columns_inside(const Field *field);

// For a field of a file's own schema: whether that file has no columns for what is under it.
bool field_is_one_column(const Field *field);

// Whether the file has any leaf of this field.
bool file_map_stores(const FileMap *map, const Field *field);

// For a field that it stores. The caller frees `bound`, which starts zeroed, whatever the outcome.
MUST_USE bool field_bind(const FileMap *map, const Field *field, Arena *arena, BoundField *bound,
                         Error *error);
void bound_field_free(BoundField *bound);

// The columns that are read for it.
size_t bound_field_column_count(const BoundField *bound);

// Puts the values of a top-level field together from its columns in one file.
//
// Both append from row `first` on: at least one row and at most `count`, until about `room` bytes
// are used. After a failure `out` is only fit to be emptied.

// Versions 2.1 and 2.2, where the levels of each leaf give the shape.
MUST_USE bool assemble_from_levels(Decoding *decoding, const BoundField *bound, uint64_t first,
                                   size_t count, size_t room, Column *out, size_t *done,
                                   Error *error);

// Version 2.0, where each list has a column of offsets.
MUST_USE bool assemble_from_arrays(Decoding *decoding, const BoundField *bound, uint64_t first,
                                   size_t count, size_t room, Column *out, size_t *done,
                                   Error *error);

// A top-level field whose leaves lie in several files, as after members were added to a struct.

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
