// Reads the pending rows as a SELECT does. The reader's log then shows which versions it consulted
// to tell a column that was renamed from one that took another's id.
#include "upkeep/backup/parts.h"

#include "memwal/sstable/sstable_rows.h"
#include "memwal/view/base_table.h"
#include "memwal/wal/entry.h"
#include "table/history/schema_log.h"

// Rows that only Lance can read are copied all the same.
static bool is_tolerable(const Error *error) {
    return error->kind == ERROR_UNSUPPORTED;
}

static bool read_entries(const BaseTable *base, const ShardCopy *shard, bool *has_rows_of_lance,
                         Error *error) {
    Snapshot *latest = base->snapshot;
    for (size_t i = 0; i < shard->entries.count; i++) {
        const EntryCopy *copy = &shard->entries.items[i];
        WalEntry entry = {0};
        if (!wal_entry_read_rows(buffer_bytes(&copy->content), copy->written, &latest->manifest,
                                 &base->wal_schema->stored, NULL, &entry, error) &&
            !is_tolerable(error))
            return fail_in_object(
                error, latest->store,
                wal_entry_key(shard->source.shard, shard->source.message->replay_after + 1 + i)
                    .text);
        *has_rows_of_lance |= entry.row_count && !entry.is_ours;
    }
    return true;
}

static bool open_sstables(State *state, ShardCopy *copy, Error *error) {
    const ShardManifest *shard = &copy->source;
    uint64_t mark = mem_wal_mark(&state->mem_wal, shard->shard.id);
    bool ok = true;
    for (size_t i = 0; ok && i < shard->message->n_sstables; i++) {
        const Pb__Sstable *entry = shard->message->sstables[i];
        OpenSstable sstable = {&state->latest->manifest};
        const char *key = sstable_directory_key(shard->shard, entry->path, &state->memory, error);
        ok = key && (entry->generation <= mark ||
                     sstable_open(state->source, key, &state->latest->schema, &sstable, error) ||
                     is_tolerable(error));
        sstable_close(&sstable);
    }
    return ok;
}

typedef struct {
    bool was_renamed_or_added;
    const char *replaced; // a column that has the id and the name of an earlier one
} Changes;

static Changes changes_in(const SchemaLog *log, const Pb__Manifest *latest) {
    Changes changes = {0};
    for (size_t i = 0; i < latest->n_fields; i++) {
        const Pb__Field *field = latest->fields[i];
        bool was_absent = false;
        for (size_t j = 0; j < log->versions.count; j++) {
            const LoggedSchema *schema = &log->versions.items[j];
            const FieldName *then = logged_field(schema, field->id);
            bool is_same = then && bytes_equal(then->name, bytes_of_text(field->name));
            changes.was_renamed_or_added |= schema->exists && !is_same;
            changes.replaced = was_absent && is_same ? field->name : changes.replaced;
            was_absent |= schema->exists && !then;
        }
    }
    return changes;
}

static bool copy_consulted(State *state, const SchemaLog *log, bool has_rows_of_lance,
                           Error *error) {
    Changes changes = changes_in(log, state->latest->manifest.message);
    uint64_t first = snapshot_version(state->latest), end = first;
    // Only the time of its file says on which side such an entry was written, and a copy has
    // another.
    if (changes.replaced && has_rows_of_lance)
        return fail(error,
                    "%s: column \"%s\" was dropped and added again beside unflushed rows of Lance, "
                    "which a copy could not tell apart. Flush them first",
                    state->source->uri, changes.replaced);
    for (size_t i = 0; changes.was_renamed_or_added && i < log->versions.count; i++)
        if (log->versions.items[i].exists)
            first = size_min(first, log->versions.items[i].version);
    VersionList versions = {0};
    bool ok = first == end || versions_list(state->source, NULL, VERSIONS_ALL, &versions, error);
    for (size_t i = 0; ok && i < versions.count && versions.items[i].number < end; i++)
        ok = versions.items[i].number < first ||
             version_copy_by_number(state, versions.items[i].number, error);
    versions_free(&versions);
    return ok;
}

bool history_copy(State *state, Error *error) {
    BaseTable base = {0};
    bool has_rows_of_lance = false, ok = base_table_init(&base, state->latest, error);
    for (size_t i = 0; ok && i < state->shards.count; i++)
        ok = read_entries(&base, &state->shards.items[i], &has_rows_of_lance, error);
    ok = ok && for_each_shard(state, state->source, open_sstables, error);
    base_table_free(&base);
    const SchemaLog *log = state->latest->manifest.schema_log;
    return ok && (!log || copy_consulted(state, log, has_rows_of_lance, error));
}
