// The rows of a MemWAL that we have turned off, which only the versions from before need. Its
// manifests and fences stay, since they keep out a writer that is still open.
#include "upkeep/cleanup/steps.h"

#include "memwal/wal/entry.h"
#include "upkeep/seal/seal.h"

typedef struct {
    CleanupPlan *plan;
    bool goes_now;
} Choice;

static bool choose_below(Choice choice, Node *node, Error *error) {
    if (node->is_link || file_is_needed(node, 0))
        return true;
    for (Node *child = first_child(node); child; child = child->next_sibling)
        if (!choose_below(choice, child, error))
            return false;
    return node->is_directory || files_add(choice.plan, node, choice.goes_now, error);
}

static bool choose_in_shard(Choice choice, const Node *shard, const Pb__ShardManifest *latest,
                            Error *error) {
    const Node *wal = file_tree_find(&choice.plan->census.tree, shard, SHARD_WAL_DIRECTORY "/");
    uint64_t position;
    for (Node *child = first_child(shard); child; child = child->next_sibling)
        if (child->kind == KIND_SSTABLE && !choose_below(choice, child, error))
            return false;
    for (Node *entry = first_child(wal); entry; entry = entry->next_sibling)
        if (wal_entry_name_parse(entry->name, &position) && position <= latest->replay_after &&
            entry->info.size > WAL_LARGEST_FENCE_BYTES && !choose_below(choice, entry, error))
            return false;
    return true;
}

static bool choose_in_directory(Choice choice, const Node *top, MemWalDirectory directory,
                                Error *error) {
    Arena memory = {0};
    bool ok = true;
    for (const Node *child = first_child(top); ok && child; child = child->next_sibling) {
        DirectoryName name;
        Shard shard = {directory};
        ShardManifest latest;
        if (!node_directory_name(child, &name) || !shard_directory_name_parse(name.text, &shard.id))
            continue;
        if (!shard_manifest_read(choice.plan->census.store, shard, SHARD_MANIFEST_LATEST, &memory,
                                 &latest, error))
            ok = !error_ends_query(error);
        else if (latest.message && shard_is_sealed_by_us(latest.message))
            ok = choose_in_shard(choice, child, latest.message, error);
    }
    arena_free(&memory);
    return ok;
}

bool sealed_shards_choose(CleanupPlan *plan, uint64_t last_user, uint64_t first_kept_later,
                          Error *error) {
    Choice choice = {plan, last_user < plan->first_kept};
    MemWalDirectory directory;
    if (last_user >= first_kept_later)
        return true;
    for (const Node *top = first_child(main_of(plan)->root); top; top = top->next_sibling)
        if (is_mem_wal_directory(top, &directory) &&
            !choose_in_directory(choice, top, directory, error))
            return false;
    return true;
}

size_t key_sstable_length(const char *key) {
    char parts[3][sizeof(ShardKey)];
    MemWalDirectory directory;
    uint64_t generation;
    size_t end = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t length = strcspn(key + end, "/");
        if (!key[end + length] || length >= sizeof parts[i])
            return 0;
        memcpy(parts[i], key + end, length);
        parts[i][length] = '\0';
        end += length + 1;
    }
    return mem_wal_directory_name_parse(parts[0], &directory) &&
                   sstable_directory_name_parse(parts[2], &generation)
               ? end - 1
               : 0;
}
