// Judges the MemWAL directory that each branch uses, and those that it does not.
#include "doctor/checks/checks.h"

#include "memwal/shard/cut_off.h"
#include "memwal/shard/our_seal.h"
#include "memwal/shard/sharding.h"

// Readers take it for an empty directory, so a volume that is not mounted would hide its rows.
static bool check_leads_to_directory(Findings *findings, const Census *census, const Node *node,
                                     Error *error) {
    return node->unreachable || !census->store->traits.has_directories ||
           report(error, findings, CODE_FILE_UNREADABLE, node->path,
                  "it should be a directory, and is %s",
                  node->is_link ? "a link that leads to none" : "a file");
}

static bool check_shard_count(Findings *findings, const Census *census, const Dataset *dataset,
                              const Node *mem_wal, Error *error) {
    size_t count = 0;
    for (size_t i = 0; i < census->shards.count; i++)
        count +=
            census->shards.items[i].dataset == dataset && census->shards.items[i].manifests.count;
    Sharding sharding;
    if (count < 2 || !dataset->head_is_latest || !dataset_has_primary_key(dataset))
        return true;
    if (!sharding_parse(dataset->mem_wal.details, &sharding, error))
        return !error_ends_query(error);
    return sharding.kind != SHARDING_UNSHARDED ||
           report(error, findings, CODE_SHARDS_ON_UNSHARDED_TABLE, mem_wal->path,
                  "the table is unsharded but has %zu shards, so a key may lie in two and a delete "
                  "may miss it",
                  count);
}

static bool check_in_use(Findings *findings, const Census *census, const Dataset *dataset,
                         const Node *mem_wal, Error *error) {
    ShardId id;
    for (const Node *child = first_child(mem_wal); child; child = child->next_sibling)
        if (child->is_link && shard_directory_name_parse(child->name, &id) &&
            !check_leads_to_directory(findings, census, child, error))
            return false;
    return check_shard_count(findings, census, dataset, mem_wal, error);
}

// We sealed every shard that there was, so an open one beside them is a stale handle's.
static bool find_stray(Store *store, MemWalDirectory directory, bool *found, Error *error) {
    ShardList shards = {0};
    Arena memory = {0};
    bool ok = shard_list(store, directory, &shards, error), has_sealed = false, has_open = false;
    for (size_t i = 0; ok && i < shards.count; i++) {
        ShardManifest latest;
        ok = shard_manifest_read(store, shards.items[i], SHARD_MANIFEST_LATEST, &memory, &latest,
                                 error);
        has_sealed |= ok && latest.message && shard_is_sealed_by_us(latest.message);
        has_open |= ok && latest.message && latest.message->status == SHARD_ACTIVE;
    }
    *found = has_sealed && has_open;
    arena_free(&memory);
    VECTOR_FREE(&shards);
    return ok || !error_ends_query(error);
}

static bool check_unused(Findings *findings, const Census *census, const Dataset *dataset,
                         const Node *directory, const MemWalDirectory *parsed, Error *error) {
    if (dataset->mem_wal_damage || !dataset->head_is_latest)
        return true;
    UnusedDirectory unused = {dataset->branch, dataset->head.message->version,
                              dataset->mem_wal.directory, *parsed, directory->info.modified};
    if (dataset->mem_wal.details && directory_may_hold_rows(directory) &&
        !unused_directory_check(census->store, &unused, error) &&
        (error->kind == ERROR_CUT_OFF || error_ends_query(error)))
        return report_error(findings, CODE_MEM_WAL_CUT_OFF, directory->path, error);
    bool has_stray = false;
    if (!dataset->mem_wal.details && !dataset->branch &&
        !find_stray(census->store, *parsed, &has_stray, error))
        return false;
    return report(error, findings, CODE_MEM_WAL_ABANDONED, directory->path,
                  "the latest version does not use this MemWAL directory, so no reader sees "
                  "its rows%s",
                  has_stray ? ". A writer has made a shard here since MemWAL was turned off: stop "
                              "it, and run lance_disable_mem_wal again"
                            : "");
}

static bool check_dataset(Findings *findings, const Census *census, const Dataset *dataset,
                          Error *error) {
    const char *in_use = dataset->mem_wal.details ? dataset->mem_wal.directory.name : "";
    for (const Node *child = first_child(dataset->root); child; child = child->next_sibling) {
        MemWalDirectory parsed;
        if (is_mem_wal_directory(child, &parsed) &&
            !(strcmp(parsed.name, in_use) == 0
                  ? check_in_use(findings, census, dataset, child, error)
                  : check_unused(findings, census, dataset, child, &parsed, error)))
            return false;
        if (strcmp(child->name, in_use) == 0 &&
            !check_leads_to_directory(findings, census, child, error))
            return false;
    }
    return !dataset->mem_wal_damage || report(error, findings, CODE_MEM_WAL_INDEX_UNREADABLE,
                                              dataset->head.key, "%s", dataset->mem_wal_damage);
}

bool check_mem_wal_directories(Findings *findings, const Census *census, Error *error) {
    for (size_t i = 0; i < census->datasets.count; i++)
        if (!check_dataset(findings, census, &census->datasets.items[i], error))
            return false;
    return true;
}
