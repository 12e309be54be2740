// Reads the key columns of a source of rows, and hands over each encoded key.
#include "table/rows/key_scan.h"

#include "columnar/key.h"
#include "columnar/key_block.h"
#include "table/rows/table_rows.h"

#include <stdlib.h>

bool *key_columns_wanted(const Schema *schema) {
    bool *wanted = calloc(schema->field_count + 1, sizeof *wanted);
    for (size_t member = 0; wanted && member < schema->key_count; member++)
        wanted[key_position(schema, member)] = true;
    return wanted;
}

static bool scan_block(const SourceBatch *rows, const KeyBlock *block, KeyVisitor visitor,
                       Error *error) {
    size_t members[KEY_SET_AT_ONCE] = {0};
    if (visitor.among)
        key_set_find_each(visitor.among, block->keys, block->count, members);
    for (size_t i = 0, row = block->first; i < block->count; i++, row++) {
        if (members[i] == KEY_ABSENT || (rows->hidden && bitmap_get(rows->hidden, row)) ||
            (block->has_null && key_is_null(rows->batch, row)))
            continue;
        KeyedRow keyed = {block->keys[i], rows->batch, row, source_row_number(rows, row),
                          members[i]};
        if (!visitor.visit(visitor.context, &keyed, error))
            return false;
    }
    return true;
}

bool batch_scan_keys(const SourceBatch *rows, KeyVisitor visitor, Error *error) {
    KeyBlock block = {0};
    bool ok;
    do
        ok = key_block_next(&block, rows->batch, error) && scan_block(rows, &block, visitor, error);
    while (ok && block.count);
    key_block_free(&block);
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

bool table_scan_keys(Manifest *manifest, const Schema *schema, KeyVisitor visitor, Error *error) {
    bool *wanted = key_columns_wanted(schema);
    RowSource *source = NULL;
    bool ok = (wanted || fail_no_memory(error)) &&
              table_rows_open(manifest, schema, wanted, &source, error) &&
              source_scan_keys(source, visitor, manifest->file.store->interrupt, error);
    row_source_close(source);
    free(wanted);
    return ok;
}
