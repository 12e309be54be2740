// A *rank* is a number that sorts as SQL sorts the value of a slot. Equal values have equal ranks.
#pragma once

#include "columnar/value/value.h"

// Of a decimal with more digits than its type has, which SQL sees as TEXT.
#define RANK_OF_MISFIT INT64_MAX

enum {
    RANK_BLOCK = 64
};

typedef struct {
    int64_t low, high; // both are inside; it is empty if they cross
} RankRange;

// True for bools, numbers and times, but not for a decimal that SQL sees as TEXT.
bool field_has_ranks(const Field *field);
// Every rank that stands for a value of such a field.
RankRange field_ranks(const Field *field);

// The ranks of RANK_BLOCK slots from `first` on, in the column itself or in `room`. Those of NULLs
// and past its end mean nothing.
const int64_t *column_rank_block(const Column *column, size_t first, int64_t room[RANK_BLOCK]);
int64_t column_rank(const Column *column, size_t slot);
// From what column_integer gives. Not for a decimal.
int64_t rank_of_integer(const Field *field, uint64_t bits);

// The ranks whose values SQL takes for equal to `value`. Where there are none, the range still lies
// between the lower and the higher ones. `value` is TEXT for a field with a collation, and
// otherwise a number. An integer serves for a uint64 too.
typedef struct {
    __int128 first, end;
} RankSpan;

MUST_USE bool ranks_equal_to(const Field *field, const Value *value, RankSpan *span, Error *error);
