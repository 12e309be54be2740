// Orders of text for the columns whose SQL values are TEXT that stands for a number or a time. Each
// is a total order on any text, in which all spellings of one value are equal.
#pragma once

#include "columnar/type.h"

typedef struct Collation Collation;

struct Collation {
    const char *name; // a promise to users, who may write it in stored SQL
    const char *declared_type;
    int (*compare)(const Collation *collation, Bytes left, Bytes right);
    uint64_t (*hash)(const Collation *collation, Bytes text); // the same for texts that are equal
    int64_t unit_nanos;                                       // of a time that is given as a count
};

// It ends with one that has no name.
extern const Collation collations[];

// NULL where SQL's own order is right.
const Collation *collation_of_type(const Type *type);
