// Rows in, fragments out, in bounded memory. Rows are encoded a step at a time, and written soon
// after. A fragment has no id until next_version_add_fragment gives one.
#pragma once

#include "columnar/row_source.h"
#include "format/lance_file/write/data_file.h"
#include "table/snapshot.h"
#include "table/write/file_pieces.h"

#define DEFAULT_FRAGMENT_ROWS ((size_t)1 << 20) // Lance's own

// Zeroed, it is safe to free.
typedef struct {
    VECTOR(Pb__Fragment) fragments; // those that are written, in the order of their rows
    size_t file_rows, file_bytes;   // a fragment ends at either; the bytes are those of its file

    Store *store;
    NewFiles *files;
    DataFileVersion version;
    Batch filling; // the rows of a step
    DataFileSteps steps;
    Rope file;         // so far, but for what `pieces` have taken
    char *file_name;   // NULL before its first piece
    FilePieces pieces; // not yet sent
    HeadStart open_file;
    Arena memory; // of the fragments
} FragmentWriter;

// The format of a table's new data files.
MUST_USE bool manifest_data_version(const Manifest *manifest, DataFileVersion *version,
                                    Error *error);

// The `file_bytes` of a writer that may take about half of `max_bytes`.
size_t fragment_writer_file_bytes(uint64_t max_bytes);

// For rows of the table's schema. The table must outlive the writer.
MUST_USE bool fragment_writer_start(FragmentWriter *writer, const Snapshot *table, Store *store,
                                    NewFiles *files, uint64_t max_bytes, Error *error);
void fragment_writer_free(FragmentWriter *writer);

// Adds the rows of a source that are not hidden, to a writer that is new or flushed. It reads them
// while it encodes and writes earlier ones on other threads, so the source must not use the
// writer's store: see store/crew.h. A NULL in a column that allows none is ERROR_NULL_REFUSED.
MUST_USE bool fragment_writer_drain(FragmentWriter *writer, RowSource *source, Error *error);
// Writes the rows that are left, and makes all files durable. Any rows that follow start a new
// fragment.
MUST_USE bool fragment_writer_flush(FragmentWriter *writer, Error *error);

// Makes one durable fragment of these rows, without a copy. They must fit a file: see
// data_file_rows_that_fit.
MUST_USE bool fragment_writer_add_whole(FragmentWriter *writer, const BatchRange *ranges,
                                        size_t count, Error *error);

// For drain.c. The first leaves the rows empty, and its pieces in the writer.
MUST_USE bool fragment_writer_encode(FragmentWriter *writer, Batch *rows, Error *error);
MUST_USE bool fragment_writer_send(FragmentWriter *writer, FilePieces *pieces, Error *error);

// Adds a fragment whose data file is ready but for its path. `file` is in the writer's memory. It
// takes the content.
MUST_USE bool fragment_writer_add_file(FragmentWriter *writer, Pb__DataFile *file, uint64_t rows,
                                       Rope *content, Error *error);

// The first field at or under `field` that allows no NULL and has one in these slots, or NULL.
const Field *find_forbidden_null(const Field *field, const Column *column, size_t start,
                                 size_t end);
