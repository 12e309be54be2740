#include "memwal/writer/target.h"

#include "memwal/sstable/key_order.h"
#include "memwal/wal/memtable.h"
#include "table/table.h"
#include "util/limits.h"
#include "util/message.h"
#include "util/text.h"

#include <strings.h>

// Lance's defaults.
#define DEFAULT_MAX_ROWS 100000
#define DEFAULT_MAX_BYTES (256 * MIB)
#define DEFAULT_MAX_BATCHES 8000

static bool watch_version(Target *target, Error *error) {
    const char *key = target->manifest.key;
    Version next;
    if (!version_name_parse(strrchr(key, '/') + 1, &next))
        return fail(error, "%s is not named like a version", key);
    next.number++;
    watch_start(&target->watch, key, version_key(NULL, next).text, target->manifest.file.info);
    return true;
}

bool target_load(Store *store, Target *target, Error *error) {
    *target = (Target){0};
    if (!table_open(store, NULL, TABLE_READ, &target->manifest, error) ||
        !mem_wal_index_read(&target->manifest, &target->index, error))
        return false;
    if (!target->index.details)
        return fail(error,
                    "%s: MemWAL is not on. Turn it on with dataset.initialize_mem_wal(unsharded="
                    "True) in pylance, or table.set_lsm_write_spec(...) in lancedb",
                    store->uri);
    return (watch_version(target, error) &&
            wal_schema_create(target->manifest.message, &target->schema, error)) ||
           fail_within(error, "%s", store->uri);
}

void target_free(Target *target) {
    wal_schema_free(target->schema);
    manifest_close(&target->manifest);
    *target = (Target){0};
}

static bool is_maintained(const Pb__MemWalDetails *details, const char *name) {
    for (size_t i = 0; i < details->n_maintained_indexes; i++)
        if (strcmp(details->maintained_indexes[i], name) == 0)
            return true;
    return details->maintain_all_indexes;
}

// Old vector indexes have no details.
static bool may_be_vector_index(const Pb__Index *index) {
    if (!index->details)
        return index->n_fields > 0;
    const char *dot = strrchr(index->details->type_url, '.');
    return !dot || strncasecmp(dot + 1, "Vector", strlen("Vector")) == 0;
}

// Lance scans an SSTable that lacks a scalar or full-text index, but not one without its vector
// index.
static bool check_indexes(Target *target, Error *error) {
    const Pb__IndexSection *section;
    if (!manifest_indices(&target->manifest, &section, error))
        return false;
    for (size_t i = 0; i < section->n_indices; i++) {
        const Pb__Index *index = section->indices[i];
        if (may_be_vector_index(index) && is_maintained(target->index.details, index->name))
            return fail(error,
                        "MemWAL maintains the vector index '%s', which we cannot build, so Lance's "
                        "vector search would silently miss our rows",
                        index->name);
    }
    return true;
}

static bool choose_data_file_version(Target *target, Error *error) {
    const Pb__DataFormat *format = target->manifest.message->data_format;
    const char *version = format ? format->version : "0.1";
    // Version 2.0 cannot hold a null struct, and Lance reads a 2.1 SSTable over a 2.0 table.
    bool older = strcmp(version, "2.0") == 0 || strcmp(version, "2.1") == 0;
    target->data_file_version = older ? DATA_FILE_2_1 : DATA_FILE_2_2;
    return older || strcmp(version, "2.2") == 0 ||
           fail(error, "unsupported storage version %s; we write to 2.0, 2.1 and 2.2", version);
}

static bool find_sharding_column(Target *target, Error *error) {
    const Sharding *sharding = &target->sharding;
    const Schema *table = &target->schema->table;
    if (sharding->kind != SHARDING_BUCKET && sharding->kind != SHARDING_IDENTITY)
        return true;
    for (size_t i = 0; i < table->field_count; i++) {
        target->sharding_column = i;
        if (table->fields[i].id == sharding->source_id)
            return sharding_check_source(sharding, &table->fields[i], error);
    }
    return fail(error, "unsupported sharding: field %d is not a column", (int)sharding->source_id);
}

// Like lancedb, we pass over a value that makes no sense.
static uint64_t setting(const Target *target, const char *key, uint64_t fallback) {
    for (size_t i = 0; i < target->index.details->n_writer_config_defaults; i++) {
        const Pb__Entry *entry = target->index.details->writer_config_defaults[i];
        uint64_t value;
        if (strcmp(entry->key, key) == 0 && text_to_u64(message_bytes(entry->value), &value) &&
            value > 0)
            return value;
    }
    return fallback;
}

static void read_limits(Target *target) {
    target->max_rows = setting(target, "max_memtable_rows", DEFAULT_MAX_ROWS);
    target->max_bytes =
        size_min(setting(target, "max_memtable_size", DEFAULT_MAX_BYTES), LIMIT_MEMTABLE_BYTES);
    // In a wide table, many one-row batches weigh more than their rows do.
    size_t affordable = DEFAULT_MAX_BYTES / memtable_batch_overhead(&target->schema->stored);
    target->max_batches =
        size_min(setting(target, "max_memtable_batches", DEFAULT_MAX_BATCHES), affordable);
}

bool target_check_writable(Store *store, Target *target, Error *error) {
    read_limits(target);
    return flags_check_writer(&target->manifest, error) &&
           ((key_check_flushable(&target->schema->stored, error) && check_indexes(target, error) &&
             choose_data_file_version(target, error) &&
             sharding_parse(target->index.details, &target->sharding, error) &&
             find_sharding_column(target, error)) ||
            fail_within(error, "%s", store->uri));
}

bool target_check_schema(const Store *store, const Target *target, const WalSchema *declared,
                         Error *error) {
    return wal_schema_matches(target->schema, declared) ||
           fail(error,
                "%s: the table's schema changed after the virtual table was opened; DROP the "
                "virtual table and CREATE it again. Committed rows are kept",
                store->uri);
}

bool target_has_same_shards(const Target *target, const Target *other) {
    const Sharding *a = &target->sharding, *b = &other->sharding;
    return strcmp(target->index.directory.name, other->index.directory.name) == 0 &&
           a->kind == b->kind && a->source_id == b->source_id && a->bucket_count == b->bucket_count;
}
