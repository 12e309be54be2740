// The indexes of the base table for which each SSTable needs files of its own. Without them Lance
// searches the SSTable wrongly, and gives no error. B-trees need none.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "table/snapshot.h"
#include "util/vector.h"

typedef enum {
    MAINTAINED_VECTOR,
    MAINTAINED_TEXT,
} MaintainedKind;

typedef struct {
    MaintainedKind kind;
    const Pb__Index *base; // its first segment
    size_t column;         // VECTOR: the position among the top-level fields
    const char *metric;    // VECTOR: "l2", "cosine" or "dot"
    const char *tokenizer; // TEXT: the settings, as JSON
} MaintainedIndex;

typedef VECTOR(MaintainedIndex) MaintainedIndexes;

// Reads what it must of the base indexes' files. The list borrows from the snapshot and the arena,
// and the caller frees it whatever the outcome. `schema` is that of the SSTable.
MUST_USE bool maintained_indexes_list(Snapshot *snapshot, const Schema *schema, Arena *arena,
                                      MaintainedIndexes *indexes, Error *error);

// A full-text index that covers no rows. Lance takes its tokenizer, and scans the rows with that.
#define TEXT_INDEX_FILE "metadata.lance"
#define TEXT_INDEX_SETTING "params" // the key of the tokenizer in that file's schema metadata

MUST_USE bool text_index_write(const char *tokenizer, DataFileVersion version, Rope *out,
                               Error *error);
