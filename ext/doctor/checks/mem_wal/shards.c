// Reads the latest manifest of each shard, and checks the shard's files against it.
#include "doctor/checks/mem_wal/shard.h"
#include "doctor/inventory/verdicts.h"
#include "memwal/shard/manifest.h"

typedef struct {
    Inventory *inventory;
    SurveyedShards *shards;
    PendingSstables pending;
    Arena scratch;
} ShardCheck;

static void claim_manifests(const Inventory *inventory, const SurveyedShard *shard,
                            bool is_readable) {
    Node *latest = latest_shard_manifest(shard).node;
    for (size_t i = 0; i < shard->manifests.count; i++) {
        Node *file = shard->manifests.items[i].node;
        FileState state = file == latest ? STATE_LIVE : STATE_HISTORY;
        node_claim(file, KIND_SHARD_MANIFEST, is_readable ? state : STATE_UNKNOWN);
    }
    Node *hint = file_tree_find(&inventory->tree, latest->parent, SHARD_HINT_NAME);
    if (hint)
        node_claim(hint, KIND_HINT, STATE_LIVE);
    if (is_readable)
        suspect_temporary_files(latest->parent);
    else
        shard->directory->reason = "the latest manifest of its shard is unreadable";
}

// What makes a writer refuse to claim the shard.
static bool check_writable(Inventory *inventory, const Node *file,
                           const Pb__ShardManifest *manifest, Error *error) {
    uint64_t counters = manifest->version | manifest->writer_epoch | manifest->replay_after |
                        manifest->current_generation;
    const char *cause = manifest->status == SHARD_SEALED
                            ? "it is sealed, as when its table is being dropped"
                        : manifest->status != SHARD_ACTIVE ? "its status is unknown to this library"
                        : counters > INT64_MAX ? "a counter in its manifest is implausibly large"
                                               : NULL;
    return !cause || report(error, inventory, CODE_SHARD_NOT_WRITABLE, file->path,
                            "no writer can claim the shard: %s", cause);
}

static bool check_shard(void *context, Node *file, size_t index, StoreRequest *request,
                        Error *error) {
    ShardCheck *check = context;
    Inventory *inventory = check->inventory;
    SurveyedShard *shard = &check->shards->items[index];
    uint64_t version = latest_shard_manifest(shard).number;
    const Pb__ShardManifest *manifest = NULL;
    arena_reset(&check->scratch);
    if (request->error.kind != ERROR_NONE)
        *error = request->error;
    else
        manifest =
            shard_manifest_decode(buffer_bytes(&request->data), version, &check->scratch, error);
    claim_manifests(inventory, shard, manifest != NULL);
    shard->writer_epoch = manifest ? manifest->writer_epoch : 0;
    if (manifest)
        return check_writable(inventory, file, manifest, error) &&
               check_wal_positions(inventory, shard, manifest, error) &&
               check_sstable_entries(inventory, shard, manifest, &check->pending, error);
    if (was_deleted(file, error)) {
        file->present = false;
        inventory->overtaken = true;
        return true;
    }
    return !error_ends_query(error) &&
           report(error, inventory, CODE_SHARD_MANIFEST_UNREADABLE, file->path,
                  "version %" PRIu64 ", the latest: %s", version, error->message);
}

bool check_shards(Inventory *inventory, SurveyedShards *shards, Error *error) {
    ShardCheck check = {inventory, shards};
    Nodes files = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = node_push(&files, latest_shard_manifest(&shards->items[i]).node, error);
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_MESSAGE_BYTES};
    ok = ok && nodes_request_each(&files, &shape, check_shard, &check, error) &&
         check_sstable_manifests(inventory, &check.pending, error);
    VECTOR_FREE(&files);
    VECTOR_FREE(&check.pending.manifests);
    VECTOR_FREE(&check.pending.physical_rows);
    arena_free(&check.scratch);
    return ok;
}
