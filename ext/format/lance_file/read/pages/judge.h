// Tests the values of a flat column as they are read, so that only a bit for each is kept. The
// items of a dictionary are tested once for their page.
#pragma once

#include "columnar/condition/condition.h"
#include "format/lance_file/read/values/values.h"

// Set `own`, and initialize `values` with the column's field.
typedef struct {
    ColumnConditions own;
    Column values;
    Buffer passed;
    Buffer verdicts; // a byte for each item of the open page's dictionary, or empty
} Judge;

void judge_free(Judge *judge);

static inline void judge_leave_page(Judge *judge) {
    buffer_truncate(&judge->verdicts, 0);
}

// As values_append, but `out` is a BOOL that tells whether each value passes.
MUST_USE bool judge_append(Judge *judge, Decoding *decoding, Values *values, size_t first,
                           size_t count, const uint16_t *definition, size_t room, Column *out,
                           size_t *done, Error *error);
