// A uint64 is an INTEGER or, above 2^63-1, TEXT. An affinity would turn one into the other wherever
// SQLite stores it, so its column has none, and SQLite then takes 5 and '5' for different. The
// terms on such a column are therefore tested here, as numbers.
#pragma once

#include "sqlite/rows/module/table.h"

typedef struct {
    size_t column;       // as declared
    int operation;       // SQLite's
    size_t first, count; // of its operands, which ascend; none for NULL
} UnsignedTerm;

// A zeroed one has none.
typedef struct {
    VECTOR(UnsignedTerm) all;
    VECTOR(Bytes) operands;
    Arena memory;
} UnsignedTerms;

// Adds them to a plan that is otherwise complete. Returns SQLite's code.
int unsigned_terms_plan(const LanceTable *table, sqlite3_index_info *query);
// From what xFilter is given.
MUST_USE bool unsigned_terms_read(UnsignedTerms *terms, const char *plan, sqlite3_value **arguments,
                                  Error *error);
void unsigned_terms_free(UnsignedTerms *terms);

// `positions` are those of the declared columns in the batch.
bool unsigned_terms_hold(const UnsignedTerms *terms, const Batch *batch, const size_t *positions,
                         size_t row);
