// Chooses the vectors to index, and writes the two files of the index.
#include "memwal/sstable/index/vector.h"

#include "table/index/file_schema.h"
#include "util/message.h"
#include "vector_index.pb-c.h"

enum {
    TENSOR_FLOAT32 = 2,
    LANES = 8
};

#define EXPONENT_BITS UINT32_C(0x7f800000)
#define EXPONENT_STEP UINT32_C(0x00800000)
#define SIGN_BIT UINT32_C(0x80000000)

// A source batch as the storage file has it. The vectors are the source's own, and not ours to
// free.
typedef struct {
    Batch batch;
    Column columns[2];
} NumberedBatch;

typedef struct {
    const VectorSource *source;
    const Field *field;
    Arena arena;
    Schema schema;
    NumberedBatch *batches;
    VECTOR(BatchRange) chosen;
    uint32_t chosen_count;
} IndexWriter;

// An exponent of all ones, which NaN and the infinities have, carries into the sign bit.
static inline void note_item(const uint8_t *item, uint32_t *carries, uint32_t *bits) {
    uint32_t value = load_u32(item);
    *carries |= (value & EXPONENT_BITS) + EXPONENT_STEP;
    *bits |= value;
}

// The inner loop has a fixed length so that the compiler uses vector instructions for it.
static bool has_distance(const uint8_t *items, size_t dimension, bool needs_direction) {
    uint32_t carries[LANES] = {0}, bits[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= dimension; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            note_item(items + (i + lane) * sizeof(float), &carries[lane], &bits[lane]);
    for (; i < dimension; i++)
        note_item(items + i * sizeof(float), carries, bits);
    for (size_t lane = 1; lane < LANES; lane++) {
        carries[0] |= carries[lane];
        bits[0] |= bits[lane];
    }
    return !(carries[0] & SIGN_BIT) && (!needs_direction || bits[0] & ~SIGN_BIT);
}

static bool is_searchable(const Column *vectors, size_t row, bool needs_direction) {
    const Column *items = vectors->children;
    size_t dimension = vectors->field->type.dimension, first = row * dimension;
    if (column_is_null(vectors, row))
        return false;
    for (size_t i = 0; items->null_count && i < dimension; i++)
        if (column_is_null(items, first + i))
            return false;
    return has_distance(items->values.data + first * sizeof(float), dimension, needs_direction);
}

static bool choose_row(IndexWriter *writer, const Batch *batch, size_t row) {
    writer->chosen_count++;
    BatchRange *last =
        writer->chosen.count ? &writer->chosen.items[writer->chosen.count - 1] : NULL;
    if (!last || last->batch != batch || last->start + last->count != row)
        return VECTOR_APPEND(&writer->chosen, ((BatchRange){batch, row, 1}));
    last->count++;
    return true;
}

// A row's id is its offset in the SSTable, even where the base table has stable row ids.
static bool choose_rows(IndexWriter *writer, Error *error) {
    const VectorSource *source = writer->source;
    bool needs_direction = strcmp(source->metric, "cosine") == 0;
    writer->batches = ARENA_ARRAY(&writer->arena, NumberedBatch, source->batch_count);
    if (!writer->batches)
        return fail_no_memory(error);
    uint64_t id = 0;
    for (size_t i = 0; i < source->batch_count; i++) {
        NumberedBatch *numbered = &writer->batches[i];
        Column *ids = &numbered->columns[0], *vectors = &numbered->columns[1];
        numbered->batch = (Batch){&writer->schema, numbered->columns, source->batches[i].row_count};
        *vectors = source->batches[i].columns[source->column];
        if (!column_init(ids, writer->schema.fields, error))
            return false;
        for (size_t row = 0; row < numbered->batch.row_count; row++, id++) {
            if (!column_append_fixed(ids, &id, 1, error))
                return false;
            if (!bitmap_get(source->hidden, id) && is_searchable(vectors, row, needs_direction) &&
                !choose_row(writer, &numbered->batch, row))
                return fail_no_memory(error);
        }
    }
    return true;
}

static bool write_with_partition(DataFileContent content, uint32_t row_count, Pb__Tensor *centroid,
                                 Rope *out, Error *error) {
    uint64_t first_row = 0;
    Pb__Partitions partitions = PB__PARTITIONS__INIT;
    partitions.n_first_rows = partitions.n_row_counts = 1;
    partitions.first_rows = &first_row;
    partitions.row_counts = &row_count;
    partitions.centroids = centroid;
    Buffer encoded = {0};
    message_encode(&partitions.base, &encoded);
    content.extra_buffer = buffer_bytes(&encoded);
    bool ok = buffer_check(&encoded, error) && data_file_write_content(&content, out, error);
    buffer_free(&encoded);
    return ok;
}

static bool build_storage_schema(IndexWriter *writer, Error *error) {
    // A JSON array of one string, which is itself JSON.
    const char *shape =
        arena_printf(&writer->arena, "[\"{\\\"dim\\\":%u}\"]", writer->field->type.dimension);
    if (!shape)
        return fail_no_memory(error);
    const IndexField fields[] = {{"_rowid", "uint64", true},
                                 {"flat", writer->field->logical_type, true}};
    const IndexSetting metadata[] = {
        {"distance_type", writer->source->metric}, {"storage_metadata", shape}, {"lance:ivf", "1"}};
    return index_schema_build(fields, COUNT_OF(fields), metadata, COUNT_OF(metadata),
                              &writer->arena, &writer->schema, error);
}

static bool write_storage(IndexWriter *writer, Rope *out, Error *error) {
    DataFileContent content = {&writer->schema, writer->chosen.items, writer->chosen.count,
                               writer->source->version};
    return write_with_partition(content, writer->chosen_count, NULL, out, error);
}

// This file has no rows. With one partition, any centroid will do.
static bool write_index(IndexWriter *writer, Rope *out, Error *error) {
    uint32_t shape[] = {1, writer->field->type.dimension};
    Pb__Tensor centroid = PB__TENSOR__INIT;
    centroid.has_item_type = centroid.has_items = true;
    centroid.item_type = TENSOR_FLOAT32;
    centroid.shape = shape;
    centroid.n_shape = COUNT_OF(shape);
    centroid.items.len = shape[1] * sizeof(float);
    centroid.items.data = ARENA_ARRAY(&writer->arena, uint8_t, centroid.items.len);
    const char *kind = arena_printf(
        &writer->arena, "{\"type\":\"IVF_FLAT\",\"distance_type\":\"%s\"}", writer->source->metric);
    if (!centroid.items.data || !kind)
        return fail_no_memory(error);
    const IndexField field = {"__flat_marker", "uint64"};
    const IndexSetting metadata[] = {
        {VECTOR_INDEX_SETTING, kind}, {"lance:flat", "[\"\"]"}, {"lance:ivf", "1"}};
    Schema schema;
    DataFileContent content = {.schema = &schema, .version = writer->source->version};
    return index_schema_build(&field, 1, metadata, COUNT_OF(metadata), &writer->arena, &schema,
                              error) &&
           write_with_partition(content, 0, &centroid, out, error);
}

bool vector_index_write(const VectorSource *source, Rope *index, Rope *storage, Error *error) {
    if (!source->batch_count)
        return true;
    IndexWriter writer = {source, source->batches->columns[source->column].field};
    bool ok = build_storage_schema(&writer, error) && choose_rows(&writer, error) &&
              (!writer.chosen_count ||
               (write_storage(&writer, storage, error) && write_index(&writer, index, error)));
    for (size_t i = 0; writer.batches && i < source->batch_count; i++)
        column_free(&writer.batches[i].columns[0]);
    VECTOR_FREE(&writer.chosen);
    arena_free(&writer.arena);
    return ok;
}
