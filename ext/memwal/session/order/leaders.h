// The rows that an order starts with. One pass over its first column finds the place up to which
// there are enough of them, so that a second need read no others.
#pragma once

#include "columnar/condition/order.h"
#include "memwal/session/reading.h"

typedef struct {
    OrderPlace place; // it owns its bytes
    bool descends;
    PartKind kind;
    SstableRow row; // in the base table, the number is its address
} Candidate;

// Set the first three members, and leave the rest zero. It must stay in place.
typedef struct {
    OrderTerm term;
    size_t wanted;    // at least 1
    bool breaks_ties; // other terms follow, so the last place must be had whole

    VECTOR(Candidate) best; // once they are pruned they are in order, and the last is the bound
    size_t pruned;          // how many there were then, or 0
    bool lacks_ties;        // some rows at the bound are not among them
    Conditions conditions;  // the request's, and last that of the bound
    RowRanges chosen;
    SstableRowList chosen_of_sstables;
    size_t before_left, ties_left;
} Leaders;

void leaders_free(Leaders *leaders);

// Makes the first pass, and narrows the request to the second. That lasts as long as `leaders`.
MUST_USE bool leaders_find(Leaders *leaders, Reading *reading, MergeShape shape,
                           MergeRequest *request, Error *error);
// False if the request has no more rows than were wanted.
static inline bool leaders_leave_rows(const Leaders *leaders) {
    return leaders->pruned > 0;
}

// Ask for each row of the second pass, until they are complete.
bool leaders_admit(Leaders *leaders, const Batch *batch, size_t row);
static inline bool leaders_are_complete(const Leaders *leaders) {
    return !leaders->before_left && !leaders->ties_left;
}
