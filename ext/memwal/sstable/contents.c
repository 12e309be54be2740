// Lists and reads the directories of many SSTables, ahead of the rows that show them.
#include "memwal/sstable/contents.h"

#include "table/flags.h"
#include "table/manifest_write.h"
#include "table/versions.h"

typedef struct {
    const Store *store;
    const ShardSstable *list;
    bool old_naming;
} Plan;

void sstable_contents_free(SstableContents *contents) {
    prefetch_free(&contents->listings);
    for (size_t i = 0; i < COUNT_OF(contents->manifests); i++)
        prefetch_free(&contents->manifests[i]);
    contents->commit_item = 0;
}

static const char *directory_key(const Plan *plan, size_t item, Arena *arena, Error *error) {
    const ShardManifest *manifest = plan->list[item].manifest;
    const char *path = plan->list[item].entry->path;
    const char *key = sstable_directory_key(manifest->shard, path, arena, error);
    if (!key) {
        ShardKey culprit = shard_manifest_key(manifest->shard, manifest->version);
        fail_in_object(error, plan->store, culprit.text);
    }
    return key;
}

static bool plan_listing(const void *context, size_t item, PrefetchPlan *planned, Error *error) {
    StoreRequest *request = planned->request;
    request->operation = STORE_LIST;
    request->recursive = request->details = true;
    request->key = directory_key(context, item, planned->keys, error);
    return request->key;
}

bool sstable_disk_bytes(SstableContents *contents, Store *store, const ShardSstable *list,
                        size_t item, size_t count, Count *bytes, Error *error) {
    const Plan plan = {store, list};
    const StoreRequest *request = prefetch_get_or_absent(
        &contents->listings, &(PrefetchList){store, count, plan_listing, &plan}, item, error);
    if (!request)
        return false;
    *bytes = (Count){.unknown = !request->listing.exists};
    for (size_t i = 0; i < request->listing.count; i++) {
        const StoreEntry *entry = &request->listing.entries[i];
        count_add(bytes, (Count){entry->is_directory ? 0 : entry->info.size});
    }
    return true;
}

// An SSTable is a table of one version.
static bool plan_manifest(const void *context, size_t item, PrefetchPlan *planned, Error *error) {
    const Plan *plan = context;
    StoreRequest *request = planned->request;
    Arena *arena = planned->keys;
    const char *directory = directory_key(plan, item, arena, error);
    if (!directory)
        return false;
    VersionKey name = version_key(NULL, (Version){1, plan->old_naming});
    window_request(plan->store, arena_printf(arena, "%s/%s", directory, name.text), request);
    return request->key || fail_no_memory(error);
}

static bool decode_commit(Store *store, StoreRequest *request, SstableCommit *commit,
                          Error *error) {
    Manifest manifest = {0};
    FragmentTotals totals;
    bool ok = manifest_open_from(store, request, &manifest, error) &&
              flags_check_reader(&manifest, error) && fragments_total(&manifest, &totals, error);
    if (ok) {
        const Pb__Timestamp *time = manifest.message->timestamp;
        commit->physical_rows = totals.physical_rows;
        commit->live_rows = totals.live_rows;
        const Pb__WriterVersion *writer = manifest.message->writer_version;
        commit->is_ours = writer && strcmp(writer->library, OUR_LIBRARY_NAME) == 0;
        commit->stored_at = manifest.file.info.modified;
        commit->has_time = time != NULL;
        commit->flushed_at = time ? (Instant){time->seconds, time->nanos} : (Instant){0};
    }
    manifest_close(&manifest);
    return ok;
}

static bool read_commit(SstableContents *contents, Plan plan, Store *store, size_t item,
                        size_t count, Error *error) {
    contents->commit = (SstableCommit){.physical_rows.unknown = true, .live_rows.unknown = true};
    for (size_t naming = 0; naming < COUNT_OF(contents->manifests); naming++) {
        plan.old_naming = naming;
        StoreRequest *request = prefetch_get_or_absent(
            &contents->manifests[naming], &(PrefetchList){store, count, plan_manifest, &plan}, item,
            error);
        if (!request)
            return false;
        if (request->error.kind != ERROR_ABSENT)
            return decode_commit(store, request, &contents->commit, error);
    }
    return true;
}

bool sstable_commit(SstableContents *contents, Store *store, const ShardSstable *list, size_t item,
                    size_t count, SstableCommit *commit, Error *error) {
    Error *outcome = &contents->commit_error;
    if (contents->commit_item != item + 1 &&
        read_commit(contents, (Plan){store, list}, store, item, count, outcome))
        outcome->kind = ERROR_NONE;
    contents->commit_item = item + 1;
    *commit = contents->commit;
    if (outcome->kind != ERROR_NONE)
        *error = *outcome;
    return outcome->kind == ERROR_NONE;
}
