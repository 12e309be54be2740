// Decodes a shard's SSTables and WAL entries. What a flush, a compaction and a vacuum have removed
// since its manifest was read is not missing.
#include "doctor/verify/steps.h"

#include "doctor/checks/checks.h"
#include "format/lance_file/read/rows.h"
#include "memwal/shard/backlog.h"
#include "memwal/sstable/sstable_rows.h"
#include "memwal/wal/fetch.h"

typedef struct {
    VerifyContext *context;
    FragmentReading reading;
    OpenSstable sstable;
    Schema schema; // its own
    Arena memory;
} SstableCheck;

static bool check_fragment(void *opaque, const Pb__Fragment *fragment, Error *error) {
    SstableCheck *check = opaque;
    return verify_fragment(check->context, &check->reading, fragment, error);
}

static bool check_index_file(SstableCheck *check, const char *directory, const char *name,
                             Error *error) {
    const char *key = arena_printf(&check->memory, "%s/%s", directory, name);
    if (!key)
        return fail_no_memory(error);
    LanceFile *file = NULL;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = lance_file_open(check->context->store, key, &file, error) &&
              file_rows_open(file, NULL, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        continue;
    row_source_close(source);
    lance_file_close(file);
    bool is_absent = !ok && error->kind == ERROR_ABSENT;
    check->reading.lacks_a_file |= is_absent;
    return ok || verify_report_error(check->context,
                                     is_absent ? CODE_PK_INDEX_MISSING : CODE_SSTABLE_UNREADABLE,
                                     key, error);
}

static bool check_sstable(SstableCheck *check, const char *directory, const Pb__Sstable *entry,
                          Error *error) {
    VerifyContext *context = check->context;
    const Schema *table = &context->base.snapshot->schema;
    Manifest *manifest = &check->sstable.manifest;
    check->reading = (FragmentReading){manifest, &check->schema};
    check->sstable.base = &context->base.snapshot->manifest;
    FragmentTotals totals;
    bool is_open = sstable_open(context->store, directory, table, &check->sstable, error) &&
                   manifest_schema(manifest, &check->schema, error) &&
                   fragments_visit(manifest, check_fragment, check, error) &&
                   fragments_total_rows(manifest, &totals, error);
    if (!is_open) {
        check->reading.lacks_a_file = error->kind == ERROR_ABSENT;
        return verify_report_error(
            context, error->kind == ERROR_ABSENT ? CODE_SSTABLE_MISSING : CODE_SSTABLE_UNREADABLE,
            directory, error);
    }
    if (!check_sstable_rows(&context->findings, directory, entry, totals.physical_rows.value,
                            error))
        return false;
    return !table->key_count || (check_index_file(check, directory, KEY_INDEX_PAGES_KEY, error) &&
                                 check_index_file(check, directory, KEY_INDEX_LOOKUP_KEY, error));
}

static bool forgive_if_compacted(VerifyContext *context, ShardId shard, const Pb__Sstable *entry,
                                 size_t earlier_problems, Error *error) {
    Manifest latest = {0};
    MemWalIndex index;
    bool ok = table_open(context->store, NULL, TABLE_EXPLAIN, &latest, error) &&
              mem_wal_index_read(&latest, &index, error);
    if (ok && sstable_is_compacted(entry, mem_wal_compacted_generation(&index, shard)))
        context->findings.problems.count = earlier_problems;
    manifest_close(&latest);
    return ok || !error_ends_query(error);
}

bool verify_sstable(VerifyContext *context, const ShardManifest *manifest, const Pb__Sstable *entry,
                    Error *error) {
    SstableCheck check = {context};
    size_t earlier_problems = context->findings.problems.count;
    const char *directory =
        sstable_directory_key(manifest->shard, entry->path, &check.memory, error);
    bool ok = directory
                  ? check_sstable(&check, directory, entry, error)
                  : verify_report_error(context, CODE_SSTABLE_UNREADABLE,
                                        shard_manifest_key(manifest->shard, manifest->version).text,
                                        error);
    sstable_close(&check.sstable);
    arena_free(&check.memory);
    return ok &&
           (!check.reading.lacks_a_file || context->is_of_past ||
            forgive_if_compacted(context, manifest->shard.id, entry, earlier_problems, error));
}

// An entry that seems to be missing may have been flushed and vacuumed.
static bool reach(VerifyContext *context, WalGaps *gaps, uint64_t position, Error *error) {
    Arena memory = {0};
    ShardManifest latest = {0};
    bool ok = position - 1 <= gaps->reached ||
              shard_manifest_read(context->store, gaps->shard, SHARD_MANIFEST_LATEST, &memory,
                                  &latest, error);
    if (ok && latest.message)
        gaps->reached = size_max(gaps->reached, latest.message->replay_after);
    arena_free(&memory);
    return (ok || !error_ends_query(error)) &&
           check_wal_reaches(&context->findings, gaps, position, error);
}

static bool is_gone(const StoreRequest *read) {
    WalEntry entry;
    Error ignored;
    return read->error.kind == ERROR_ABSENT ||
           (read->error.kind == ERROR_NONE && read->data.size <= WAL_LARGEST_FENCE_BYTES &&
            wal_entry_read(buffer_bytes(&read->data), WAL_FRAMING, NULL, NULL, &entry, &ignored) &&
            entry.is_emptied);
}

static bool check_entry(VerifyContext *context, ReplayCheck *replay, const StoreRequest *read,
                        Error *error) {
    Code code = CODE_WAL_ENTRY_UNREADABLE;
    WalEntry entry;
    if (read->error.kind != ERROR_NONE)
        *error = read->error;
    else if (replay_check_entry(replay, buffer_bytes(&read->data), &entry, &code, error))
        return true;
    return report_error(&context->findings, code, read->key, error);
}

static bool check_entries(VerifyContext *context, const ShardManifest *manifest,
                          EntryReader *reader, Error *error) {
    ReplayCheck replay = {&context->base};
    WalGaps gaps = {"", manifest->shard, manifest->message->replay_after};
    uint64_t position, end = manifest->message->last_seen;
    for (const StoreRequest *read; entry_reader_next(reader, &position, &read, error);) {
        if (!read)
            return reach(context, &gaps, end + 1, error);
        end = size_max(end, position);
        if (!is_gone(read) && (!reach(context, &gaps, position, error) ||
                               !check_entry(context, &replay, read, error)))
            return false;
    }
    return false;
}

bool verify_wal(VerifyContext *context, const ShardManifest *manifest, Error *error) {
    EntryReader reader = {0};
    bool ok = entry_reader_start(&reader, context->store, manifest, error)
                  ? check_entries(context, manifest, &reader, error)
                  : verify_report_error(context, CODE_FILE_UNREADABLE,
                                        wal_directory_key(manifest->shard).text, error);
    entry_reader_free(&reader);
    return ok;
}
