// Finds the shards of each branch and reads their latest manifests.
#include "doctor/look.h"

#include "memwal/shard/manifest.h"
#include "util/limits.h"

bool note_mem_wal(Look *look, Dataset *dataset, Manifest *manifest, Error *error) {
    const Pb__MemWalDetails *details;
    if (!manifest_mem_wal(manifest, &details, error) ||
        (details &&
         !mem_wal_index_from_details(details, &look->tree->memory, &dataset->index, error))) {
        cast_doubt(look, "the MemWAL index is unreadable");
        return report_error(look, CODE_MEM_WAL_INDEX_UNREADABLE, manifest->key, error);
    }
    dataset->index.details = NULL; // it does not outlive the manifest
    dataset->mem_wal = details ? MEM_WAL_ON : MEM_WAL_OFF;
    for (size_t i = 0; i < manifest->message->n_fields; i++)
        dataset->has_primary_key |= manifest->message->fields[i]->primary_key != 0;
    return true;
}

// Gives each file of a shard its kind, and says whether any could hold rows.
static bool name_kinds(const Look *look, const Node *shard) {
    const Node *wal = file_tree_find(look->tree, shard, SHARD_WAL_DIRECTORY "/");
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

static bool add_shard(Look *look, const Dataset *dataset, Node *directory, ShardId id,
                      Error *error) {
    const Node *manifests = file_tree_find(look->tree, directory, SHARD_MANIFEST_DIRECTORY "/");
    const uint64_t *mark = mem_wal_compacted_generation(&dataset->index, id);
    SurveyedShard shard = {directory, dataset, mark ? *mark : 0};
    bool has_rows = name_kinds(look, directory);
    bool ok = numbered_children(manifests, shard_manifest_name_parse, &shard.manifests, error);
    if (ok && shard.manifests.size) {
        buffer_append(&look->shards, &shard, sizeof shard);
        if (buffer_check(&look->shards, error))
            return true;
        ok = false;
    }
    buffer_free(&shard.manifests);
    directory->reason = "its shard has no manifest";
    return ok && (!has_rows || report(error, look, CODE_SHARD_MANIFEST_MISSING, directory->path,
                                      "the shard has WAL entries or SSTables, but no manifest"));
}

// Readers take it for an empty directory, so a volume that is not mounted would hide its rows.
static bool check_leads_to_directory(Look *look, const Node *node, Error *error) {
    return node->unreachable || look->store->remote ||
           report(error, look, CODE_FILE_UNREADABLE, node->path,
                  "it should be a directory, and is %s",
                  node->is_link ? "a link that leads to none" : "a file");
}

static bool find_shards(Look *look, const Dataset *dataset, Node *mem_wal, Error *error) {
    for (Node *child = first_child(mem_wal); child; child = child->next_sibling) {
        DirectoryName name;
        ShardId id;
        if (node_directory_name(child, &name) && shard_directory_name_parse(name.text, &id) &&
            !add_shard(look, dataset, child, id, error))
            return false;
        if (child->is_link && shard_directory_name_parse(child->name, &id) &&
            !check_leads_to_directory(look, child, error))
            return false;
    }
    return true;
}

static bool visit_mem_wal(Look *look, const Dataset *dataset, Node *directory, const char *name,
                          Error *error) {
    if (dataset->mem_wal == MEM_WAL_ON && strcmp(name, dataset->index.directory.name) == 0)
        return find_shards(look, dataset, directory, error);
    directory->reason = "the latest version does not name this MemWAL directory";
    return dataset->mem_wal == MEM_WAL_UNKNOWN ||
           report(
               error, look, CODE_MEM_WAL_ABANDONED, directory->path,
               "the latest version does not use this MemWAL directory, so no reader sees its rows");
}

static bool find_mem_wals(Look *look, const Dataset *dataset, Error *error) {
    for (Node *child = first_child(dataset->root); child; child = child->next_sibling) {
        MemWalDirectory parsed;
        if (is_mem_wal_directory(child, &parsed) &&
            !visit_mem_wal(look, dataset, child, parsed.name, error))
            return false;
        if (dataset->mem_wal == MEM_WAL_ON &&
            strcmp(child->name, dataset->index.directory.name) == 0 &&
            !check_leads_to_directory(look, child, error))
            return false;
    }
    return true;
}

static void claim_manifests(const Look *look, const SurveyedShard *shard, bool is_readable) {
    Node *latest = latest_shard_manifest(shard).node;
    for (size_t i = 0; i < BUFFER_COUNT(&shard->manifests, NumberedNode); i++) {
        Node *file = BUFFER_ITEMS(&shard->manifests, NumberedNode)[i].node;
        FileState state = file == latest ? STATE_LIVE : STATE_HISTORY;
        node_claim(file, KIND_SHARD_MANIFEST, is_readable ? state : STATE_UNKNOWN);
    }
    Node *hint = file_tree_find(look->tree, latest->parent, SHARD_HINT_NAME);
    if (hint)
        node_claim(hint, KIND_HINT, STATE_LIVE);
    if (is_readable)
        suspect_temporary_files(latest->parent);
    else
        shard->directory->reason = "the latest manifest of its shard is unreadable";
}

static bool check_shard(void *context, size_t index, StoreRequest *request, Error *error) {
    Look *look = context;
    const SurveyedShard *shard = &BUFFER_ITEMS(&look->shards, SurveyedShard)[index];
    NumberedNode latest = latest_shard_manifest(shard);
    const Pb__ShardManifest *manifest = NULL;
    arena_reset(&look->scratch);
    if (request->error.kind != ERROR_NONE)
        *error = request->error;
    else
        manifest = shard_manifest_decode(buffer_bytes(&request->data), latest.number,
                                         &look->scratch, error);
    claim_manifests(look, shard, manifest != NULL);
    if (manifest)
        return check_wal_positions(look, shard, manifest, error) &&
               check_sstable_entries(look, shard, latest.node->path, manifest, error);
    if (was_deleted(latest.node, error)) {
        latest.node->present = false;
        look->overtaken = true;
        return true;
    }
    return !error_ends_query(error) &&
           report(error, look, CODE_SHARD_MANIFEST_UNREADABLE, latest.node->path,
                  "version %" PRIu64 ", the latest: %s", latest.number, error->message);
}

bool check_shards(Look *look, Error *error) {
    for (size_t i = 0; i < BUFFER_COUNT(&look->datasets, Dataset); i++)
        if (!find_mem_wals(look, &BUFFER_ITEMS(&look->datasets, Dataset)[i], error))
            return false;
    Buffer files = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < BUFFER_COUNT(&look->shards, SurveyedShard); i++) {
        const SurveyedShard *shard = &BUFFER_ITEMS(&look->shards, SurveyedShard)[i];
        ok = node_push(&files, latest_shard_manifest(shard).node, error);
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_MESSAGE_BYTES};
    ok = ok && fetch_each(&files, &shape, check_shard, look, error);
    buffer_free(&files);
    return ok;
}
