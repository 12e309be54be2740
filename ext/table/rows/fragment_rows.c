// Gives the rows of a fragment's data files their addresses, and hides the deleted ones.
#include "table/rows/fragment_rows.h"

#include "format/lance_file/read/sifted.h"
#include "table/rows/deletions.h"
#include "table/rows/fragment_files.h"

#include <inttypes.h>

typedef struct {
    RowSource source;
    FragmentFiles files;
    RowSource *stored;
    Interrupt interrupt;
    uint64_t id;
    uint64_t row_count;
    DeletionSet deleted;
    Buffer hidden;
    VECTOR(uint64_t) addresses;
} FragmentRows;

static bool hide_deleted(FragmentRows *rows, SourceBatch *batch, Error *error) {
    const Roaring *deleted = &rows->deleted.offsets;
    size_t count = batch->batch->row_count;
    uint32_t offset;
    if (!roaring_next(deleted, batch->first_row, &offset) ||
        offset > source_row_number(batch, count - 1))
        return true;
    buffer_truncate(&rows->hidden, 0);
    uint8_t *hidden = buffer_extend_zeroed(&rows->hidden, bitmap_size(count));
    if (!hidden)
        return fail_no_memory(error);
    if (batch->hidden)
        memcpy(hidden, batch->hidden, bitmap_size(count));
    batch->hidden = hidden;
    if (batch->row_numbers) {
        for (size_t i = 0; i < count; i++)
            if (roaring_contains(deleted, (uint32_t)batch->row_numbers[i]))
                bitmap_set(hidden, i);
        return true;
    }
    do
        bitmap_set(hidden, offset - batch->first_row);
    while (roaring_next(deleted, (uint64_t)offset + 1, &offset) &&
           offset - batch->first_row < count);
    return true;
}

static bool next(RowSource *source, SourceBatch *batch, Error *error) {
    FragmentRows *rows = (FragmentRows *)source;
    if ((!rows->files.files.count && !interrupt_check(rows->interrupt, error)) ||
        !row_source_next(rows->stored, batch, error))
        return false;
    if (!batch->batch)
        return true;
    if (!hide_deleted(rows, batch, error))
        return false;
    batch->first_row = row_address(rows->id, batch->first_row);
    if (!batch->row_numbers)
        return true;
    rows->addresses.count = 0;
    for (size_t i = 0; i < batch->batch->row_count; i++)
        if (!VECTOR_APPEND(&rows->addresses, row_address(rows->id, batch->row_numbers[i])))
            return fail_no_memory(error);
    batch->row_numbers = rows->addresses.items;
    return true;
}

static bool choose(RowSource *source, const RowRange *ranges, size_t count, Error *error) {
    FragmentRows *rows = (FragmentRows *)source;
    return row_source_choose(rows->stored, ranges, count, error) ||
           fail_within(error, "fragment %" PRIu64, rows->id) ||
           fail_in_manifest(error, &rows->files.manifest);
}

static void close_rows(RowSource *source) {
    FragmentRows *rows = (FragmentRows *)source;
    row_source_close(rows->stored);
    fragment_files_close(&rows->files);
    deletion_set_free(&rows->deleted);
    buffer_free(&rows->hidden);
    VECTOR_FREE(&rows->addresses);
    free(rows);
}

static bool check_fragment(const Pb__Fragment *fragment, uint64_t row_count, Error *error) {
    if (fragment->n_overlays)
        return fail_unsupported(error,
                                "fragment %" PRIu64
                                " has overlay files, which are unstable and not "
                                "supported; compact the table with Lance",
                                fragment->id);
    return (fragment->id <= UINT32_MAX && row_count <= (uint64_t)UINT32_MAX + 1) ||
           fail(error, "damaged: the id or the rows of fragment %" PRIu64 " do not fit an address",
                fragment->id);
}

static bool set_up(FragmentRows *rows, const Manifest *manifest, const Pb__Fragment *fragment,
                   const Schema *schema, const bool *wanted, const Conditions *conditions,
                   Error *error) {
    // Very old manifests record no rows, or wrong ones. Then a data file tells, or is refused.
    bool counted = fragment->physical_rows && manifest_counts_rows(manifest) &&
                   (!fragment->n_files || data_file_is_decodable(fragment->files[0]));
    if (!fragment_files_open(manifest, fragment, schema, wanted, !counted, &rows->files, error))
        return false;
    const FileFields *files = rows->files.files.items;
    size_t count = rows->files.files.count;
    rows->row_count =
        counted || !count ? fragment->physical_rows : lance_file_row_count(files->file);
    if (!check_fragment(fragment, rows->row_count, error))
        return fail_in_manifest(error, manifest);
    const Roaring *deleted = &rows->deleted.offsets;
    if (conditions ? !sifted_rows_open(files, count, rows->row_count, schema, wanted, conditions,
                                       deleted, &rows->stored, error)
                   : !file_rows_open_joined(files, count, rows->row_count, schema, wanted,
                                            &rows->stored, error))
        return false;
    if (!conditions)
        file_rows_set_deleted(rows->stored, deleted);
    return fragment_deletions(manifest, fragment, &rows->deleted, error);
}

bool fragment_rows_open(const Manifest *manifest, const Pb__Fragment *fragment,
                        const Schema *schema, const bool *wanted, RowSource **source,
                        Error *error) {
    return fragment_rows_open_sifted(manifest, fragment, schema, wanted, NULL, source, error);
}

bool fragment_rows_open_sifted(const Manifest *manifest, const Pb__Fragment *fragment,
                               const Schema *schema, const bool *wanted,
                               const Conditions *conditions, RowSource **source, Error *error) {
    FragmentRows *rows = calloc(1, sizeof *rows);
    *source = NULL;
    if (!rows)
        return fail_no_memory(error);
    rows->source = (RowSource){next, close_rows, choose};
    rows->interrupt = manifest->file.store->interrupt;
    rows->id = fragment->id;
    if (!set_up(rows, manifest, fragment, schema, wanted, conditions, error)) {
        close_rows(&rows->source);
        return false;
    }
    *source = &rows->source;
    return true;
}

uint64_t fragment_rows_count(const RowSource *source) {
    return ((const FragmentRows *)source)->row_count;
}
