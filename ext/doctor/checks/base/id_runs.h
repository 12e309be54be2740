// Finds stable row ids that two live rows must share, from a manifest alone. An update leaves a
// row's id in its deleted copy too, and of a deletion file the manifest gives only the count.
#pragma once

#include "util/error.h"
#include "util/vector.h"

#include <stdint.h>

typedef struct {
    uint64_t first, last;
    size_t owner; // an index into `owners`
} IdRun;

typedef struct {
    uint64_t fragment_id;
    uint64_t deleted; // how many of the ids that were added for it are not live
    uint64_t taken;   // how many of them are certainly live elsewhere
    bool shares_ids;
} IdOwner;

// A zeroed one is empty. Leaving ids out hides a repeat at worst, and never invents one.
typedef struct {
    VECTOR(IdRun) runs;
    VECTOR(IdOwner) owners;
    bool out_of_memory;
} IdRuns;

void id_runs_start_fragment(IdRuns *ids, uint64_t fragment_id, uint64_t deleted);
void id_runs_add(IdRuns *ids, uint64_t first, uint64_t last);
// Fails with a message that describes a repeat, or for lack of memory. Call it once.
MUST_USE bool id_runs_check_unique(IdRuns *ids, Error *error);
void id_runs_free(IdRuns *ids);
