// Finds keys that lie in two shards, or twice in the base table. If all keys do not fit in memory,
// it splits them by a hash and reads the key columns once for each part.
#include "doctor/verify/steps.h"

#include "columnar/key.h"
#include "columnar/key_set.h"
#include "columnar/key_text.h"
#include "doctor/verify/entries.h"
#include "memwal/shard/backlog.h"
#include "memwal/sstable/sstable_rows.h"
#include "memwal/wal/entry.h"
#include "table/rows/key_scan.h"
#include "table/rows/table_rows.h"

#define KEY_BYTES_AT_ONCE (64 * MIB)

enum {
    MOST_PARTS = 1 << 16
};

typedef struct KeySearch KeySearch;

struct KeySearch {
    VerifyContext *context;
    bool (*read_part)(KeySearch *search, Error *error); // it stops once `is_full`
    const ShardList *shards;
    bool *wanted;      // the key columns
    bool *is_reported; // for each shard
    uint64_t part, parts;
    size_t shard; // that is being read
    KeySet keys;
    VECTOR(uint32_t) owners; // the first shard of each key
    bool is_full;
    Buffer scratch;
    uint64_t repeats; // rows of the base table whose key an earlier row has
    Buffer first_key; // that was repeated, in words
};

static bool is_in_part(const KeySearch *search, Bytes key) {
    return search->parts == 1 || key_hash(0, key) % search->parts == search->part;
}

static void name_key(const KeySearch *search, const Batch *batch, size_t row, Buffer *out) {
    buffer_append_text(out, search->context->shows_values ? "the key " : "a key");
    if (search->context->shows_values)
        key_describe(batch, row, out);
}

static bool report_key(KeySearch *search, size_t owner, const Batch *batch, size_t row,
                       Error *error) {
    Buffer key = {0};
    search->is_reported[search->shard] = true;
    name_key(search, batch, row, &key);
    const char *text = buffer_text(&key);
    bool ok = text ? verify_report(error, search->context, CODE_KEY_IN_TWO_SHARDS,
                                   shard_key(search->shards->items[search->shard]).text,
                                   "%s lies in shard %s too, and so may others", text,
                                   shard_id_format(search->shards->items[owner].id).text)
                   : fail_no_memory(error);
    buffer_free(&key);
    return ok;
}

static bool add_keys(KeySearch *search, const Batch *batch, Error *error) {
    bool is_last = search->shard + 1 == search->shards->count;
    for (size_t row = 0; row < batch->row_count; row++) {
        Bytes key;
        size_t number;
        if (key_is_null(batch, row))
            continue;
        if (!key_of_row(batch, row, &search->scratch, &key, error))
            return false;
        if (!is_in_part(search, key))
            continue;
        if (is_last)
            number = key_set_find(&search->keys, key);
        else if (!key_set_add(&search->keys, key, &number, error))
            return false;
        if (number == search->owners.count &&
            !VECTOR_APPEND(&search->owners, (uint32_t)search->shard))
            return fail_no_memory(error);
        if (number != KEY_ABSENT && search->owners.items[number] != search->shard &&
            !search->is_reported[search->shard] &&
            !report_key(search, search->owners.items[number], batch, row, error))
            return false;
    }
    search->is_full = key_set_memory(&search->keys) > KEY_BYTES_AT_ONCE;
    return true;
}

static bool add_sstable(KeySearch *search, const char *directory, Error *error) {
    VerifyContext *context = search->context;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = sstable_rows_open(context->store, directory, &context->base.snapshot->schema,
                                search->wanted, &source, error);
    while (ok && !search->is_full && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = add_keys(search, rows.batch, error);
    row_source_close(source);
    return ok;
}

static bool add_entry(KeySearch *search, Bytes bytes, Error *error) {
    const BaseTable *base = &search->context->base;
    MemTable rows = {0};
    WalEntry entry;
    bool ok = wal_entry_read_rows(bytes, instant_now(), &base->snapshot->manifest,
                                  &base->wal_schema->stored, &rows, &entry, error);
    for (size_t i = 0; ok && i < memtable_batch_count(&rows); i++)
        ok = add_keys(search, &memtable_batches(&rows)[i], error);
    memtable_reset(&rows, 0);
    return ok;
}

static bool add_wal(KeySearch *search, const ShardManifest *manifest, Error *error) {
    EntryReader reader = {0};
    const StoreRequest *read;
    uint64_t position;
    bool ok = entry_reader_start(&reader, search->context->store, manifest, false, error);
    while (ok && !search->is_full && (ok = entry_reader_next(&reader, &position, &read, error)) &&
           read)
        ok = read->error.kind != ERROR_NONE ||
             add_entry(search, buffer_bytes(&read->data), error) || !error_ends_query(error);
    entry_reader_free(&reader);
    return ok;
}

static bool add_shard(KeySearch *search, const MemWalIndex *marks, Arena *arena, Error *error) {
    Shard shard = search->shards->items[search->shard];
    ShardManifest manifest;
    if (!shard_manifest_read(search->context->store, shard, SHARD_MANIFEST_LATEST, arena, &manifest,
                             error))
        return false;
    for (size_t i = 0; manifest.message && !search->is_full && i < manifest.message->n_sstables;
         i++) {
        const Pb__Sstable *entry = manifest.message->sstables[i];
        if (sstable_is_compacted(entry, mem_wal_compacted_generation(marks, shard.id)))
            continue;
        const char *directory = sstable_directory_key(shard, entry->path, arena, error);
        if ((!directory || !add_sstable(search, directory, error)) && error_ends_query(error))
            return false;
    }
    return !manifest.message || add_wal(search, &manifest, error);
}

static bool add_shards(KeySearch *search, Error *error) {
    Arena arena = {0};
    bool ok = true;
    for (search->shard = 0; ok && !search->is_full && search->shard < search->shards->count;
         search->shard++) {
        arena_reset(&arena);
        ok = add_shard(search, &search->context->base.mem_wal, &arena, error) ||
             !error_ends_query(error);
    }
    arena_free(&arena);
    return ok;
}

static bool add_base_key(void *context, const KeyedRow *row, Error *error) {
    KeySearch *search = context;
    size_t known = key_set_count(&search->keys), number = known;
    if (is_in_part(search, row->key) && !key_set_add(&search->keys, row->key, &number, error))
        return false;
    search->repeats += number < known;
    if (number < known && !search->first_key.size)
        name_key(search, row->batch, row->row, &search->first_key);
    return true;
}

// Rows that cannot be read have been reported with their fragment.
static bool add_base(KeySearch *search, Error *error) {
    Snapshot *snapshot = search->context->base.snapshot;
    uint64_t earlier_repeats = search->repeats;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok =
        table_rows_open(&snapshot->manifest, &snapshot->schema, search->wanted, &source, error);
    while (ok && !search->is_full && (ok = row_source_next(source, &rows, error)) && rows.batch) {
        ok = batch_scan_keys(&rows, (KeyVisitor){add_base_key, search}, error);
        search->is_full = key_set_memory(&search->keys) > KEY_BYTES_AT_ONCE;
    }
    row_source_close(source);
    if (search->is_full) // this part will be read again in halves
        search->repeats = earlier_repeats;
    return ok || !error_ends_query(error);
}

static bool search_part(KeySearch *search, uint64_t part, uint64_t parts, Error *error) {
    search->part = part;
    search->parts = parts;
    search->is_full = false;
    bool ok = search->read_part(search, error);
    key_set_free(&search->keys);
    VECTOR_FREE(&search->owners);
    if (!ok || !search->is_full)
        return ok;
    if (parts == MOST_PARTS)
        return verify_report(error, search->context, CODE_NOT_VERIFIED, NULL,
                             "there are too many keys to compare");
    return search_part(search, part, 2 * parts, error) &&
           search_part(search, part + parts, 2 * parts, error);
}

static bool search_all(KeySearch *search, Error *error) {
    const Schema *schema = &search->context->base.snapshot->schema;
    if (!schema_has_usable_key(schema))
        return true;
    search->wanted = key_columns_wanted(schema);
    bool ok = search->wanted ? search_part(search, 0, 1, error) : fail_no_memory(error);
    free(search->wanted);
    buffer_free(&search->scratch);
    return ok;
}

bool verify_keys(VerifyContext *context, const ShardList *shards, Error *error) {
    if (shards->count < 2)
        return true;
    KeySearch search = {context, add_shards, shards,
                        .is_reported = calloc(shards->count, sizeof(bool))};
    bool ok = search.is_reported ? search_all(&search, error) : fail_no_memory(error);
    free(search.is_reported);
    return ok;
}

bool verify_base_keys(VerifyContext *context, Error *error) {
    KeySearch search = {context, add_base};
    bool ok = search_all(&search, error);
    const char *key = buffer_text(&search.first_key);
    if (ok && search.repeats)
        ok = key ? verify_report(error, context, CODE_KEY_REPEATED, NULL,
                                 "%" PRIu64
                                 " of the base table's rows repeat the key of another%s%s",
                                 search.repeats, context->shows_values ? ", such as " : "",
                                 context->shows_values ? key : "")
                 : fail_no_memory(error);
    buffer_free(&search.first_key);
    return ok;
}
