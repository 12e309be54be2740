// Reads the key columns of a source of rows, and hands over each encoded key.
#include "table/rows/key_scan.h"

#include "columnar/key.h"
#include "table/rows/fragment_rows.h"

#include <stdlib.h>

bool *key_columns_wanted(const Schema *schema) {
    bool *wanted = calloc(schema->field_count + 1, sizeof *wanted);
    for (size_t member = 0; wanted && member < schema->key_count; member++)
        wanted[key_position(schema, member)] = true;
    return wanted;
}

bool batch_scan_keys(const SourceBatch *rows, KeyVisitor visitor, Error *error) {
    Buffer scratch = {0};
    bool ok = true;
    for (KeyedRow row = {.batch = rows->batch}; ok && row.row < row.batch->row_count; row.row++) {
        if ((rows->hidden && bitmap_get(rows->hidden, row.row)) || key_is_null(row.batch, row.row))
            continue;
        row.number = source_row_number(rows, row.row);
        ok = key_of_row(row.batch, row.row, &scratch, &row.key, error) &&
             visitor.visit(visitor.context, &row, error);
    }
    buffer_free(&scratch);
    return ok;
}

static bool source_scan_keys(RowSource *source, KeyVisitor visitor, Interrupt interrupt,
                             Error *error) {
    for (SourceBatch rows;;) {
        if (!interrupt_check(interrupt, error) || !row_source_next(source, &rows, error))
            return false;
        if (!rows.batch)
            return true;
        if (!batch_scan_keys(&rows, visitor, error))
            return false;
    }
}

bool fragment_scan_keys(const Manifest *manifest, const Pb__Fragment *fragment,
                        const Schema *schema, KeyVisitor visitor, uint64_t *physical_rows,
                        Error *error) {
    bool *wanted = key_columns_wanted(schema);
    RowSource *source = NULL;
    bool ok = (wanted || fail_no_memory(error)) &&
              fragment_rows_open(manifest, fragment, schema, wanted, &source, error) &&
              source_scan_keys(source, visitor, manifest->file.store->interrupt, error);
    if (ok && physical_rows)
        *physical_rows = fragment_rows_count(source);
    row_source_close(source);
    free(wanted);
    return ok;
}
