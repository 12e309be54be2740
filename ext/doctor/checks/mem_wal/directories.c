// Finds the shards in a branch's MemWAL directory, and judges the directories that it does not use.
#include "doctor/checks/checks.h"

#include "memwal/shard/cut_off.h"
#include "memwal/shard/sharding.h"

// Gives each file of a shard its kind, and says whether any could hold rows.
static bool name_kinds(const Inventory *inventory, const Node *shard) {
    const Node *wal = file_tree_find(&inventory->tree, shard, SHARD_WAL_DIRECTORY "/");
    bool has_rows = false;
    uint64_t number;
    DirectoryName name;
    for (Node *child = first_child(shard); child; child = child->next_sibling) {
        if (node_directory_name(child, &name) && sstable_directory_name_parse(name.text, &number)) {
            child->kind = KIND_SSTABLE;
            has_rows = true;
        }
    }
    for (Node *entry = first_child(wal); entry; entry = entry->next_sibling) {
        if (wal_entry_name_parse(entry->name, &number)) {
            entry->kind = KIND_WAL;
            has_rows = true;
        }
    }
    return has_rows;
}

static bool is_shard(const Node *node, ShardId *id) {
    DirectoryName name;
    return node_directory_name(node, &name) && shard_directory_name_parse(name.text, id);
}

static bool add_shard(Inventory *inventory, SurveyedShard shard, SurveyedShards *shards,
                      Error *error) {
    Node *directory = shard.directory;
    const Node *manifests =
        file_tree_find(&inventory->tree, directory, SHARD_MANIFEST_DIRECTORY "/");
    const uint64_t *mark = mem_wal_compacted_generation(&shard.dataset->mem_wal, shard.id);
    shard.compaction_mark = mark ? *mark : 0;
    bool has_rows = name_kinds(inventory, directory);
    bool ok = numbered_children(manifests, shard_manifest_name_parse, &shard.manifests, error);
    if (ok && shard.manifests.count) {
        if (VECTOR_APPEND(shards, shard))
            return true;
        ok = fail_no_memory(error);
    }
    VECTOR_FREE(&shard.manifests);
    directory->reason = "its shard has no manifest";
    return ok &&
           (!has_rows || report(error, inventory, CODE_SHARD_MANIFEST_MISSING, directory->path,
                                "the shard has WAL entries or SSTables, but no manifest"));
}

// Readers take it for an empty directory, so a volume that is not mounted would hide its rows.
static bool check_leads_to_directory(Inventory *inventory, const Node *node, Error *error) {
    return node->unreachable || !inventory->store->traits.has_directories ||
           report(error, inventory, CODE_FILE_UNREADABLE, node->path,
                  "it should be a directory, and is %s",
                  node->is_link ? "a link that leads to none" : "a file");
}

static bool check_shard_count(Inventory *inventory, const Dataset *dataset, const Node *mem_wal,
                              size_t count, Error *error) {
    Sharding sharding;
    if (count < 2 || !dataset->head_is_latest || !dataset_has_primary_key(dataset))
        return true;
    if (!sharding_parse(dataset->mem_wal.details, &sharding, error))
        return !error_ends_query(error);
    return sharding.kind != SHARDING_UNSHARDED ||
           report(error, inventory, CODE_SHARDS_ON_UNSHARDED_TABLE, mem_wal->path,
                  "the table is unsharded but has %zu shards, so a key may lie in two and a delete "
                  "may miss it",
                  count);
}

static bool find_shards(Inventory *inventory, Dataset *dataset, const Node *mem_wal,
                        SurveyedShards *shards, Error *error) {
    size_t before = shards->count;
    for (Node *child = first_child(mem_wal); child; child = child->next_sibling) {
        SurveyedShard shard = {child, .dataset = dataset};
        if (is_shard(child, &shard.id) && !add_shard(inventory, shard, shards, error))
            return false;
        if (child->is_link && shard_directory_name_parse(child->name, &shard.id) &&
            !check_leads_to_directory(inventory, child, error))
            return false;
    }
    return check_shard_count(inventory, dataset, mem_wal, shards->count - before, error);
}

static bool judge_unused(Inventory *inventory, const Dataset *dataset, Node *directory,
                         const MemWalDirectory *parsed, Error *error) {
    bool has_rows = false;
    ShardId id;
    for (const Node *child = first_child(directory); child; child = child->next_sibling)
        has_rows |= is_shard(child, &id) && name_kinds(inventory, child);
    directory->reason = "the latest version, which may use this MemWAL directory, is unreadable";
    if (!dataset->knows_mem_wal || !dataset->head_is_latest)
        return true;
    directory->reason = "the latest version does not name this MemWAL directory";
    UnusedDirectory unused = {dataset->branch, dataset->latest_number, dataset->mem_wal.directory,
                              *parsed, directory->info.modified};
    if (has_rows && dataset->mem_wal.details &&
        !unused_directory_check(inventory->store, &unused, error)) {
        const Error cause = *error;
        if (error->kind == ERROR_CUT_OFF)
            return report(error, inventory, CODE_MEM_WAL_CUT_OFF, directory->path, "%s",
                          cause.message);
        if (error_ends_query(error))
            return false;
    }
    return report(error, inventory, CODE_MEM_WAL_ABANDONED, directory->path,
                  "the latest version does not use this MemWAL directory, so no reader sees "
                  "its rows");
}

bool check_mem_wal_directories(Inventory *inventory, Dataset *dataset, SurveyedShards *shards,
                               Error *error) {
    const char *in_use = dataset->mem_wal.details ? dataset->mem_wal.directory.name : "";
    for (Node *child = first_child(dataset->root); child; child = child->next_sibling) {
        MemWalDirectory parsed;
        if (is_mem_wal_directory(child, &parsed) &&
            !(strcmp(parsed.name, in_use) == 0
                  ? find_shards(inventory, dataset, child, shards, error)
                  : judge_unused(inventory, dataset, child, &parsed, error)))
            return false;
        if (strcmp(child->name, in_use) == 0 && !check_leads_to_directory(inventory, child, error))
            return false;
    }
    return true;
}
