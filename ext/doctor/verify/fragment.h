// Decodes every value of one fragment, of the base table or of an SSTable.
#pragma once

#include "columnar/column.h"
#include "doctor/verify/context.h"
#include "table/fragments.h"

// Set the first four members.
typedef struct {
    const Manifest *manifest;
    const Schema *schema;
    void (*observe)(void *observer, const Batch *batch); // optional; deleted rows are included
    void *observer;

    bool is_incomplete; // the observer has not had each value exactly once
    bool lacks_a_file;  // which may mean that the version is no longer needed
} FragmentReading;

MUST_USE bool verify_fragment(VerifyContext *context, FragmentReading *reading,
                              const Pb__Fragment *fragment, Error *error);
