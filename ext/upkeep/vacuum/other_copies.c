// Syncs the recent files of the base table and of pending SSTables, but not those of dead versions.
#include "upkeep/vacuum/steps.h"

#include "table/references.h"
#include "table/versions.h"
#include "upkeep/vacuum/key_batch.h"
#include "util/name_map.h"
#include "util/text.h"

typedef struct {
    KeyBatch batch;
    Grace writeback;
    uint64_t latest;
    bool only_latest; // no other version is needed, and `names` has all that this one refers to
    NameMap names;
    Arena memory;
} Syncs;

// A file in a base path or a subdirectory may be listed under another name.
static bool note_reference(void *context, const Reference *reference, Error *error) {
    Syncs *syncs = context;
    Bytes name = bytes_of_text(reference->place.name);
    if (reference->kind == REFERENCE_NOT_UNDERSTOOD || reference->place.has_base ||
        (!reference->index && strchr(reference->place.name, '/')))
        syncs->only_latest = false;
    if (!syncs->only_latest || reference->index || name_map_find(&syncs->names, name))
        return true;
    const char *copy = arena_copy(&syncs->memory, name);
    return copy ? name_map_add(&syncs->names, copy, syncs, error) : fail_no_memory(error);
}

// No manifest names a blob, so only the kinds of file that one would name can be ruled out.
static bool is_superseded(const Syncs *syncs, const char *directory, const char *name) {
    Version version;
    if (!syncs->only_latest)
        return false;
    if (strcmp(directory, VERSIONS_DIRECTORY) == 0)
        return version_name_parse(name, &version) && version.number < syncs->latest;
    return (strcmp(directory, DELETIONS_DIRECTORY) == 0 ||
            (strcmp(directory, DATA_DIRECTORY) == 0 && text_ends_with(name, DATA_FILE_SUFFIX))) &&
           !name_map_find(&syncs->names, bytes_of_text(name));
}

static bool add_if_recent(Syncs *syncs, const char *directory, const char *name, Error *error) {
    const char *slash = text_ends_with(directory, "/") ? "" : "/";
    const char *key = arena_printf(&syncs->memory, "%s%s%s", directory, slash, name);
    StoreInfo info;
    if (!key)
        return fail_no_memory(error);
    if (!store_stat(syncs->batch.store, key, &info, error))
        return error->kind == ERROR_ABSENT;
    return grace_has_passed(syncs->writeback, info) || key_batch_add(&syncs->batch, key, error);
}

static bool add_directory(Syncs *syncs, const char *directory, Error *error) {
    StoreRequest list = {.operation = STORE_LIST, .key = directory, .recursive = true};
    bool ok = store_run_all(syncs->batch.store, &list, 1, error);
    for (size_t i = 0; ok && i < list.listing.count; i++) {
        const StoreEntry *entry = &list.listing.entries[i];
        if (!entry->is_directory && !entry->is_link &&
            !is_superseded(syncs, directory, entry->name))
            ok = add_if_recent(syncs, directory, entry->name, error);
    }
    store_request_free(&list);
    return ok;
}

// After a newer commit, a cleanup may have taken the files of the version that the plan knows.
static bool add_base(Syncs *syncs, const ShardPlan *plan, Manifest *latest, Error *error) {
    VersionList newest = {0};
    bool ok = versions_require(plan->store, NULL, true, &newest, error);
    syncs->only_latest =
        ok && !plan->needs_other_versions && newest.items[newest.count - 1].number == syncs->latest;
    versions_free(&newest);
    return ok && (!syncs->only_latest || references_walk(latest, note_reference, syncs, error)) &&
           add_directory(syncs, DATA_DIRECTORY, error) &&
           add_directory(syncs, DELETIONS_DIRECTORY, error) &&
           add_directory(syncs, VERSIONS_DIRECTORY, error);
}

bool other_copies_secure(const ShardPlan *plan, Manifest *latest, bool *base_is_durable,
                         Error *error) {
    if (!plan->store->traits.needs_sync || plan->grace.seconds >= WRITEBACK_SECONDS)
        return true;
    Syncs syncs = {.batch = {plan->store, STORE_SYNC},
                   .writeback = {plan->grace.now, WRITEBACK_SECONDS},
                   .latest = latest->message->version};
    ShardKey manifest = shard_manifest_key(plan->latest.shard, plan->latest.version);
    bool ok = key_batch_add(&syncs.batch, manifest.text, error) &&
              (*base_is_durable || !plan->mark || add_base(&syncs, plan, latest, error));
    for (size_t i = 0; ok && i < plan->sstables_read.count; i++)
        ok = add_directory(&syncs, plan->sstables_read.items[i], error);
    ok = ok && key_batch_run(&syncs.batch, error);
    key_batch_free(&syncs.batch);
    name_map_free(&syncs.names);
    arena_free(&syncs.memory);
    *base_is_durable |= ok && plan->mark;
    return ok;
}
