// Finds keys that lie in two shards, or twice in the base table.
#include "doctor/verify/steps.h"

#include "memwal/shard/backlog.h"
#include "memwal/sstable/sstable_rows.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "store/turns.h"
#include "table/rows/repeated_keys.h"

#define KEY_BYTES_AT_ONCE (64 * MIB)

typedef struct {
    VerifyContext *context;
    const ShardList *shards;
    bool *wanted;      // the key columns
    bool *is_reported; // for each shard
    KeySearch *search;
    Buffer key; // that is repeated, in words
} Comparison;

static bool report_key(KeySearch *search, const KeyedRow *row, const KeySighting *sighting,
                       Error *error) {
    Comparison *comparison = search->context;
    const Shard *shard = search->holder, *first = sighting->first;
    bool *is_reported = &comparison->is_reported[shard - comparison->shards->items];
    if (shard == first || *is_reported)
        return true;
    *is_reported = true;
    buffer_truncate(&comparison->key, 0);
    keyed_row_name(row, comparison->context->shows_values, &comparison->key);
    const char *key = buffer_text(&comparison->key);
    return key ? verify_report(error, comparison->context, CODE_KEY_IN_TWO_SHARDS,
                               shard_key(*shard).text, "%s lies in shard %s too, and so may others",
                               key, shard_id_format(first->id).text)
               : fail_no_memory(error);
}

// Other shards may have had their turn since the last batch. The last one is read after them all.
static bool add_batch(Comparison *comparison, const Shard *shard, const SourceBatch *rows,
                      Error *error) {
    const ShardList *shards = comparison->shards;
    bool is_last = shard == &shards->items[shards->count - 1];
    comparison->search->holder = shard;
    return interrupt_check(comparison->context->store->interrupt, error) &&
           batch_scan_keys(rows, key_search_visitor(comparison->search, is_last), error);
}

static bool add_sstable(Comparison *comparison, const Shard *shard, const char *directory,
                        Error *error) {
    VerifyContext *context = comparison->context;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = sstable_rows_open(context->store, directory, &context->base.snapshot->schema,
                                comparison->wanted, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = add_batch(comparison, shard, &rows, error);
    row_source_close(source);
    return ok;
}

static bool add_entry(Comparison *comparison, const Shard *shard, Bytes bytes, Error *error) {
    const BaseTable *base = &comparison->context->base;
    MemTable rows = {0};
    WalEntry entry;
    bool ok = wal_entry_read_rows(bytes, instant_now(), &base->snapshot->manifest,
                                  &base->wal_schema->stored, &rows, &entry, error);
    for (size_t i = 0; ok && i < memtable_batch_count(&rows); i++)
        ok = add_batch(comparison, shard, &(SourceBatch){&memtable_batches(&rows)[i]}, error);
    memtable_reset(&rows, 0);
    return ok;
}

static bool add_wal(Comparison *comparison, const Shard *shard, const ShardManifest *manifest,
                    Error *error) {
    EntryReader reader = {0};
    const StoreRequest *read;
    uint64_t position;
    bool ok = entry_reader_start(&reader, comparison->context->store, manifest, error);
    while (ok && (ok = entry_reader_next(&reader, &position, &read, error)) && read)
        ok = read->error.kind != ERROR_NONE ||
             add_entry(comparison, shard, buffer_bytes(&read->data), error) ||
             !error_ends_query(error);
    entry_reader_free(&reader);
    return ok;
}

static bool add_shard(Comparison *comparison, const Shard *shard, Arena *arena, Error *error) {
    const MemWalIndex *marks = &comparison->context->base.mem_wal;
    ShardManifest manifest;
    if (!shard_manifest_read(comparison->context->store, *shard, SHARD_MANIFEST_LATEST, arena,
                             &manifest, error))
        return false;
    for (size_t i = 0; manifest.message && i < manifest.message->n_sstables; i++) {
        const Pb__Sstable *entry = manifest.message->sstables[i];
        if (sstable_is_compacted(entry, mem_wal_compacted_generation(marks, shard->id)))
            continue;
        const char *directory = sstable_directory_key(*shard, entry->path, arena, error);
        if ((!directory || !add_sstable(comparison, shard, directory, error)) &&
            error_ends_query(error))
            return false;
    }
    return !manifest.message || add_wal(comparison, shard, &manifest, error);
}

static bool add_what_can_be_read(void *context, size_t index, Error *error) {
    Comparison *comparison = context;
    Arena arena = {0};
    bool ok = add_shard(comparison, &comparison->shards->items[index], &arena, error);
    arena_free(&arena);
    return ok || !error_ends_query(error);
}

static bool add_shards(KeySearch *search, Error *error) {
    Comparison *comparison = search->context;
    VerifyContext *context = comparison->context;
    StoreTasks others = {add_what_can_be_read, comparison, comparison->shards->count - 1,
                         context->base.mem_wal.directory.name};
    comparison->search = search;
    return store_run_tasks(context->store, &others, error) &&
           add_what_can_be_read(comparison, others.count, error);
}

bool verify_keys(VerifyContext *context, const ShardList *shards, Error *error) {
    const Schema *schema = &context->base.snapshot->schema;
    if (shards->count < 2 || !schema_has_usable_key(schema))
        return true;
    Comparison comparison = {context, shards, key_columns_wanted(schema),
                             calloc(shards->count, sizeof(bool))};
    KeySearch search = {&comparison, add_shards, report_key, KEY_BYTES_AT_ONCE};
    bool ok = comparison.wanted && comparison.is_reported ? key_search_run(&search, error)
                                                          : fail_no_memory(error);
    free(comparison.wanted);
    free(comparison.is_reported);
    buffer_free(&comparison.key);
    return ok;
}

static bool name_first_key(KeySearch *search, const KeyedRow *row, const KeySighting *sighting,
                           Error *error) {
    (void)sighting;
    Comparison *comparison = search->context;
    if (!comparison->key.size)
        keyed_row_name(row, comparison->context->shows_values, &comparison->key);
    return buffer_check(&comparison->key, error);
}

// Rows that cannot be read have been reported with their fragment.
static bool add_base(KeySearch *search, Error *error) {
    Snapshot *snapshot = ((Comparison *)search->context)->context->base.snapshot;
    return table_scan_keys(&snapshot->manifest, &snapshot->schema,
                           key_search_visitor(search, false), error) ||
           !error_ends_query(error);
}

bool verify_base_keys(VerifyContext *context, Error *error) {
    Comparison comparison = {context};
    KeySearch search = {&comparison, add_base, name_first_key, KEY_BYTES_AT_ONCE};
    bool ok =
        !schema_has_usable_key(&context->base.snapshot->schema) || key_search_run(&search, error);
    const char *key = buffer_text(&comparison.key);
    if (ok && search.repeats)
        ok = key ? verify_report(error, context, CODE_KEY_REPEATED, NULL,
                                 "%" PRIu64
                                 " of the base table's rows repeat the key of another%s%s",
                                 search.repeats, context->shows_values ? ", such as " : "",
                                 context->shows_values ? key : "")
                 : fail_no_memory(error);
    buffer_free(&comparison.key);
    return ok;
}
