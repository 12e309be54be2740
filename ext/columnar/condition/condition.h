// Conditions on single columns, and their one evaluator. A row that fails one cannot satisfy the
// SQL term that it was made of. For integers the converse holds too.
#pragma once

#include "columnar/condition/pattern.h"
#include "columnar/condition/rank.h"
#include "util/vector.h"

// In the order of what they cost.
typedef enum {
    TEST_NOTHING,    // every value has it
    TEST_RANKS,      // its rank is in `ranks`
    TEST_RANK_LIST,  // and among the items, which are int64_t
    TEST_BYTES,      // it lies between `low` and `high`
    TEST_BYTES_LIST, // it is among the items, which are Bytes; text need only be alike
    TEST_PATTERN,
} Test;

typedef struct {
    Bytes bytes;
    bool is_set, is_outside; // a value that equals it is
} BytesBound;

typedef struct {
    size_t column;
    Test test;
    bool is_negated; // a value passes if it fails the test
    bool null_passes;
    RankRange ranks;
    BytesBound low, high;
    const void *items; // they ascend
    size_t item_count;
    const uint8_t *filter; // TEST_RANK_LIST: the bit of each item is set
    unsigned filter_shift;
    Pattern pattern;
} Condition;

static inline size_t condition_filter_bit(const Condition *condition, int64_t rank) {
    return (uint64_t)rank * 0x9e3779b97f4a7c15U >> condition->filter_shift;
}

// All must hold. A zeroed one has none. Several threads may evaluate it at once.
typedef struct {
    VECTOR(Condition) all;
    Arena memory;
} Conditions;

// ---- Making them

typedef enum {
    RELATION_EQUAL,
    RELATION_UNEQUAL,
    RELATION_IS,
    RELATION_IS_NOT,
    RELATION_LESS,
    RELATION_AT_MOST,
    RELATION_GREATER,
    RELATION_AT_LEAST,
} Relation;

// True for a STRING, or a binary that SQL sees as a BLOB. They compare bytewise.
bool field_has_bytes(const Field *field);

// Each of these adds one on a top-level field of the schema, and copies what it needs. A value is
// NULL, or has the kind that ranks_equal_to takes, or that of a field with bytes.
MUST_USE bool conditions_add_comparison(Conditions *conditions, size_t column, const Field *field,
                                        Relation relation, const Value *value, Error *error);
MUST_USE bool conditions_add_list(Conditions *conditions, size_t column, const Field *field,
                                  const Value *values, size_t count, Error *error);
MUST_USE bool conditions_add_pattern(Conditions *conditions, size_t column, Bytes pattern,
                                     bool is_glob, Error *error);
// Adds those of `others`, unless that is NULL, and then one more. What they point at is borrowed.
MUST_USE bool conditions_extend(Conditions *conditions, const Conditions *others, Condition last,
                                Error *error);
void conditions_clear(Conditions *conditions);
void conditions_free(Conditions *conditions);

// A comparison with a value that is not NULL, which is given by its ranks or by borrowed bytes.
Condition condition_of_bound(size_t column, const Field *field, Relation relation, RankSpan equal,
                             Bytes bytes);

static inline Condition condition_of_any(size_t column) {
    return (Condition){column, TEST_NOTHING, .null_passes = true};
}

// ---- Evaluating them

// Those of one column.
typedef struct {
    const Conditions *conditions;
    size_t column;
} ColumnConditions;

// Replaces `passed` with a bit for each slot, set where it passes, in whole words of 64.
MUST_USE bool column_conditions_judge(ColumnConditions own, const Column *column, Buffer *passed,
                                      Error *error);
// Sets the bit of each row that fails.
MUST_USE bool conditions_hide(const Conditions *conditions, const Batch *batch, Buffer *scratch,
                              uint8_t *hidden, Error *error);

// The same for one row, where all are on integers.
bool conditions_pass_integers(const Conditions *conditions, const Batch *batch, size_t row);

// Whether it leaves only values in some spans of the column's order, as a B-tree can find them.
bool condition_is_narrow(const Condition *condition, const Field *field);
// For such a one: whether any value from one bound to the other may pass.
bool condition_meets_ranks(const Condition *condition, RankRange ranks);
bool condition_meets_bytes(const Condition *condition, Bytes lowest, Bytes highest);
