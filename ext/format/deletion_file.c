#include "format/deletion_file.h"

#include "format/arrow/arrow.h"
#include "format/roaring.h"

#include <stdlib.h>

static bool read_roaring(Bytes bytes, DeletedRows *deleted, Error *error) {
    Roaring set;
    if (!roaring_open(bytes, &set, error))
        return false;
    *deleted = (DeletedRows){set.cardinality, set.maximum};
    return true;
}

static bool append_offsets(ArrowReader *reader, const Schema *schema, Buffer *offsets,
                           Error *error) {
    Batch batch = {0};
    bool ok = batch_init(&batch, schema, error) && arrow_decode_batch(reader, &batch, error);
    if (ok)
        buffer_append(offsets, batch.columns[0].values.data, batch.row_count * sizeof(uint32_t));
    batch_free(&batch);
    return ok && buffer_check(offsets, error);
}

static bool gather_offsets(ArrowReader *reader, Arena *arena, Buffer *offsets, Error *error) {
    Pb__Field column = PB__FIELD__INIT, *columns[] = {&column};
    column.name = "row_id";
    column.logical_type = "uint32";
    column.parent_id = -1;
    Schema schema;
    if (!schema_build(columns, 1, NULL, 0, arena, &schema, error))
        return false;
    for (;;) {
        bool found;
        size_t row_count;
        if (!arrow_next_batch(reader, &found, &row_count, error))
            return false;
        if (!found)
            return true;
        if (row_count > LIMIT_ARROW_DELETED_ROWS - BUFFER_COUNT(offsets, uint32_t))
            return fail(error, "over the limit of %zu rows in an Arrow deletion file",
                        LIMIT_ARROW_DELETED_ROWS);
        if (!append_offsets(reader, &schema, offsets, error))
            return false;
    }
}

static int compare_offsets(const void *a, const void *b) {
    uint32_t left = load_u32(a), right = load_u32(b);
    return (left > right) - (left < right);
}

static DeletedRows count_distinct(uint32_t *offsets, size_t count) {
    if (!count)
        return (DeletedRows){0};
    qsort(offsets, count, sizeof *offsets, compare_offsets);
    DeletedRows deleted = {1, offsets[count - 1]};
    for (size_t i = 1; i < count; i++)
        deleted.count += offsets[i] != offsets[i - 1];
    return deleted;
}

static bool read_arrow(Bytes bytes, DeletedRows *deleted, Error *error) {
    ArrowReader *reader;
    if (!arrow_open_file(bytes, &reader, error))
        return false;
    Arena arena = {0};
    Buffer offsets = {0};
    bool ok = gather_offsets(reader, &arena, &offsets, error);
    if (ok)
        *deleted =
            count_distinct(BUFFER_ITEMS(&offsets, uint32_t), BUFFER_COUNT(&offsets, uint32_t));
    buffer_free(&offsets);
    arena_free(&arena);
    arrow_close(reader);
    return ok;
}

bool deletion_file_read(DeletionFileType type, Bytes bytes, DeletedRows *deleted, Error *error) {
    return type == DELETION_FILE_ROARING ? read_roaring(bytes, deleted, error)
                                         : read_arrow(bytes, deleted, error);
}
