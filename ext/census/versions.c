// Finds the manifests of a branch, and reads them newest first.
#include "census/steps.h"

#include "table/flags.h"
#include "util/text.h"

#define FLAG_OVERLAY_FILES FLAG_BIT(6)

bool flags_are_understood(const Pb__Manifest *message) {
    uint64_t understood = FLAGS_SUPPORTED | FLAG_OVERLAY_FILES;
    return !((message->reader_flags | message->writer_flags) & ~understood);
}

bool version_number_parse(const char *name, uint64_t *number) {
    Version version;
    if (!version_name_parse(name, &version))
        return false;
    *number = version.number;
    return true;
}

static bool is_detached(const char *name) {
    return name[0] == 'd' &&
           strcmp(name + 1 + strspn(name + 1, "0123456789"), MANIFEST_SUFFIX) == 0;
}

// With an external commit store, `NAME.manifest-UUID` is the version until it is copied to NAME.
// Even then that store may still point at it.
static void judge_odd_name(Census *census, Node *file) {
    const char *suffix = strstr(file->name, MANIFEST_SUFFIX);
    if (!suffix || file->kind == KIND_TEMPORARY)
        return;
    const char *rest = suffix + strlen(MANIFEST_SUFFIX);
    ShardId uuid;
    if (*rest == '-' && shard_id_parse(bytes_of_text(rest + 1), &uuid)) {
        file->kind = KIND_STAGED_MANIFEST;
        file->reason = "a commit store outside the table may point at it";
    }
    Bytes published = {(const uint8_t *)file->path, (size_t)(rest - file->path)};
    if (!*rest || !name_map_find(&census->tree.by_path, published))
        census->doubts[DOUBT_MANIFEST_STAGED] = true;
}

bool versions_gather(Census *census, Dataset *dataset, Error *error) {
    if (!numbered_children(dataset->versions, version_number_parse, &dataset->history, error))
        return false;
    suspect_temporary_files(dataset->versions);
    for (Node *file = first_child(dataset->versions); file; file = file->next_sibling) {
        Version version;
        bool is_numbered = version_name_parse(file->name, &version);
        dataset->old_names += is_numbered && version.old_naming;
        if (is_numbered || is_detached(file->name)) {
            file->kind = KIND_MANIFEST;
            file->need.is_held = dataset->branch || !is_numbered;
        } else if (strcmp(file->path + strlen(dataset->root->path), VERSION_HINT_KEY) == 0) {
            node_claim(file, KIND_HINT, STATE_LIVE);
        } else {
            judge_odd_name(census, file);
        }
    }
    Node *copy = file_tree_find(&census->tree, dataset->root, LATEST_MANIFEST_KEY);
    if (copy)
        node_claim(copy, KIND_MANIFEST, STATE_LIVE);
    census->doubts[DOUBT_BRANCH_EMPTY] |= dataset->is_named && !dataset->history.count;
    return dataset->history.count || dataset->branch ||
           fail_as(error, ERROR_ABSENT, "%s: the table's manifests are gone", census->store->uri);
}

typedef struct {
    Census *census;
    Dataset *dataset;
    const VersionObserver *observer;
    Manifest manifest;
    KnownFragments known;
} VersionReading;

// Takes the failure in `error`.
static bool note_failure(VersionReading *reading, Node *file, Error *error) {
    Census *census = reading->census;
    if (was_deleted(file, error)) {
        file->present = false;
        census->overtaken |= file == highest_numbered(&reading->dataset->history).node;
        census->doubts[DOUBT_CLEANUP_RUNNING] = true;
        return true;
    }
    census->doubts[DOUBT_MANIFEST_UNREADABLE] = true;
    file->state = STATE_UNKNOWN;
    file->reason = "it is unreadable";
    return census_note(census, &file->damage, error);
}

// Also decides whether the version's files must exist. Lance's cleanup removes an old version's
// transaction file first, then its other files, and its manifest last.
static bool add_transaction(VersionReading *reading, Dependent *dependent, Error *error) {
    Census *census = reading->census;
    const Pb__Manifest *message = reading->manifest.message;
    const char *name = message->transaction_file;
    if (!name[0] || !store_key_is_safe(name) || text_ends_with(name, "/"))
        return true;
    Node *file = census_node(census, dependent->root->path, TRANSACTIONS_DIRECTORY, name, error);
    if (!file)
        return false;
    if (dependent->need.by == NEEDED_BY_NONE && file->present && reading->dataset->is_named)
        dependent->need.by = NEEDED_BY_OLD;
    bool is_inline = message->has_transaction_section || message->has_newer_transaction_section;
    NeededBy needed_by =
        dependent->state == STATE_LIVE && !is_inline ? NEEDED_BY_RETAINED : NEEDED_BY_NONE;
    return dependent_add_file(census, dependent, file, KIND_TRANSACTION, needed_by, error);
}

static bool add_version(VersionReading *reading, Node *file, bool is_head, Error *error) {
    Census *census = reading->census;
    const Dataset *dataset = reading->dataset;
    Referrer *referrer = ARENA_ARRAY(&census->tree.memory, Referrer, 1);
    if (!referrer)
        return fail_no_memory(error);
    *referrer = (Referrer){dataset->branch, reading->manifest.message->version};
    NeededBy needed_by = is_head || file->need.pins ? NEEDED_BY_RETAINED : NEEDED_BY_NONE;
    Dependent dependent = {dataset->root, .state = is_head ? STATE_LIVE : STATE_HISTORY,
                           .need = {needed_by, referrer, file->need.pins, file->need.is_held}};
    return dependent_add_file(census, &dependent, file, KIND_MANIFEST, NEEDED_BY_NONE, error) &&
           add_transaction(reading, &dependent, error) &&
           dependent_add_manifest(census, &dependent, file, &reading->manifest, &reading->known,
                                  error);
}

static bool adopt_head(VersionReading *reading, Error *error) {
    Dataset *dataset = reading->dataset;
    dataset->head = reading->manifest;
    reading->manifest = (Manifest){0};
    reading->census->doubts[DOUBT_IS_BRANCH] |= !dataset->branch && dataset->head.message->branch;
    if (mem_wal_index_read(&dataset->head, &dataset->mem_wal, error))
        return true;
    dataset->mem_wal = (MemWalIndex){0};
    reading->census->doubts[DOUBT_MEM_WAL_INDEX] = true;
    return census_note(reading->census, &dataset->mem_wal_damage, error);
}

static bool read_version(void *context, Node *file, size_t index, StoreRequest *request,
                         Error *error) {
    VersionReading *reading = context;
    Census *census = reading->census;
    Dataset *dataset = reading->dataset;
    Manifest *manifest = &reading->manifest;
    const VersionObserver *observer = reading->observer;
    bool is_head = index < dataset->history.count && !dataset->head.message && dataset->is_named;
    if (!manifest_open_from(census->store, request, manifest, error))
        return note_failure(reading, file, error);
    bool has_right_number = manifest_check_version(manifest, error);
    census->doubts[DOUBT_MANIFEST_MISNAMED] |= !has_right_number;
    census->doubts[DOUBT_FLAG] |= !flags_are_understood(manifest->message);
    dataset->has_managed_blobs |= (manifest->message->reader_flags & FLAG_MANAGED_BLOBS) != 0;
    if (!add_version(reading, file, is_head, error) ||
        (observer && !observer->visit(observer->context, file, manifest, is_head, error)))
        return note_failure(reading, file, error);
    dataset->head_is_latest |= is_head && index == 0 && has_right_number;
    return !is_head || adopt_head(reading, error);
}

bool versions_read(Census *census, Dataset *dataset, const VersionObserver *observer,
                   Error *error) {
    VersionReading reading = {census, dataset, observer};
    Nodes files = {0};
    bool ok = true;
    for (size_t i = dataset->history.count; ok && i-- > 0;)
        ok = node_push(&files, dataset->history.items[i].node, error);
    for (Node *file = first_child(dataset->versions); ok && file; file = file->next_sibling)
        ok = !is_detached(file->name) || node_push(&files, file, error);
    if (census->scope == CENSUS_LATEST)
        files.count = size_min(files.count, 1);
    StoreRequest shape = {0};
    window_request(census->store, NULL, &shape);
    ok = ok && nodes_request_each(&files, &shape, read_version, &reading, error);
    VECTOR_FREE(&files);
    manifest_close(&reading.manifest);
    known_fragments_free(&reading.known);
    return ok;
}
