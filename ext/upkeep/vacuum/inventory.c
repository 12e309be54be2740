// Sorts the names in a shard into kinds of garbage. A name that we do not know is none.
#include "upkeep/vacuum/steps.h"

#include "store/prefetch.h"
#include "table/paths.h"
#include "util/text.h"

#define YOUNG_LEFTOVER "it is within the grace period, which for a leftover is at least an hour"

ShardKey shard_part_key(Shard shard, ShardPart part) {
    if (part == SHARD_ROOT)
        return shard_key(shard);
    return part == SHARD_WAL ? wal_directory_key(shard) : shard_manifest_directory_key(shard);
}

static int compare_generations(const void *generation, const void *entry) {
    uint64_t a = *(const uint64_t *)generation, b = (*(Pb__Sstable *const *)entry)->generation;
    return (a > b) - (a < b);
}

const Pb__Sstable *listed_sstable(const Pb__ShardManifest *manifest, uint64_t generation) {
    if (manifest->n_sstables == 0)
        return NULL;
    Pb__Sstable *const *entry = bsearch(&generation, manifest->sstables, manifest->n_sstables,
                                        sizeof *manifest->sstables, compare_generations);
    return entry ? *entry : NULL;
}

// Each of these is false for a name that is not garbage.
static bool classify_directory(const ShardPlan *plan, const char *name, GarbageKind *kind,
                               uint64_t *generation) {
    const Pb__ShardManifest *latest = plan->latest.message;
    if (!sstable_directory_name_parse(name, generation))
        return false;
    const Pb__Sstable *entry = listed_sstable(latest, *generation);
    bool is_listed = entry && strcmp(entry->path, name) == 0;
    bool was_published = is_listed || (!entry && *generation < latest->current_generation);
    *kind = was_published ? GARBAGE_SSTABLE : GARBAGE_LEFTOVER;
    return !is_listed || *generation <= plan->mark;
}

static bool classify_file(const ShardPlan *plan, ShardPart part, const char *name,
                          GarbageKind *kind, uint64_t *number) {
    uint64_t cursor = plan->latest.message->replay_after;
    *kind = part == SHARD_WAL ? GARBAGE_WAL : GARBAGE_SHARD_MANIFEST;
    if (part == SHARD_WAL && wal_entry_name_parse(name, number))
        return cursor > 0 && *number <= cursor;
    if (part == SHARD_MANIFESTS && shard_manifest_name_parse(name, number))
        return *number < plan->latest.version;
    *kind = GARBAGE_LEFTOVER;
    *number = 0;
    return part != SHARD_ROOT && name_is_temporary(name);
}

static void judge_leftover(const ShardPlan *plan, Garbage *leftover) {
    if (!grace_has_passed(grace_at_least(plan->grace, LEFTOVER_SECONDS), leftover->info))
        garbage_keep(leftover, YOUNG_LEFTOVER);
}

static int compare_garbage(const void *left, const void *right) {
    const Garbage *a = left, *b = right;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : strcmp(a->key, b->key);
}

// Once a generation has left the list, only the manifest from before says which directory was its
// SSTable. That one manifest also answers for all that were trimmed with it.
static bool find_failed_flushes(ShardPlan *plan, Arena *arena, Error *error) {
    GarbageList *sstables = &plan->garbage[GARBAGE_SSTABLE];
    const Pb__ShardManifest *before = plan->latest.message;
    size_t kept = 0;
    for (size_t i = 0; i < sstables->count; i++) {
        Garbage directory = sstables->items[i];
        if (!listed_sstable(before, directory.number)) {
            arena_reset(arena);
            if (!history_up_to(plan, PROGRESS_FIRST_LISTED, directory.number, arena, &before,
                               error))
                return false;
        }
        const Pb__Sstable *entry = listed_sstable(before, directory.number);
        if (!entry || strcmp(entry->path, strrchr(directory.key, '/') + 1) == 0)
            sstables->items[kept++] = directory;
        else if (!VECTOR_APPEND(&plan->garbage[GARBAGE_LEFTOVER], directory))
            return fail_no_memory(error);
    }
    sstables->count = kept;
    return true;
}

bool inventory_add(ShardPlan *plan, ShardPart part, const StoreListing *listing, Error *error) {
    ShardKey directory = shard_part_key(plan->latest.shard, part);
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        GarbageKind kind;
        uint64_t number;
        // What a link leads to may be elsewhere, or may be in use under the link's name.
        if (entry->is_link && !plan->passed_over &&
            !shard_plan_pass_over(plan,
                                  arena_printf(&plan->memory, "%s/%s is a symbolic link",
                                               directory.text, entry->name),
                                  error))
            return false;
        if (entry->is_directory
                ? part != SHARD_ROOT || !classify_directory(plan, entry->name, &kind, &number)
                : !classify_file(plan, part, entry->name, &kind, &number))
            continue;
        Garbage *garbage = shard_plan_add(plan, kind, directory.text, entry, number, error);
        if (!garbage)
            return false;
        garbage->reason = plan->passed_over;
        if (kind == GARBAGE_LEFTOVER && !entry->is_directory)
            judge_leftover(plan, garbage);
    }
    return true;
}

bool inventory_finish(ShardPlan *plan, Error *error) {
    for (size_t kind = 0; kind < GARBAGE_KIND_COUNT; kind++)
        if (kind != GARBAGE_LEFTOVER)
            VECTOR_SORT(&plan->garbage[kind], compare_garbage);
    Arena arena = {0};
    bool ok = find_failed_flushes(plan, &arena, error);
    arena_free(&arena);
    VECTOR_SORT(&plan->garbage[GARBAGE_LEFTOVER], compare_garbage);
    return ok;
}

static void measure(const ShardPlan *plan, GarbageKind kind, Garbage *directory,
                    const StoreListing *listing) {
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (entry->is_link) {
            garbage_keep(directory, "it holds a symbolic link");
            continue;
        }
        // Lance writes blobs into an SSTable's directory long before the flush.
        if (kind == GARBAGE_LEFTOVER && text_ends_with(entry->name, BLOB_SUFFIX) &&
            (directory->number > plan->mark ||
             listed_sstable(plan->latest.message, directory->number)))
            garbage_keep(directory, "rows of its generation may refer to its blobs");
        directory->file_count++;
        directory->info.size += entry->info.size;
        if (instant_compare(entry->info.modified, directory->info.modified) > 0)
            directory->info.modified = entry->info.modified;
    }
    if (kind == GARBAGE_LEFTOVER)
        judge_leftover(plan, directory);
}

static bool name_files(ShardPlan *plan, Garbage *directory, const StoreListing *listing,
                       Error *error) {
    directory->files = ARENA_ARRAY(&plan->memory, const char *, listing->count);
    if (!directory->files)
        return fail_no_memory(error);
    for (size_t i = 0; i < listing->count; i++) {
        directory->files[i] =
            arena_printf(&plan->memory, "%s/%s", directory->key, listing->entries[i].name);
        if (!directory->files[i])
            return fail_no_memory(error);
        if (!store_key_is_safe(directory->files[i]))
            garbage_keep(directory, "it holds a name that leads out of it");
    }
    return true;
}

static bool plan_listing(const void *directories, size_t item, PrefetchPlan *plan, Error *error) {
    plan->request->recursive = plan->request->details = true;
    return prefetch_plan_key(plan, STORE_LIST, ((const Garbage *)directories)[item].key, error);
}

static bool open_directories(ShardPlan *plan, GarbageKind kind, Garbage *directories, size_t count,
                             Error *error) {
    Prefetch ahead = {0};
    PrefetchList list = {plan->store, count, plan_listing, directories};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (!directories[i].is_directory)
            continue;
        const StoreRequest *request = prefetch_get_or_absent(&ahead, &list, i, error);
        if (request)
            measure(plan, kind, &directories[i], &request->listing);
        ok = request &&
             (directories[i].reason || name_files(plan, &directories[i], &request->listing, error));
    }
    prefetch_free(&ahead);
    return ok;
}

bool inventory_open_directories(ShardPlan *plan, Error *error) {
    const GarbageList *sstables = &plan->garbage[GARBAGE_SSTABLE];
    const GarbageList *leftovers = &plan->garbage[GARBAGE_LEFTOVER];
    return open_directories(plan, GARBAGE_SSTABLE, sstables->items, sstables->count, error) &&
           open_directories(plan, GARBAGE_LEFTOVER, leftovers->items, leftovers->count, error);
}
