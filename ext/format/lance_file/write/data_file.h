// Writes Lance data files.
#pragma once

#include "format/lance_file/write/held_page.h"
#include "table.pb-c.h"
#include "util/interrupt.h"
#include "util/rope.h"

// From and to the text that a manifest's data format has, such as "2.2".
MUST_USE bool data_file_version_parse(const char *text, DataFileVersion *version, Error *error);
const char *data_file_version_name(DataFileVersion version);

typedef struct {
    const Schema *schema; // the batches have its columns, and may have more after those
    const BatchRange *ranges;
    size_t range_count;
    DataFileVersion version;
    Bytes extra_buffer; // if not empty, global buffer 1, which the files of an index have
    Interrupt interrupt;
    bool prefers_speed; // to size, since the file will not be kept for long
    size_t held_bytes;  // the memory in which values that repeat may wait for later steps
} DataFileContent;

// How many of the first rows one file may have, so that no dictionary in it has more values than
// its index type holds. A file with more keeps them all, but Lance cannot scan it.
MUST_USE bool data_file_rows_that_fit(const DataFileContent *content, size_t *count, Error *error);

// One file with the rows of the ranges, in order. Its pages are encoded on several threads. `out`
// starts empty. It may borrow from the batches, but only values of a fixed width of 256 bytes or
// more, such as embeddings.
MUST_USE bool data_file_write_content(const DataFileContent *content, Rope *out, Error *error);
// The same for whole batches, and for a file of an SSTable, which prefers speed.
MUST_USE bool data_file_write(const Schema *schema, const Batch *batches, size_t batch_count,
                              DataFileVersion version, Rope *out, Error *error);

typedef struct {
    Buffer metadata;
    uint64_t length;
    HeldPage held;
} ColumnSoFar;

// Such a file in steps, so that its rows need not be in memory together. Zeroed, it has no rows.
typedef struct {
    VECTOR(ColumnSoFar) columns;
    uint64_t row_count;
    uint64_t taken_bytes; // that the caller has taken out of `out` after a step
} DataFileSteps;

// Appends the pages of more rows to `out`, which has the file so far, but for `taken_bytes`. There
// is at least one step, and then the end.
MUST_USE bool data_file_step(DataFileSteps *steps, const DataFileContent *content, Rope *out,
                             Error *error);
MUST_USE bool data_file_end(DataFileSteps *steps, const DataFileContent *content, Rope *out,
                            Error *error);
void data_file_steps_free(DataFileSteps *steps);
// Each step has dictionaries of its own, which together might outgrow an index of 8 or 16 bits.
bool data_file_needs_one_step(const Schema *schema);

// What a manifest says about such a file, except for its path. It is in the arena, or NULL.
MUST_USE Pb__DataFile *data_file_describe(const Schema *schema, DataFileVersion version,
                                          uint64_t size, Arena *arena, Error *error);
// A random name for it, in the arena, or NULL.
MUST_USE char *data_file_new_name(Arena *arena, Error *error);
