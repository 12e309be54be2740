// Whether a version is whole, and safe from a cleanup that is under way.
#include "upkeep/tag/tag.h"

#include "census/census.h"
#include "table/references.h"

#include <inttypes.h>

typedef struct {
    Manifest *manifest;
    Bases bases;
    VECTOR(StoredFile) files; // the key of a directory ends in a slash
    Arena memory;
} Needs;

static bool note_file(void *context, const Reference *reference, Error *error) {
    Needs *needs = context;
    StoredFile file;
    return reference->kind == REFERENCE_NOT_UNDERSTOOD || reference->may_be_absent ||
           (bases_locate(&needs->bases, needs->manifest, reference->place, &needs->memory, &file,
                         error) &&
            (VECTOR_APPEND(&needs->files, file) || fail_no_memory(error)));
}

static bool plan_look(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    StoredFile file = ((const Needs *)context)->files.items[item];
    plan->store = file.store;
    return prefetch_plan_key(plan, file.key[strlen(file.key) - 1] == '/' ? STORE_LIST : STORE_STAT,
                             file.key, error);
}

// Lance's cleanup takes a version's files before its manifest.
static bool check_files(Manifest *manifest, Error *error) {
    Needs needs = {manifest};
    Prefetch ahead = {0};
    bool ok = references_walk(manifest, note_file, &needs, error);
    PrefetchList list = {manifest->file.store, needs.files.count, plan_look, &needs};
    for (size_t i = 0; ok && i < list.count; i++) {
        const StoreRequest *look = prefetch_get_or_absent(&ahead, &list, i, error);
        ok = look != NULL;
        if (ok && (look->error.kind == ERROR_ABSENT ||
                   (look->operation == STORE_LIST && !look->listing.count)))
            ok = fail_as(error, ERROR_ABSENT, "version %" PRIu64 " is not whole: %s/%s is missing",
                         manifest->message->version, needs.files.items[i].store->uri, look->key);
    }
    prefetch_free(&ahead);
    VECTOR_FREE(&needs.files);
    bases_free(&needs.bases);
    arena_free(&needs.memory);
    return ok;
}

static bool check_not_doomed(const Manifest *manifest, Error *error) {
    Store *store = manifest->file.store;
    Buffer keys = {0};
    bool ok = store_read(store, UNFINISHED_CLEANUP_KEY, UNFINISHED_CLEANUP_BYTES, &keys, error) ||
              error->kind == ERROR_ABSENT;
    const char *key = buffer_text(&keys);
    ok = ok && (key || fail_no_memory(error));
    for (size_t at = 0; ok && at < keys.size; at += strlen(key + at) + 1)
        if (strcmp(key + at, manifest->key) == 0)
            ok = fail_as(error, ERROR_ABSENT,
                         "%s: a cleanup is removing version %" PRIu64 ". If it was cut short, run "
                         "lance_cleanup with an older_than that keeps the version",
                         store->uri, manifest->message->version);
    buffer_free(&keys);
    return ok;
}

bool version_check_stays(Manifest *manifest, bool may_be_damaged, Error *error) {
    Store *store = manifest->file.store;
    VersionList versions = {0};
    StoreInfo info;
    bool ok = versions_list(store, NULL, VERSIONS_NEWEST, &versions, error);
    bool is_latest = strcmp(version_key(NULL, versions_newest(&versions)).text, manifest->key) == 0;
    versions_free(&versions);
    // No cleanup takes the latest, and one that is damaged is worth keeping for its other files.
    if (!ok || is_latest)
        return ok;
    if (!check_not_doomed(manifest, error))
        return false;
    if (store_stat(store, manifest->key, &info, error))
        return may_be_damaged || check_files(manifest, error);
    return error->kind == ERROR_ABSENT &&
           fail_as(error, ERROR_ABSENT, "%s: a cleanup has just removed version %" PRIu64,
                   store->uri, manifest->message->version);
}
