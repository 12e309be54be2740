// Reads a version's schema, sharding and limits, and decides whether we may write to it.
#include "memwal/writer/rules.h"

#include "memwal/sstable/sstable.h"
#include "util/limits.h"
#include "util/message.h"
#include "util/text.h"

// Lance's defaults.
#define DEFAULT_MAX_ROWS 100000
#define DEFAULT_MAX_BYTES (256 * MIB)
#define DEFAULT_MAX_BATCHES 8000

// Like lancedb, we pass over a value that makes no sense.
static uint64_t setting(const WriteRules *rules, const char *key, uint64_t fallback) {
    for (size_t i = 0; i < rules->index.details->n_writer_config_defaults; i++) {
        const Pb__Entry *entry = rules->index.details->writer_config_defaults[i];
        uint64_t value;
        if (strcmp(entry->key, key) == 0 && text_to_u64(message_bytes(entry->value), &value) &&
            value > 0)
            return value;
    }
    return fallback;
}

static void read_limits(WriteRules *rules) {
    rules->max_rows = setting(rules, "max_memtable_rows", DEFAULT_MAX_ROWS);
    rules->max_bytes =
        size_min(setting(rules, "max_memtable_size", DEFAULT_MAX_BYTES), LIMIT_MEMTABLE_BYTES);
    rules->max_batches = setting(rules, "max_memtable_batches", DEFAULT_MAX_BATCHES);
}

bool write_rules_read(Snapshot *snapshot, WriteRules *rules, Error *error) {
    *rules = (WriteRules){.snapshot = snapshot_retain(snapshot)};
    if (!mem_wal_require(snapshot, &rules->index, error) ||
        !flags_check_writer(&snapshot->manifest, error))
        return false;
    read_limits(rules);
    return (wal_schema_create(snapshot->manifest.message, &rules->schema, error) &&
            sstable_check_buildable(snapshot, &rules->schema->stored, error) &&
            sharding_read(rules->index.details, &rules->schema->table, &rules->sharding, error)) ||
           fail_within(error, "%s", snapshot->store->uri);
}

void write_rules_free(WriteRules *rules) {
    wal_schema_free(rules->schema);
    snapshot_release(rules->snapshot);
    *rules = (WriteRules){0};
}

bool write_rules_have_same_shards(const WriteRules *rules, const WriteRules *other) {
    const Sharding *a = &rules->sharding, *b = &other->sharding;
    return strcmp(rules->index.directory.name, other->index.directory.name) == 0 &&
           a->kind == b->kind && a->source_id == b->source_id && a->bucket_count == b->bucket_count;
}
