// The way from a column to one of its leaves, and what the levels of a page say about each step.
#pragma once

#include "format/lance_file/read/values/decoding.h"

enum {
    MOST_STEPS = LIMIT_SCHEMA_DEPTH,
    MOST_CODES = 2 * MOST_STEPS + 1,
    NO_STEP = UINT8_MAX
};

// Step 0 is the top-level field and the last is the leaf.
typedef struct {
    size_t count;
    uint8_t lists[MOST_STEPS + 1]; // at this step or inside it
    uint32_t repeats[MOST_STEPS];  // the entries that a null takes here, for fixed lists of structs
} LeafSteps;

// Definition levels mean something else in each page.
typedef struct {
    uint16_t max_repetition;
    uint16_t max_definition;
    uint16_t max_with_slot;   // entries above this have no value slot
    uint8_t step[MOST_CODES]; // what is null or empty under this level; NO_STEP for level 0
    bool is_empty[MOST_CODES];
} Layers;

MUST_USE bool layers_parse(const int32_t *stored, size_t count, const LeafSteps *steps,
                           Layers *layers, Error *error);
