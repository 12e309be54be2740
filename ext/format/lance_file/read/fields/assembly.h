// Puts the values of a top-level field together from its columns in one file.
//
// Both append from row `first` on: at least one row and at most `count`, until about `room` bytes
// are used. After a failure `out` is only fit to be emptied.
#pragma once

#include "format/lance_file/read/fields/binding.h"

// Versions 2.1 and 2.2, where the levels of each leaf give the shape.
MUST_USE bool assemble_from_levels(Decoding *decoding, const BoundField *bound, uint64_t first,
                                   size_t count, size_t room, Column *out, size_t *done,
                                   Error *error);

// Version 2.0, where each list has a column of offsets.
MUST_USE bool assemble_from_arrays(Decoding *decoding, const BoundField *bound, uint64_t first,
                                   size_t count, size_t room, Column *out, size_t *done,
                                   Error *error);
