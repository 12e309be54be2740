#include "memwal/sstable/sstable.h"

#include "format/roaring.h"
#include "memwal/sstable/bloom_filter.h"
#include "memwal/sstable/key_index.h"
#include "table.pb-c.h"
#include "util/message.h"
#include "util/random.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_FILES = 6,
    DELETION_FILE_ROARING = 1
};

typedef struct {
    const char *directory;
    const Schema *schema;
    const Batch *batches;
    size_t batch_count;
    DataFileVersion version;

    uint64_t random[3]; // the deletion file's id, then the data file's name
    char data_name[sizeof "0123456789abcdef0123456789abcdef.lance"];
    size_t superseded_count;
    Rope data;
    Rope deletions;
    Rope filter;
    Rope manifest;
    KeyIndex index;

    Arena keys;
    StoreRequest files[MOST_FILES];
    size_t file_count;
} SsTable;

// `folder` is empty or ends with a slash.
static bool add_file(SsTable *table, const char *folder, const char *name, const Rope *content,
                     Error *error) {
    const char *key = arena_printf(&table->keys, "%s/%s%s", table->directory, folder, name);
    if (!key)
        return fail_no_memory(error);
    table->files[table->file_count++] =
        (StoreRequest){.operation = STORE_WRITE, .key = key, .content = content};
    return rope_check(content, error);
}

static bool add_data_file(SsTable *table, Error *error) {
    snprintf(table->data_name, sizeof table->data_name, "%016" PRIx64 "%016" PRIx64 ".lance",
             table->random[1], table->random[2]);
    return data_file_write(table->schema, table->batches, table->batch_count, table->version,
                           &table->data, error) &&
           add_file(table, "data/", table->data_name, &table->data, error);
}

static void list_superseded_rows(const KeyOrder *order, Buffer *rows) {
    Buffer marks = {0};
    uint8_t *bitmap = buffer_extend_zeroed(&marks, bitmap_size(order->count));
    rows->failed |= !bitmap;
    for (size_t i = 0; bitmap && i < order->count; i++)
        if (order->entries[i].superseded)
            bitmap_set(bitmap, order->entries[i].row);
    for (size_t row = 0; bitmap && row < order->count; row++)
        if (bitmap_get(bitmap, row))
            buffer_append_u32(rows, (uint32_t)row);
    buffer_free(&marks);
}

static bool add_deletion_file(SsTable *table, const KeyOrder *order, Error *error) {
    table->superseded_count = order->superseded_count;
    if (!order->superseded_count)
        return true;
    Buffer rows = {0}, content = {0};
    list_superseded_rows(order, &rows);
    content.failed = rows.failed;
    roaring_write(BUFFER_ITEMS(&rows, uint32_t), BUFFER_COUNT(&rows, uint32_t), &content);
    buffer_free(&rows);
    rope_adopt(&table->deletions, &content);
    char name[sizeof "0-1-18446744073709551615.bin"];
    snprintf(name, sizeof name, "0-1-%" PRIu64 ".bin", table->random[0]);
    return add_file(table, "_deletions/", name, &table->deletions, error);
}

static bool add_key_files(SsTable *table, Error *error) {
    if (!table->schema->key_count)
        return true;
    KeyOrder order;
    bool ok = key_order_build(table->schema, table->batches, table->batch_count, &order, error) &&
              add_deletion_file(table, &order, error) &&
              key_index_build(table->schema, &order, table->version, &table->index, error);
    key_order_free(&order);
    return ok && add_file(table, "_pk_index/", "page_data.lance", &table->index.page_data, error) &&
           add_file(table, "_pk_index/", "page_lookup.lance", &table->index.page_lookup, error);
}

static bool add_bloom_filter(SsTable *table, Error *error) {
    Buffer content = {0};
    BloomFilter *filter = BUFFER_PUSH(&content, BloomFilter);
    for (size_t i = 0; filter && i < table->batch_count; i++)
        for (size_t row = 0; row < table->batches[i].row_count; row++)
            bloom_insert(filter, bloom_hash_key(table->schema, &table->batches[i], row));
    rope_adopt(&table->filter, &content);
    return add_file(table, "", "bloom_filter.bin", &table->filter, error);
}

static void encode_manifest(const SsTable *table, Pb__Fragment *fragment, Buffer *out) {
    Instant now = instant_now();
    Pb__Timestamp timestamp = PB__TIMESTAMP__INIT;
    timestamp.has_seconds = timestamp.has_nanos = true;
    timestamp.seconds = now.seconds;
    timestamp.nanos = now.nanos;
    Pb__WriterVersion writer = PB__WRITER_VERSION__INIT;
    writer.library = "sqlite-lance";
    writer.version = LANCE_SQLITE_VERSION;
    Pb__DataFormat format = PB__DATA_FORMAT__INIT;
    format.file_format = "lance";
    format.version = table->version == DATA_FILE_2_2 ? "2.2" : "2.1";

    Pb__Manifest manifest = PB__MANIFEST__INIT;
    manifest.fields = table->schema->messages;
    manifest.n_fields = table->schema->message_count;
    manifest.schema_metadata = table->schema->metadata;
    manifest.n_schema_metadata = table->schema->metadata_count;
    manifest.fragments = &fragment;
    manifest.n_fragments = 1;
    manifest.has_version = manifest.has_max_fragment_id = true;
    manifest.version = 1;
    manifest.timestamp = &timestamp;
    manifest.writer_version = &writer;
    manifest.data_format = &format;

    buffer_append_u32(out, (uint32_t)pb__manifest__get_packed_size(&manifest));
    message_encode(&manifest.base, out);
    buffer_append_u64(out, 0); // where the length is
    buffer_append_u16(out, 0);
    buffer_append_u16(out, 2);
    buffer_append_text(out, "LANC");
}

static void encode_with_fragment(const SsTable *table, Pb__DataFile *file, Buffer *out) {
    Pb__DeletionFile deletions = PB__DELETION_FILE__INIT;
    deletions.has_file_type = deletions.has_read_version = true;
    deletions.has_id = deletions.has_deleted_rows = true;
    deletions.file_type = DELETION_FILE_ROARING;
    deletions.read_version = 1;
    deletions.id = table->random[0];
    deletions.deleted_rows = table->superseded_count;
    Pb__Fragment fragment = PB__FRAGMENT__INIT;
    fragment.files = &file;
    fragment.n_files = 1;
    fragment.deletion_file = table->superseded_count ? &deletions : NULL;
    fragment.has_physical_rows = true;
    for (size_t i = 0; i < table->batch_count; i++)
        fragment.physical_rows += table->batches[i].row_count;
    encode_manifest(table, &fragment, out);
}

static bool add_manifest(SsTable *table, Error *error) {
    Buffer ids = {0}, indices = {0}, content = {0};
    data_file_column_ids(table->schema, &ids);
    for (size_t i = 0; i < BUFFER_COUNT(&ids, int32_t); i++)
        buffer_append_u32(&indices, (uint32_t)i);
    content.failed = ids.failed || indices.failed;

    Pb__DataFile file = PB__DATA_FILE__INIT;
    file.path = table->data_name;
    file.fields = BUFFER_ITEMS(&ids, int32_t);
    file.column_indices = BUFFER_ITEMS(&indices, int32_t);
    file.n_fields = file.n_column_indices = BUFFER_COUNT(&indices, int32_t);
    file.has_major_version = file.has_minor_version = file.has_size_bytes = true;
    file.major_version = 2;
    file.minor_version = table->version;
    file.size_bytes = table->data.size;
    encode_with_fragment(table, &file, &content);
    buffer_free(&ids);
    buffer_free(&indices);
    rope_adopt(&table->manifest, &content);
    return add_file(table, "_versions/", "18446744073709551614.manifest", &table->manifest, error);
}

static void sstable_free(SsTable *table) {
    for (size_t i = 0; i < table->file_count; i++)
        store_request_free(&table->files[i]);
    arena_free(&table->keys);
    key_index_free(&table->index);
    rope_free(&table->data);
    rope_free(&table->deletions);
    rope_free(&table->filter);
    rope_free(&table->manifest);
}

bool sstable_write(Store *store, const char *directory, const Schema *schema, const Batch *batches,
                   size_t batch_count, DataFileVersion version, Error *error) {
    SsTable table = {directory, schema, batches, batch_count, version};
    bool ok = random_fill(table.random, sizeof table.random, error) &&
              add_key_files(&table, error) && interrupt_check(store->interrupt, error) &&
              add_data_file(&table, error) && interrupt_check(store->interrupt, error) &&
              add_bloom_filter(&table, error) && add_manifest(&table, error) &&
              store_run_all(store, table.files, table.file_count, error);
    sstable_free(&table);
    return ok;
}
