// The order of a cleanup. What stays is made durable. Then the old versions leave the list, for
// good, and only then do their files go. In between, a list of those files stands in for the
// manifests, so that the next run need not wait a week to tell them from those of a commit.
#include "upkeep/cleanup/steps.h"

#include "table/commit/commit.h"
#include "upkeep/vacuum/key_batch.h"
#include "util/text.h"

#include <inttypes.h>

static bool request(Store *store, StoreOperation operation, const char *key, Error *error) {
    return store_run_all(store, &(StoreRequest){operation, key}, 1, error);
}

// Makes the deletions in them durable.
static bool sync_directories(Store *store, const char *const *directories, size_t count,
                             Error *error) {
    KeyBatch syncs = {store, STORE_SYNC};
    bool ok = true;
    for (size_t i = 0; ok && store->traits.needs_sync && i < count; i++) {
        const char *key = arena_copy(
            &syncs.keys, (Bytes){(const uint8_t *)directories[i], strlen(directories[i]) - 1});
        ok = key ? key_batch_add(&syncs, key, error) : fail_no_memory(error);
    }
    ok = ok && key_batch_run(&syncs, error);
    key_batch_free(&syncs);
    return ok;
}

static bool sync_versions(Store *store, Error *error) {
    return sync_directories(store, &(const char *){VERSIONS_DIRECTORY}, 1, error);
}

static bool replace(Store *store, const char *key, const Buffer *content, Error *error) {
    return buffer_check(content, error) &&
           store_put(store, STORE_REPLACE, key, buffer_bytes(content), error);
}

// Lance syncs nothing, so a power cut could keep our deletions and take the versions that stay.
static bool secure_what_stays(const CleanupPlan *plan, Error *error) {
    const Census *census = &plan->census;
    if (!census->store->traits.needs_sync || plan->options.older_than >= WRITEBACK_SECONDS)
        return true;
    KeyBatch syncs = {census->store, STORE_SYNC};
    bool ok = true;
    for (size_t i = 0; ok && i < census->tree.nodes.count; i++) {
        const Node *file = census->tree.nodes.items[i];
        if (file->present && !file->is_directory && !node_is_outside(file) &&
            !is_older_than(census, file->info, WRITEBACK_SECONDS) &&
            file_is_needed(file, plan->first_kept))
            ok = key_batch_add(&syncs, file->key, error);
    }
    ok = ok && key_batch_run(&syncs, error);
    key_batch_free(&syncs);
    return ok;
}

// A writer of Lance probes upward from the hint, and would make a removed version again. Without a
// hint it lists, so on a full disk the hint goes.
static bool secure_hint(const CleanupPlan *plan, Error *error) {
    Store *store = plan->census.store;
    const Hint *hint = &main_of(plan)->hint;
    uint64_t latest = highest_numbered(&main_of(plan)->history).number;
    Buffer text = {0};
    buffer_printf(&text, "{\"version\":%" PRIu64 "}", latest);
    bool stands =
        hint->exists && (hint->version >= latest || replace(store, VERSION_HINT_KEY, &text, error));
    buffer_free(&text);
    if (hint->exists && !stands)
        return request(store, STORE_DELETE, VERSION_HINT_KEY, error) && sync_versions(store, error);
    // A commit removes the hint before it writes its own.
    return !stands || !store->traits.needs_sync ||
           request(store, STORE_SYNC, VERSION_HINT_KEY, error) ||
           (error->kind == ERROR_ABSENT && sync_versions(store, error));
}

// False where there is no room for it, which only delays the files of a run that is cut short.
// The manifests are listed for whoever tags a version after our last look at the tags.
static bool list_unfinished(const CleanupPlan *plan) {
    Store *store = plan->census.store;
    Buffer keys = {0};
    Error ignored;
    for (size_t i = 0; i < plan->manifests.count; i++)
        buffer_append(&keys, plan->manifests.items[i]->key,
                      strlen(plan->manifests.items[i]->key) + 1);
    for (size_t i = 0; i < plan->files.count; i++)
        buffer_append(&keys, plan->files.items[i]->key, strlen(plan->files.items[i]->key) + 1);
    bool ok =
        replace(store, UNFINISHED_CLEANUP_KEY, &keys, &ignored) &&
        (!store->traits.needs_sync || request(store, STORE_SYNC, UNFINISHED_CLEANUP_KEY, &ignored));
    buffer_free(&keys);
    return ok;
}

static bool delete_all(Store *store, const Nodes *files, const char *what, CleanupTotals *done,
                       Error *error) {
    KeyBatch deletes = {store, STORE_DELETE};
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++) {
        store_progress(store, "deleted %zu of %zu %s", i, files->count, what);
        ok = key_batch_add(&deletes, files->items[i]->key, error);
        done->files++;
        done->bytes += files->items[i]->info.size;
    }
    ok = ok && key_batch_run(&deletes, error);
    key_batch_free(&deletes);
    return ok;
}

static bool have_same_refs(const RefList *a, const RefList *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].version == b->items[i].version &&
               same_text(a->items[i].branch, b->items[i].branch) && !b->items[i].error;
    return same;
}

// The plan may be minutes old. A commit since needs no old version, but a tag or a branch may.
static bool check_refs_stand(const CleanupPlan *plan, bool *stand, Error *error) {
    const Census *census = &plan->census;
    RefList tags = {0}, branches = {0};
    bool ok = refs_list(census->store, REF_TAG, &tags, error) &&
              refs_list(census->store, REF_BRANCH, &branches, error);
    *stand = have_same_refs(&census->tags, &tags) && have_same_refs(&census->branches, &branches);
    refs_free(&tags);
    refs_free(&branches);
    return ok;
}

static bool has_news(const Census *before, const Census *now) {
    for (size_t i = 0; i < now->tree.nodes.count; i++) {
        const Node *node = now->tree.nodes.items[i];
        if (node->kind != KIND_MANIFEST || !node->present || node->is_directory)
            continue;
        const Node *same = file_tree_find(&before->tree, before->tree.root, node->path);
        if (!same || !store_info_equal(same->info, node->info))
            return true;
    }
    for (Doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (now->doubts[doubt])
            return true;
    return !have_same_refs(&before->tags, &now->tags) ||
           !have_same_refs(&before->branches, &now->branches);
}

static bool is_named(const Census *census, const Node *file) {
    const Node *same = name_map_find(&census->tree.by_path, bytes_of_text(file->path));
    return (same && same->need.referrer) || (file->owner && is_named(census, file->owner)) ||
           (!file->owner && name_map_find(&census->outside_names, bytes_of_text(file->name)));
}

// A restore, a branch or a slow commit may have come to need some of the files. This narrows that
// race, which nothing can close.
static bool spare_what_is_named_now(CleanupPlan *plan, Error *error) {
    CleanupPlan second = {0};
    Store *store = plan->census.store;
    bool ok = census_list(&second.census, store, CENSUS_WHOLE, error);
    if (ok && has_news(&plan->census, &second.census)) {
        ok = census_read(&second.census, NULL, error) && refusals_find(&second, error);
        size_t kept = 0;
        for (size_t i = 0; ok && !second.passed_over && i < plan->files.count; i++)
            if (!is_named(&second.census, plan->files.items[i]))
                plan->files.items[kept++] = plan->files.items[i];
        plan->files.count = kept;
    }
    if (ok && second.passed_over) {
        plan->passed_over =
            arena_copy(&plan->census.tree.memory, bytes_of_text(second.passed_over));
        ok = plan->passed_over || fail_no_memory(error);
    }
    cleanup_plan_free(&second);
    return ok;
}

typedef VECTOR(const char *) Directories;

// That of an index, an SSTable or a data file's blobs, if the key lies in one. Keys come in order.
static bool add_directory(Directories *directories, const char *key, Arena *arena, Error *error) {
    const char *first = strchr(key, '/'), *second = first ? strchr(first + 1, '/') : NULL;
    Bytes directory = {(const uint8_t *)key, second && key_may_be_deleted(key)
                                                 ? (size_t)(second - key)
                                                 : key_sstable_length(key)};
    if (!directory.size || !store_key_is_safe(key))
        return true;
    if (directories->count &&
        bytes_equal(bytes_of_text(directories->items[directories->count - 1]), directory))
        return true;
    const char *copy = arena_copy(arena, directory);
    return (copy && VECTOR_APPEND(directories, copy)) || fail_no_memory(error);
}

static bool delete_directories(CleanupPlan *plan, Error *error) {
    Arena *arena = &plan->census.tree.memory;
    Directories directories = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->files.count; i++)
        ok = add_directory(&directories, plan->files.items[i]->key, arena, error);
    const char *earlier = (const char *)plan->unfinished.data;
    for (size_t at = 0; ok && at < plan->unfinished.size; at += strlen(earlier + at) + 1)
        ok = add_directory(&directories, earlier + at, arena, error);
    ok = ok &&
         store_delete_directories(plan->census.store, directories.items, directories.count, error);
    VECTOR_FREE(&directories);
    return ok;
}

// Only its data file says whose a blob is, so blobs go first.
static bool delete_files(CleanupPlan *plan, CleanupTotals *done, Error *error) {
    Nodes blobs = {0}, others = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->files.count; i++)
        ok = node_push(plan->files.items[i]->kind == KIND_BLOB ? &blobs : &others,
                       plan->files.items[i], error);
    ok = ok && delete_all(plan->census.store, &blobs, "blobs", done, error) &&
         delete_all(plan->census.store, &others, "files", done, error) &&
         delete_directories(plan, error);
    VECTOR_FREE(&blobs);
    VECTOR_FREE(&others);
    return ok;
}

// A power cut must not bring the files back and keep their list deleted.
static bool finish(Store *store, Error *error) {
    static const char *const directories[] = {DATA_DIRECTORY, DELETIONS_DIRECTORY,
                                              INDICES_DIRECTORY, TRANSACTIONS_DIRECTORY};
    return sync_directories(store, directories, COUNT_OF(directories), error) &&
           request(store, STORE_DELETE, UNFINISHED_CLEANUP_KEY, error);
}

// `refs_stand` is cleared, and no version removed, if the plan is out of date.
static bool remove_versions(CleanupPlan *plan, bool *refs_stand, CleanupTotals *done,
                            Error *error) {
    Store *store = plan->census.store;
    if (!secure_what_stays(plan, error) || !secure_hint(plan, error))
        return false;
    receipts_write(store, plan->receipts.items, plan->receipts.count);
    bool is_listed = list_unfinished(plan);
    if (!check_refs_stand(plan, refs_stand, error))
        return false;
    if (!*refs_stand)
        return true;
    done->versions = plan->manifests.count;
    bool ok = delete_all(store, &plan->manifests, "versions", done, error);
    if (!is_listed)
        list_unfinished(plan);
    return ok;
}

static bool has_work(const CleanupPlan *plan) {
    return !plan->passed_over &&
           (plan->manifests.count || plan->files.count || plan->unfinished.size);
}

// The directory of versions is synced even where an earlier run emptied it.
bool cleanup_run(CleanupPlan *plan, CleanupTotals *done, Error *error) {
    Store *store = plan->census.store;
    *done = (CleanupTotals){0};
    if (!commit_check_catalog(store, plan->options.no_catalog, error))
        return false;
    for (int looks = 1; has_work(plan) && plan->manifests.count; looks++) {
        bool refs_stand;
        if (!remove_versions(plan, &refs_stand, done, error))
            return false;
        if (refs_stand)
            break;
        if (looks == CENSUS_MOST_LOOKS)
            return fail(error, "%s: its tags or branches keep changing; try again later",
                        store->uri);
        if (!cleanup_plan(store, plan->options, plan, error))
            return false;
    }
    if (!has_work(plan))
        return true;
    if (!sync_versions(store, error) ||
        (plan->files.count && !spare_what_is_named_now(plan, error)))
        return false;
    return plan->passed_over || (delete_files(plan, done, error) && finish(store, error));
}
