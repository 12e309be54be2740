// The versions that a MemWAL needs for what they say, and not for their files.
#include "upkeep/cleanup/steps.h"

#include "memwal/sstable/hidden.h"
#include "memwal/sstable/sstable_rows.h"
#include "memwal/view/base_table.h"
#include "memwal/wal/entry.h"
#include "table/history/schema_log.h"
#include "upkeep/disable/disable.h"

// Its marks are the ones that the clone inherited, and that may hide SSTables.
bool mem_wal_hold_origin(CleanupPlan *plan, Error *error) {
    Node *file = main_of(plan)->history.items->node;
    Manifest oldest = {0};
    MemWalIndex index;
    uint64_t operation = 0;
    bool ok = manifest_open(plan->census.store, file->key, &oldest, error) &&
              mem_wal_index_read(&oldest, &index, error) &&
              (!index.mark_count || manifest_operation(&oldest, &operation, error));
    // What cannot be read now may be such a version all the same.
    file->need.is_held |= !ok || operation == OPERATION_CLONE;
    manifest_close(&oldest);
    return ok || !error_ends_query(error);
}

// Only the history tells rows that were given up from rows that an older Lance cut off.
static bool has_rows_in_another_directory(const Dataset *main) {
    bool has_id = mem_wal_directory_has_id(&main->mem_wal.directory);
    MemWalDirectory other;
    for (const Node *child = first_child(main->root); child; child = child->next_sibling)
        if (is_mem_wal_directory(child, &other) && mem_wal_directory_has_id(&other) != has_id &&
            directory_may_hold_rows(child))
            return true;
    return false;
}

// The WAL entries and the manifests of SSTables whose rows are not in the base table.
static bool find_pending(const Census *census, Nodes *files, Error *error) {
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        Node *entry = census->tree.nodes.items[i];
        if (entry->kind == KIND_WAL && entry->state == STATE_LIVE &&
            entry->info.size > WAL_LARGEST_FENCE_BYTES &&
            entry->parent->parent->parent->parent == census->tree.root &&
            !node_push(files, entry, error))
            return false;
    }
    for (size_t i = 0; i < census->sstables.count; i++) {
        const CensusSstable *sstable = &census->sstables.items[i];
        if (!sstable->dataset->branch && !node_push(files, sstable->manifest, error))
            return false;
    }
    return true;
}

// A column may yet be renamed or replaced, and is then followed back to that version.
static uint64_t version_when_written(const Dataset *main, const Nodes *pending) {
    Instant oldest = {INT64_MAX};
    for (size_t i = 0; i < pending->count; i++)
        if (instant_compare(pending->items[i]->info.modified, oldest) < 0)
            oldest = pending->items[i]->info.modified;
    size_t place = 0;
    while (place + 1 < main->history.count &&
           instant_compare(main->history.items[place + 1].node->info.modified, oldest) < 0)
        place++;
    return main->history.items[place].number;
}

static bool read_as_select_does(void *context, Node *file, size_t index, StoreRequest *request,
                                Error *error) {
    const BaseTable *base = context;
    Snapshot *snapshot = base->snapshot;
    (void)index;
    if (request->error.kind != ERROR_NONE) {
        *error = request->error;
        return false;
    }
    WalEntry entry;
    if (file->kind == KIND_WAL)
        return wal_entry_read_rows(buffer_bytes(&request->data), request->info.modified,
                                   &snapshot->manifest, &base->wal_schema->stored, NULL, &entry,
                                   error);
    OpenSstable sstable = {&snapshot->manifest};
    bool ok = sstable_open_from(snapshot->store, request, &snapshot->schema, &sstable, error);
    sstable_close(&sstable);
    return ok;
}

// A writer of Lance keeps its schema after the table's has changed, so its rows may need versions
// from long before their time. The reader's log shows how far back it had to look. Where the rows
// cannot be read, every version stays.
static bool keep_what_readers_consult(Store *store, const Nodes *pending, uint64_t *first_kept,
                                      Error *error) {
    Snapshot *snapshot = NULL;
    BaseTable base = {0};
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_WAL_ENTRY_BYTES};
    bool opened = snapshot_open(store, NULL, TABLE_READ, &snapshot, error) &&
                  base_table_init(&base, snapshot, error);
    bool ok = opened && (base.wal_schema || fail(error, "MemWAL is not on")) &&
              nodes_request_each(pending, &shape, read_as_select_does, &base, error);
    const SchemaLog *log = ok ? snapshot->manifest.schema_log : NULL;
    if (!ok)
        *first_kept = 0;
    for (size_t i = 0; log && i < log->versions.count; i++)
        if (log->versions.items[i].exists)
            *first_kept = size_min(*first_kept, log->versions.items[i].version);
    base_table_free(&base);
    snapshot_release(snapshot);
    return ok || !error_ends_query(error);
}

// A receipt takes the place of the versions that show an SSTable to be compacted. Nothing takes the
// place of those that show one to be hidden.
static bool vet_shard(CleanupPlan *plan, const CensusShard *shard, Inheritance *inheritance,
                      uint64_t *first_kept, Error *error) {
    const ShardManifest listing = {shard->shard, .message = (Pb__ShardManifest *)shard->latest};
    HiddenSearch search = {inheritance, &plan->census.datasets.items->head, &listing,
                           shard->compaction_mark};
    const Pb__Sstable *unproved;
    if (shard->dataset->branch || !shard->manifests.count)
        return true;
    if (shard->latest && sstables_check_none_hidden(&search, &unproved, error))
        return unproved ||
               sstables_want_receipts(&search, &plan->census.tree.memory, &plan->receipts, error);
    *first_kept = 0;
    return !shard->latest || !error_ends_query(error);
}

static bool keep_for_strays(const CleanupPlan *plan, uint64_t *first_kept, Error *error) {
    MemWalDirectory directory;
    for (const Node *child = first_child(main_of(plan)->root); child; child = child->next_sibling)
        if (is_mem_wal_directory(child, &directory) &&
            !mem_wal_keep_for_strays(plan->census.store, directory, first_kept, error))
            return false;
    return true;
}

bool mem_wal_keep_history(CleanupPlan *plan, bool has_one_schema, uint64_t *first_kept,
                          Error *error) {
    const Census *census = &plan->census;
    const Dataset *main = main_of(plan);
    if (!main->mem_wal.details)
        return keep_for_strays(plan, first_kept, error);
    if (has_rows_in_another_directory(main))
        return plan_pass_over(
            plan,
            "a MemWAL directory that the table does not use holds rows, and only "
            "old versions show whether they were given up; move it out of the table",
            error);
    Nodes pending = {0};
    Inheritance inheritance = {0};
    bool ok = find_pending(census, &pending, error);
    if (ok && pending.count) {
        *first_kept = version_when_written(main, &pending);
        ok =
            has_one_schema || keep_what_readers_consult(census->store, &pending, first_kept, error);
    }
    for (size_t i = 0; ok && i < census->shards.count; i++)
        ok = vet_shard(plan, &census->shards.items[i], &inheritance, first_kept, error);
    inheritance_free(&inheritance);
    VECTOR_FREE(&pending);
    return ok;
}
