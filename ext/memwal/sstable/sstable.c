// Encodes an SSTable's data file, then its other files side by side, and last their manifest.
#include "memwal/sstable/sstable.h"

#include "format/roaring.h"
#include "memwal/sstable/bloom_filter.h"
#include "memwal/sstable/index/maintained.h"
#include "memwal/sstable/index/vector.h"
#include "table/index/btree_write.h"
#include "table/manifest_write.h"
#include "table/paths.h"
#include "table/versions.h"
#include "util/parallel.h"
#include "util/random.h"

#define VECTOR_DETAILS_URL "/lance.index.pb.VectorIndexDetails"

enum {
    DELETION_FILE_ROARING = 1,
    UUID_BYTES = 16
};

// The first files of the list. It has room for them, so one is added while another is in use.
enum {
    DATA_FILE,
    KEY_PAGES_FILE,
    EARLY_FILES
};

// The tasks that run side by side write to different members.
typedef struct {
    const Schema *schema;
    const Batch *batches;
    size_t batch_count;
    DataFileVersion version;
    MaintainedIndexes indexes;
    size_t row_count;
    EarlyUpload early;

    Pb__DataFile *data_file;
    Rope filter;
    Rope key_pages, key_lookup, deletions;
    size_t superseded_count;
    Buffer hidden; // a bit for each row: first the superseded ones, later tombstones too

    SstableFiles *files;
    Pb__IndexSection section;
} Builder;

void sstable_files_free(SstableFiles *files) {
    for (size_t i = 0; i < files->list.count; i++) {
        store_abandon(&files->list.items[i].head_start);
        rope_free(&files->list.items[i].content);
    }
    VECTOR_FREE(&files->list);
    arena_free(&files->names);
}

static void builder_free(Builder *builder) {
    Rope *ropes[] = {&builder->filter, &builder->key_pages, &builder->key_lookup,
                     &builder->deletions};
    for (size_t i = 0; i < COUNT_OF(ropes); i++)
        rope_free(ropes[i]);
    buffer_free(&builder->hidden);
    VECTOR_FREE(&builder->indexes);
}

// Takes the content, unless it fails. An empty one is no file.
static bool add_file(Builder *builder, FilePlace place, Rope *content, Error *error) {
    if (!rope_check(content, error))
        return false;
    if (!content->size)
        return true;
    SstableFile file = {NULL, *content};
    if (place.name)
        file.name = file_place_key(bytes_of_text(""), place, &builder->files->names);
    if (!file.name || !VECTOR_APPEND(&builder->files->list, file))
        return fail_no_memory(error);
    *content = (Rope){0};
    return true;
}

static FilePlace at_root(const char *name) {
    return (FilePlace){"", name};
}

static bool add_data_file(Builder *builder, Error *error) {
    Arena *arena = &builder->files->names;
    Pb__DataFile *file = NULL;
    Rope data = {0};
    if (data_file_write(builder->schema, builder->batches, builder->batch_count, builder->version,
                        &data, error))
        file = data_file_describe(builder->schema, builder->version, data.size, arena, error);
    bool ok = file && (file->path = data_file_new_name(arena, error)) &&
              add_file(builder, data_file_place(file), &data, error);
    builder->data_file = file;
    rope_free(&data);
    return ok;
}

static bool start_upload(Builder *builder, size_t file, Error *error) {
    return builder->early.start(builder->early.context, &builder->files->list.items[file], error);
}

static bool start_data_upload(Builder *builder, Error *error) {
    return start_upload(builder, DATA_FILE, error);
}

static bool encode_deletions(Builder *builder, const KeyOrder *order, Error *error) {
    builder->superseded_count = order->superseded_count;
    if (!order->superseded_count)
        return true;
    key_order_mark_superseded(order, builder->hidden.data);
    VECTOR(uint32_t) rows = {0};
    Buffer content = {0};
    for (uint32_t row = 0; row < order->count && !content.failed; row++)
        content.failed = bitmap_get(builder->hidden.data, row) && !VECTOR_APPEND(&rows, row);
    roaring_write(rows.items, rows.count, &content);
    VECTOR_FREE(&rows);
    rope_adopt(&builder->deletions, &content);
    return rope_check(&builder->deletions, error);
}

static bool encode_keys(Builder *builder, Error *error) {
    if (!builder->schema->key_count)
        return true;
    KeyOrder order;
    bool ok =
        key_order_build(builder->schema, builder->batches, builder->batch_count, &order, error) &&
        encode_deletions(builder, &order, error) &&
        key_index_write(builder->schema, &order, builder->version, &builder->key_pages,
                        &builder->key_lookup, error);
    key_order_free(&order);
    return ok && add_file(builder, at_root(KEY_INDEX_PAGES_KEY), &builder->key_pages, error) &&
           start_upload(builder, KEY_PAGES_FILE, error);
}

static bool encode_filter(Builder *builder, Error *error) {
    BloomFilter filter = {0};
    for (size_t i = 0; i < builder->batch_count; i++)
        bloom_insert_batch(&filter, builder->schema, &builder->batches[i]);
    rope_copy(&builder->filter, &filter, sizeof filter);
    return rope_check(&builder->filter, error);
}

static bool (*const side_tasks[])(Builder *, Error *) = {start_data_upload, encode_keys,
                                                         encode_filter};

static bool run_side_task(void *builder, size_t index, Error *error) {
    return side_tasks[index](builder, error);
}

static bool encode_rows(Builder *builder, Interrupt interrupt, Error *error) {
    ParallelWork work = {run_side_task, builder, COUNT_OF(side_tasks), .interrupt = interrupt};
    for (size_t i = 0; i < builder->batch_count; i++) {
        builder->row_count += builder->batches[i].row_count;
        work.bytes += batch_memory(&builder->batches[i]);
    }
    if (builder->row_count > UINT32_MAX)
        return fail(error, "%zu rows are more than one SSTable can hold", builder->row_count);
    buffer_append_zeros(&builder->hidden, bitmap_size(builder->row_count));
    return (VECTOR_RESERVE(&builder->files->list, EARLY_FILES) || fail_no_memory(error)) &&
           buffer_check(&builder->hidden, error) && add_data_file(builder, error) &&
           parallel_run(&work, error);
}

static void hide_tombstones(Builder *builder) {
    for (size_t i = 0, first = 0; i < builder->batch_count; i++) {
        const Batch *batch = &builder->batches[i];
        const Column *tombstones = &batch->columns[builder->schema->field_count - 1];
        for (size_t row = 0; row < batch->row_count; row++)
            if (column_integer(tombstones, row))
                bitmap_set(builder->hidden.data, first + row);
        first += batch->row_count;
    }
}

typedef struct {
    Pb__Index index;
    Pb__Uuid uuid;
    Pb__Any details;
    uint8_t id[UUID_BYTES];
} IndexEntry;

// A vector index covers the one fragment, and a full-text index none.
static bool describe_index(const MaintainedIndex *source, IndexEntry *entry, Error *error) {
    static uint8_t no_fragment[] = {0x3a, 0x30, 0, 0, 0, 0, 0, 0};
    static uint8_t fragment_zero[] = {0x3a, 0x30, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0, 0, 0};
    *entry = (IndexEntry){PB__INDEX__INIT, PB__UUID__INIT, PB__ANY__INIT};
    entry->uuid.has_uuid = true;
    entry->uuid.uuid = (ProtobufCBinaryData){sizeof entry->id, entry->id};
    entry->details.type_url = VECTOR_DETAILS_URL;
    Pb__Index *index = &entry->index;
    index->uuid = &entry->uuid;
    index->fields = source->base->fields;
    index->n_fields = 1;
    index->name = source->base->name;
    index->has_dataset_version = index->has_fragment_bitmap = index->has_index_version = true;
    index->dataset_version = 1;
    if (source->kind == MAINTAINED_VECTOR) {
        index->fragment_bitmap = (ProtobufCBinaryData){sizeof fragment_zero, fragment_zero};
        index->details = &entry->details;
        index->index_version = 1;
    } else {
        index->fragment_bitmap = (ProtobufCBinaryData){sizeof no_fragment, no_fragment};
        index->details = source->base->details;
        index->index_version = source->base->index_version;
    }
    return random_fill(entry->id, sizeof entry->id, error);
}

static bool add_index(Builder *builder, const MaintainedIndex *source, Error *error) {
    Arena *arena = &builder->files->names;
    IndexEntry *entry = ARENA_ARRAY(arena, IndexEntry, 1);
    if (!entry)
        return fail_no_memory(error);
    bool vector = source->kind == MAINTAINED_VECTOR;
    const VectorSource vectors = {builder->batches,     builder->batch_count, source->column,
                                  builder->hidden.data, source->metric,       builder->version};
    Rope main = {0}, storage = {0};
    bool ok = describe_index(source, entry, error) &&
              (vector ? vector_index_write(&vectors, &main, &storage, error)
                      : text_index_write(source->tokenizer, builder->version, &main, error));
    if (ok && main.size) {
        const char *name = vector ? VECTOR_INDEX_FILE : TEXT_INDEX_FILE;
        builder->section.indices[builder->section.n_indices++] = &entry->index;
        ok = add_file(builder, index_file_place(&entry->index, VECTOR_STORAGE_FILE, arena),
                      &storage, error) &&
             add_file(builder, index_file_place(&entry->index, name, arena), &main, error);
    }
    rope_free(&main);
    rope_free(&storage);
    return ok || fail_within(error, "index '%s'", source->base->name);
}

static bool add_indexes(Builder *builder, Interrupt interrupt, Error *error) {
    pb__index_section__init(&builder->section);
    if (!builder->indexes.count)
        return true;
    hide_tombstones(builder);
    builder->section.indices =
        ARENA_ARRAY(&builder->files->names, Pb__Index *, builder->indexes.count);
    bool ok = builder->section.indices || fail_no_memory(error);
    for (size_t i = 0; ok && i < builder->indexes.count; i++)
        ok = interrupt_check(interrupt, error) &&
             add_index(builder, &builder->indexes.items[i], error);
    return ok;
}

// Lance leaves an SSTable's feature flags at zero, even where it has a deletion file.
static bool add_manifest(Builder *builder, Pb__Fragment *fragment, Error *error) {
    ManifestContent content = {.message = PB__MANIFEST__INIT,
                               .indices = &builder->section,
                               .data_version = data_file_version_name(builder->version)};
    Pb__Manifest *manifest = &content.message;
    manifest->fields = builder->schema->messages;
    manifest->n_fields = builder->schema->message_count;
    manifest->schema_metadata = builder->schema->metadata;
    manifest->n_schema_metadata = builder->schema->metadata_count;
    manifest->fragments = &fragment;
    manifest->n_fragments = 1;
    manifest->has_version = manifest->has_max_fragment_id = true;
    manifest->version = 1;
    Buffer encoded = {0};
    Rope file = {0};
    bool ok = manifest_write(&content, &encoded, error);
    rope_adopt(&file, &encoded);
    VersionKey key = version_key(NULL, (Version){1});
    ok = ok && add_file(builder, at_root(key.text), &file, error);
    rope_free(&file);
    return ok;
}

static bool add_fragment(Builder *builder, Interrupt interrupt, Error *error) {
    Arena *arena = &builder->files->names;
    Pb__DeletionFile deletions = PB__DELETION_FILE__INIT;
    deletions.has_file_type = deletions.has_read_version = true;
    deletions.has_id = deletions.has_deleted_rows = true;
    deletions.file_type = DELETION_FILE_ROARING;
    deletions.read_version = 1;
    deletions.deleted_rows = builder->superseded_count;
    Pb__Fragment fragment = PB__FRAGMENT__INIT;
    fragment.files = &builder->data_file;
    fragment.n_files = 1;
    fragment.deletion_file = builder->superseded_count ? &deletions : NULL;
    fragment.has_physical_rows = true;
    fragment.physical_rows = builder->row_count;
    return random_fill(&deletions.id, sizeof deletions.id, error) &&
           add_indexes(builder, interrupt, error) &&
           add_file(builder, at_root(KEY_INDEX_LOOKUP_KEY), &builder->key_lookup, error) &&
           add_file(builder, deletion_file_place(0, &deletions, arena), &builder->deletions,
                    error) &&
           add_file(builder, at_root(BLOOM_FILTER_FILE), &builder->filter, error) &&
           add_manifest(builder, &fragment, error);
}

// Version 2.0 cannot hold a null struct, as a tombstone has, and Lance reads a 2.1 SSTable over a
// 2.0 table.
static bool choose_version(const Snapshot *base, DataFileVersion *version, Error *error) {
    const Pb__DataFormat *format = base->manifest.message->data_format;
    if (!data_file_version_parse(format ? format->version : "0.1", version, error))
        return false;
    if (*version == DATA_FILE_2_0)
        *version = DATA_FILE_2_1;
    return true;
}

static bool prepare(Builder *builder, Snapshot *base, Arena *arena, Error *error) {
    return key_check_writable(builder->schema, error) &&
           choose_version(base, &builder->version, error) &&
           maintained_indexes_list(base, builder->schema, arena, &builder->indexes, error);
}

bool sstable_check_buildable(Snapshot *base, const Schema *stored, Error *error) {
    Builder builder = {stored};
    Arena arena = {0};
    bool ok = prepare(&builder, base, &arena, error);
    builder_free(&builder);
    arena_free(&arena);
    return ok;
}

bool sstable_build(Snapshot *base, const Schema *stored, const Batch *batches, size_t batch_count,
                   EarlyUpload early, SstableFiles *files, Error *error) {
    Builder builder = {stored, batches, batch_count, .early = early, .files = files};
    Interrupt interrupt = base->store->interrupt;
    bool ok = prepare(&builder, base, &files->names, error) &&
              encode_rows(&builder, interrupt, error) && interrupt_check(interrupt, error) &&
              add_fragment(&builder, interrupt, error);
    builder_free(&builder);
    return ok;
}
