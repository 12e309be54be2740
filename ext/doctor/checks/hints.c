// The version hints of branches and shards. A hint is replaced after each commit.
#include "doctor/checks/checks.h"

#include "memwal/shard/publish.h"
#include "util/json_reader.h"
#include "util/limits.h"

#include <stdio.h>

enum {
    COMMIT_SECONDS = 600, // for so long after a manifest, its hint may still be on its way
};

typedef struct {
    Code code;
    NumberedNode latest;
    const SurveyedShard *shard; // NULL for a branch
} Expectation;

typedef struct {
    Inventory *inventory;
    SurveyGoal goal;
    Nodes files;
    VECTOR(Expectation) expectations;
    Arena scratch;
} Hints;

typedef struct {
    const char *path;
    bool exists;
    bool is_valid;
    uint64_t version;
    Instant modified;
} Hint;

static bool parse_hint(Bytes content, Arena *scratch, Hint *hint, Error *error) {
    JsonMember version = {.name = "version"};
    arena_reset(scratch);
    if (!json_members_read(content, &version, 1, scratch, error))
        return !error_ends_query(error);
    hint->is_valid = version.kind == MEMBER_INTEGER;
    hint->version = hint->is_valid ? version.integer : 0;
    return true;
}

// Where Lance 13 ends up: it starts at the hinted version or else at the bottom, and probes upward.
static uint64_t version_found_by_probing(const SurveyedShard *shard, const Hint *hint) {
    const NumberedNode *manifests = shard->manifests.items;
    uint64_t found = 0;
    for (size_t i = 0; i < shard->manifests.count; i++)
        if (manifests[i].number == hint->version ||
            manifests[i].number - found <= LANCE_PROBE_WIDTH)
            found = manifests[i].number;
    return found;
}

static bool may_be_on_its_way(const Inventory *inventory, const Hint *hint, StoreInfo manifest) {
    Instant written = hint->modified, committed = manifest.modified;
    bool is_newer = written.seconds != committed.seconds ? written.seconds > committed.seconds
                                                         : written.nanos > committed.nanos;
    return !is_newer && !is_older_than(inventory, manifest, COMMIT_SECONDS);
}

// A writer does not wait for a bucket that is too busy to take a shard's hint.
static bool may_be_skipped(const Inventory *inventory, const Expectation *expected) {
    return expected->shard && !inventory->store->traits.cheap_requests;
}

static bool judge(const Hints *hints, const Expectation *expected, const Hint *hint, Error *error) {
    Inventory *inventory = hints->inventory;
    uint64_t latest = expected->latest.number;
    bool is_ahead = hint->version > latest;
    if (hints->goal == SURVEY_FILES && !is_ahead)
        return true;
    uint64_t found = expected->shard ? version_found_by_probing(expected->shard, hint) : latest;
    // A running writer changes one of the two versions from one pass to the next.
    Finding finding = {expected->code, hint->path, latest << 32 ^ hint->version};
    char message[200];
    if (found != latest) {
        finding.code = CODE_SHARD_MANIFEST_UNREACHABLE;
        snprintf(message, sizeof message,
                 "the latest manifest is version %" PRIu64 ", but probing ends at version %" PRIu64,
                 latest, found);
    } else if (hint->exists && !hint->is_valid) {
        snprintf(message, sizeof message, "the hint is unreadable; the latest version is %" PRIu64,
                 latest);
    } else if (is_ahead ||
               (hint->exists && hint->version < latest && !may_be_skipped(inventory, expected) &&
                !may_be_on_its_way(inventory, hint, expected->latest.node->info))) {
        snprintf(message, sizeof message,
                 "the hint names version %" PRIu64 ", but the latest is %" PRIu64 "%s",
                 hint->version, latest, is_ahead ? "; a manifest may be lost" : "");
    } else {
        return true;
    }
    if (!findings_add(inventory->findings, finding, message, error))
        return false;
    if (is_ahead && findings_count(inventory->findings, finding))
        cast_doubt(inventory,
                   "a hint names a version whose manifest is gone, and which may list it");
    return true;
}

static bool check_hint(void *context, Node *file, size_t index, StoreRequest *request,
                       Error *error) {
    Hints *hints = context;
    Hint hint = {.path = file->path,
                 .exists = request->error.kind != ERROR_ABSENT,
                 .modified = request->info.modified};
    return (request->error.kind != ERROR_NONE ||
            parse_hint(buffer_bytes(&request->data), &hints->scratch, &hint, error)) &&
           judge(hints, &hints->expectations.items[index], &hint, error);
}

static bool expect(Hints *hints, const Node *root, const char *name, Expectation expected,
                   Error *error) {
    if (!expected.latest.node || !expected.latest.node->present)
        return true;
    Node *file = inventory_node(hints->inventory, root->path, name, "", error);
    return file && node_push(&hints->files, file, error) &&
           (VECTOR_APPEND(&hints->expectations, expected) || fail_no_memory(error));
}

bool check_hints(Inventory *inventory, const SurveyedShards *shards, SurveyGoal goal,
                 Error *error) {
    Hints hints = {inventory, goal};
    bool ok = true;
    for (size_t i = 0; ok && i < inventory->datasets.count; i++) {
        const Dataset *dataset = &inventory->datasets.items[i];
        Expectation expected = {CODE_VERSION_HINT_WRONG, {dataset->latest_number, dataset->latest}};
        ok = !dataset->is_named || expect(&hints, dataset->root, VERSION_HINT_KEY, expected, error);
    }
    for (size_t i = 0; ok && i < shards->count; i++) {
        const SurveyedShard *shard = &shards->items[i];
        Expectation expected = {CODE_SHARD_HINT_WRONG, latest_shard_manifest(shard), shard};
        ok = expect(&hints, shard->directory, SHARD_MANIFEST_DIRECTORY "/" SHARD_HINT_NAME,
                    expected, error);
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_SMALL_FILE_BYTES};
    ok = ok && nodes_request_each(&hints.files, &shape, check_hint, &hints, error);
    VECTOR_FREE(&hints.files);
    arena_free(&hints.scratch);
    VECTOR_FREE(&hints.expectations);
    return ok;
}
