// Finds the shards in each MemWAL directory, and reads the latest manifest of those in use.
#include "census/steps.h"

#include "memwal/shard/manifest.h"

bool is_mem_wal_directory(const Node *node, MemWalDirectory *parsed) {
    DirectoryName name;
    return node_directory_name(node, &name) && mem_wal_directory_name_parse(name.text, parsed);
}

bool directory_may_hold_rows(const Node *directory) {
    for (const Node *child = first_child(directory); child; child = child->next_sibling)
        if (child->kind == KIND_WAL || child->kind == KIND_SSTABLE ||
            directory_may_hold_rows(child))
            return true;
    return false;
}

static void name_kinds(const Node *shard, const Node *wal) {
    uint64_t number;
    DirectoryName name;
    for (Node *child = first_child(shard); child; child = child->next_sibling)
        if (node_directory_name(child, &name) && sstable_directory_name_parse(name.text, &number))
            child->kind = KIND_SSTABLE;
    for (Node *entry = first_child(wal); entry; entry = entry->next_sibling)
        if (wal_entry_name_parse(entry->name, &number))
            entry->kind = KIND_WAL;
}

static const Node *wal_of(const Census *census, const Node *shard) {
    return file_tree_find(&census->tree, shard, SHARD_WAL_DIRECTORY "/");
}

static bool add_shard(Census *census, const Dataset *dataset, Node *directory, ShardId id,
                      Error *error) {
    const uint64_t *mark = mem_wal_compacted_generation(&dataset->mem_wal, id);
    CensusShard *shard = VECTOR_PUSH(&census->shards);
    if (!shard)
        return fail_no_memory(error);
    *shard = (CensusShard){directory, {dataset->mem_wal.directory, id}, dataset, mark ? *mark : 0};
    bool ok =
        numbered_children(file_tree_find(&census->tree, directory, SHARD_MANIFEST_DIRECTORY "/"),
                          shard_manifest_name_parse, &shard->manifests, error) &&
        numbered_children(wal_of(census, directory), wal_entry_name_parse, &shard->wal, error);
    if (!shard->manifests.count)
        directory->reason = "its shard has no manifest";
    return ok;
}

bool shards_find(Census *census, const Dataset *dataset, Error *error) {
    for (Node *top = first_child(dataset->root); top; top = top->next_sibling) {
        MemWalDirectory parsed;
        if (!is_mem_wal_directory(top, &parsed))
            continue;
        bool in_use =
            dataset->mem_wal.details && strcmp(parsed.name, dataset->mem_wal.directory.name) == 0;
        if (!in_use)
            top->reason =
                dataset->head_is_latest && !dataset->mem_wal_damage
                    ? "the latest version does not name this MemWAL directory"
                    : "the latest version, which may use this MemWAL directory, is unreadable";
        for (Node *child = first_child(top); child; child = child->next_sibling) {
            DirectoryName name;
            ShardId id;
            if (!node_directory_name(child, &name) || !shard_directory_name_parse(name.text, &id))
                continue;
            name_kinds(child, wal_of(census, child));
            if (in_use && !add_shard(census, dataset, child, id, error))
                return false;
        }
    }
    return true;
}

static void claim_files(const Census *census, const CensusShard *shard, const Node *latest) {
    for (size_t i = 0; i < shard->manifests.count; i++) {
        Node *file = shard->manifests.items[i].node;
        FileState state = file == latest ? STATE_LIVE : STATE_HISTORY;
        node_claim(file, KIND_SHARD_MANIFEST, shard->latest ? state : STATE_UNKNOWN);
    }
    if (!shard->latest)
        return;
    for (size_t i = 0; i < shard->wal.count; i++)
        node_claim(shard->wal.items[i].node, KIND_WAL,
                   shard->wal.items[i].number <= shard->latest->replay_after ? STATE_HISTORY
                                                                             : STATE_LIVE);
    suspect_temporary_files(latest->parent);
    suspect_temporary_files(wal_of(census, shard->directory));
}

typedef struct {
    Census *census;
    CensusShard *next;
} ShardReading;

static bool read_shard(void *context, Node *file, size_t index, StoreRequest *request,
                       Error *error) {
    ShardReading *reading = context;
    Census *census = reading->census;
    (void)index;
    while (!reading->next->manifests.count)
        reading->next++;
    CensusShard *shard = reading->next++;
    if (request->error.kind != ERROR_NONE)
        *error = request->error;
    else
        shard->latest = shard_manifest_decode(buffer_bytes(&request->data),
                                              highest_numbered(&shard->manifests).number,
                                              &census->tree.memory, error);
    claim_files(census, shard, file);
    if (shard->latest)
        return sstables_account_for(census, shard, error);
    shard->directory->reason = "the latest manifest of its shard is unreadable";
    if (!was_deleted(file, error))
        return census_note(census, &file->damage, error);
    file->present = false;
    census->overtaken = true;
    return true;
}

bool shards_read(Census *census, Error *error) {
    Nodes files = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < census->shards.count; i++) {
        Node *latest = highest_numbered(&census->shards.items[i].manifests).node;
        ok = !latest || node_push(&files, latest, error);
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_MESSAGE_BYTES};
    ok = ok && nodes_request_each(&files, &shape, read_shard,
                                  &(ShardReading){census, census->shards.items}, error);
    VECTOR_FREE(&files);
    return ok;
}
