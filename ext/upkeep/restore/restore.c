// The target has a tag from before the last look at it until after the commit, which keeps cleanups
// and vacuums away from what it needs.
#include "upkeep/restore/shards.h"

#include "store/uri.h"
#include "table/commit/commit.h"
#include "table/history/schema_log.h"
#include "table/paths.h"
#include "table/refs.h"
#include "upkeep/tag/tag.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    Store *table; // which has the tags
    Store *store; // the same, or that of the target's branch
    const RestoreRequest *request;
    RestoreResult *result;
    ShardRestore shards;
    Committed committed;
    Arena memory;
} Restoring;

// `at` is read once, since a tag may move and a time may be in the future.
static bool open_versions(Restoring *restoring, Error *error) {
    RestoreResult *result = restoring->result;
    ShardRestore *shards = &restoring->shards;
    if (!snapshot_open(restoring->table, restoring->request->at, TABLE_WRITE, &shards->target,
                       error))
        return false;
    result->restored = snapshot_version(shards->target);
    Bytes root = manifest_key_root(shards->target->manifest.key);
    if (root.size) {
        const char *key = arena_copy(&restoring->memory, (Bytes){root.data, root.size - 1});
        const char *uri = key ? uri_join(restoring->table->uri, key, &restoring->memory) : NULL;
        const char *number = arena_printf(&restoring->memory, "%" PRIu64, result->restored);
        if (!uri || !number)
            return fail_no_memory(error);
        snprintf(result->branch, sizeof result->branch, "%s", key + strlen(BRANCH_ROOTS_DIRECTORY));
        snapshot_release(shards->target);
        shards->target = NULL;
        if (!store_open(uri, restoring->table->interrupt, &restoring->store, error) ||
            !snapshot_open(restoring->store, number, TABLE_WRITE, &shards->target, error))
            return false;
    }
    return snapshot_open(restoring->store, NULL, TABLE_WRITE, &shards->base, error);
}

// So a call that is repeated makes no second version.
static bool is_restored(const ShardRestore *versions, bool *is, Error *error) {
    uint64_t target = snapshot_version(versions->target);
    *is = snapshot_version(versions->base) == target;
    return *is || schema_log_base_restores(&versions->base->manifest, target, is, error);
}

static bool apply(void *context, NextVersion *next, Error *error) {
    const ShardRestore *shards = &((Restoring *)context)->shards;
    return next_version_as_restore(next, shards->target, error) &&
           shard_restore_apply(shards, next, error);
}

static bool refs_name(Store *table, RefKind kind, uint64_t version, bool *found, Error *error) {
    RefList refs = {0};
    bool ok = refs_list(table, kind, &refs, error);
    for (size_t i = 0; ok && i < refs.count; i++)
        *found |= refs.items[i].version == version;
    refs_free(&refs);
    return ok;
}

// A later version need not show a restore. But a cleanup that had freed our version's name would
// have taken the one before it too, unless something holds that.
static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    (void)later;
    const Restoring *restoring = context;
    const Snapshot *base = restoring->shards.base;
    StoreInfo info;
    bool is_held = false;
    *found = store_stat(base->store, base->manifest.key, &info, error);
    if (!*found)
        return error->kind == ERROR_ABSENT;
    bool ok = refs_name(restoring->table, REF_TAG, snapshot_version(base), &is_held, error) &&
              refs_name(restoring->table, REF_BRANCH, snapshot_version(base), &is_held, error);
    *found = !is_held;
    return ok;
}

static Pins pins_of(const Restoring *restoring) {
    const char *branch = restoring->result->branch;
    return (Pins){restoring->table, branch[0] ? branch : NULL, RESTORE_TAG_PREFIX};
}

// With `all`, also those of runs that were killed. A run that is still under way has lost its race.
static bool unpin(const Restoring *restoring, bool all, Error *error) {
    return pins_remove(pins_of(restoring), all ? 0 : restoring->result->restored, error);
}

static bool finish(const Restoring *restoring, Error *error) {
    const ShardRestore *shards = &restoring->shards;
    MemWalIndex index;
    bool is_new = restoring->committed.is_new;
    // Otherwise any seals are those of a MemWAL that is being turned off.
    bool reopens = is_new ? !shards->base->mem_wal || shards->leaves
                          : restoring->result->restored != restoring->committed.version;
    return (mem_wal_index_read(&shards->target->manifest, &index, error) &&
            (!index.details || !reopens ||
             shards_unseal(restoring->store, index.directory, error)) &&
            unpin(restoring, is_new, error)) ||
           fail_within(error, "version %" PRIu64 " is restored, but the call must be repeated",
                       restoring->result->restored);
}

static void undo_preparations(const Restoring *restoring) {
    Store *store = restoring->store;
    Interrupt usual = store->interrupt;
    Snapshot *latest = NULL;
    Error ignored;
    store->interrupt = restoring->table->interrupt = (Interrupt){0};
    if (restoring->shards.leaves && snapshot_open(store, NULL, TABLE_READ, &latest, &ignored) &&
        latest->mem_wal)
        (void)!shards_unseal(store, restoring->shards.now.directory, &ignored);
    snapshot_release(latest);
    (void)!unpin(restoring, false, &ignored);
    store->interrupt = restoring->table->interrupt = usual;
}

// A lost race is not tried again, since the user has not seen what the winner committed.
static bool commit_restore(Restoring *restoring, Error *error) {
    ShardRestore *shards = &restoring->shards;
    Operation operation = {restoring, .apply = apply, .is_in = is_in, .base = shards->base,
                           .no_catalog = restoring->request->no_catalog};
    if (!commit_check(&shards->base->manifest, operation.no_catalog, error) ||
        !next_version_check(&shards->target->manifest, error) || !shard_restore_plan(shards, error))
        return false;
    if (pins_add(pins_of(restoring), &shards->target->manifest, error) &&
        shard_restore_secure(shards, error) &&
        commit(restoring->store, &operation, &restoring->committed, error))
        return true;
    if (error->kind == ERROR_CONFLICT)
        fail(error, "%s, so nothing was restored. Another call would undo that commit too",
             error->message);
    if (!restoring->committed.may_exist)
        undo_preparations(restoring);
    return false;
}

static bool restore(Restoring *restoring, Error *error) {
    ShardRestore *shards = &restoring->shards;
    bool is_done;
    if (!open_versions(restoring, error) || !is_restored(shards, &is_done, error))
        return false;
    restoring->committed.version = snapshot_version(shards->base);
    if (is_done) { // it reports the rows as they are
        snapshot_release(shards->target);
        shards->target = snapshot_retain(shards->base);
    }
    return (is_done ? shard_restore_plan(shards, error) : commit_restore(restoring, error)) &&
           finish(restoring, error);
}

bool table_restore(Store *store, const RestoreRequest *request, RestoreResult *result,
                   Error *error) {
    Restoring restoring = {store, store, request, result, {.accept_loss = request->accept_loss}};
    *result = (RestoreResult){0};
    bool ok = restore(&restoring, error);
    result->version = restoring.committed.version;
    result->rows = restoring.shards.rows;
    shard_restore_free(&restoring.shards);
    snapshot_release(restoring.shards.base);
    snapshot_release(restoring.shards.target);
    if (restoring.store != store)
        store_close(restoring.store);
    arena_free(&restoring.memory);
    return ok;
}
