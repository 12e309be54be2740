// Reads deletion files. The offsets of an Arrow file become a bitmap too.
#include "format/deletion_file.h"

#include "format/arrow/arrow.h"
#include "util/vector.h"

typedef VECTOR(uint32_t) Offsets;

static bool append_offsets(ArrowReader *reader, const Schema *schema, Offsets *offsets,
                           Error *error) {
    Batch batch = {0};
    bool ok = batch_init(&batch, schema, error) && arrow_decode_batch(reader, &batch, error) &&
              (VECTOR_RESERVE(offsets, batch.row_count) || fail_no_memory(error));
    for (size_t i = 0; ok && i < batch.row_count; i++)
        offsets->items[offsets->count++] = (uint32_t)column_integer(batch.columns, i);
    batch_free(&batch);
    return ok;
}

static bool gather_offsets(ArrowReader *reader, Arena *arena, Offsets *offsets, Error *error) {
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
        if (row_count > LIMIT_ARROW_DELETED_ROWS - offsets->count)
            return fail_over_limit(error, "over the limit of %zu rows in an Arrow deletion file",
                                   LIMIT_ARROW_DELETED_ROWS);
        if (!append_offsets(reader, &schema, offsets, error))
            return false;
    }
}

static int compare_offsets(const void *a, const void *b) {
    uint32_t left = load_u32(a), right = load_u32(b);
    return (left > right) - (left < right);
}

static void sort_distinct(Offsets *offsets) {
    VECTOR_SORT(offsets, compare_offsets);
    size_t kept = 0;
    for (size_t i = 0; i < offsets->count; i++)
        if (!kept || offsets->items[i] != offsets->items[kept - 1])
            offsets->items[kept++] = offsets->items[i];
    offsets->count = kept;
}

static bool arrow_to_roaring(Bytes bytes, Buffer *out, Error *error) {
    ArrowReader *reader;
    if (!arrow_open_file(bytes, &reader, error))
        return false;
    Arena arena = {0};
    Offsets offsets = {0};
    bool ok = gather_offsets(reader, &arena, &offsets, error);
    if (ok) {
        sort_distinct(&offsets);
        roaring_write(offsets.items, offsets.count, out);
    }
    VECTOR_FREE(&offsets);
    arena_free(&arena);
    arrow_close(reader);
    return ok && buffer_check(out, error);
}

// The set is a view of `bytes` or of `converted`.
static bool open_set(DeletionFileType type, Bytes bytes, Buffer *converted, Roaring *set,
                     Error *error) {
    if (type == DELETION_FILE_ROARING)
        return roaring_open(bytes, set, error);
    return arrow_to_roaring(bytes, converted, error) &&
           roaring_open(buffer_bytes(converted), set, error);
}

bool deletion_file_read(DeletionFileType type, Bytes bytes, DeletedRows *deleted, Error *error) {
    Buffer converted = {0};
    Roaring set;
    bool ok = open_set(type, bytes, &converted, &set, error);
    if (ok)
        *deleted = (DeletedRows){set.cardinality, set.maximum};
    buffer_free(&converted);
    return ok;
}

bool deletion_set_adopt(DeletionFileType type, Buffer *content, DeletionSet *deleted,
                        Error *error) {
    deletion_set_free(deleted);
    bool ok = open_set(type, buffer_bytes(content), &deleted->bytes, &deleted->offsets, error);
    if (type == DELETION_FILE_ROARING) {
        deleted->bytes = *content;
        *content = (Buffer){0};
    }
    buffer_free(content);
    return ok;
}

void deletion_set_free(DeletionSet *deleted) {
    buffer_free(&deleted->bytes);
    *deleted = (DeletionSet){0};
}
