// Where each request is a round trip, a pass over many small fragments is all waiting. This notices
// that fragments are opened in their order, and reads the files of the next ones in one batch.
#pragma once

#include "store/read_ahead.h"
#include "table/fragments.h"

// A zeroed one is ready. It stays in place, and serves one manifest.
typedef struct {
    ReadAhead files;
    FragmentPosition next; // after the fragments that have been read ahead
    uint64_t last_id;      // of those
    size_t width;          // how many it asked for; 0 before the first
} FragmentsAhead;

// Call before a fragment is opened for these columns, which are as in fragment_rows_open. It may
// read the manifest.
MUST_USE bool fragments_ahead_reach(FragmentsAhead *ahead, Manifest *manifest, uint64_t id,
                                    const Schema *schema, const bool *wanted, Error *error);

// Plans such reads for a small table that lies inside another, as an SSTable does.
MUST_USE bool fragments_ahead_add_first(ReadAhead *files, Manifest *manifest, const Schema *schema,
                                        Error *error);

static inline void fragments_ahead_free(FragmentsAhead *ahead) {
    read_ahead_free(&ahead->files);
}
