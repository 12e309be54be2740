// Searches the old manifests that a plan has listed, by their times or by their content.
#include "upkeep/vacuum/steps.h"

static const Pb__ShardManifest nothing_flushed = PB__SHARD_MANIFEST__INIT;

// `item` counts the old manifests, and then the latest. A manifest that is gone or damaged is NULL.
static bool read_item(const ShardPlan *plan, size_t item, Arena *arena,
                      const Pb__ShardManifest **manifest, Error *error) {
    const GarbageList *old = &plan->garbage[GARBAGE_SHARD_MANIFEST];
    *manifest = item == old->count ? plan->latest.message : NULL;
    if (*manifest)
        return true;
    Buffer bytes = {0};
    bool ok = store_read(plan->store, old->items[item].key, LIMIT_MESSAGE_BYTES, &bytes, error);
    if (ok) {
        *manifest =
            shard_manifest_decode(buffer_bytes(&bytes), old->items[item].number, arena, error);
        ok = *manifest || !error_ends_query(error);
    } else {
        ok = error->kind == ERROR_ABSENT;
    }
    buffer_free(&bytes);
    return ok;
}

bool history_before(ShardPlan *plan, Grace grace, const Pb__ShardManifest **manifest,
                    Error *error) {
    const GarbageList *old = &plan->garbage[GARBAGE_SHARD_MANIFEST];
    *manifest = NULL;
    for (size_t item = old->count + 1; !*manifest && item-- > 0;) {
        StoreInfo info = item == old->count ? plan->latest.info : old->items[item].info;
        if (grace_has_passed(grace, info) && !read_item(plan, item, &plan->memory, manifest, error))
            return false;
    }
    if (!*manifest)
        *manifest = &nothing_flushed;
    return true;
}

static uint64_t progress_of(const Pb__ShardManifest *manifest, Progress progress) {
    if (progress == PROGRESS_EPOCH)
        return manifest->writer_epoch;
    if (progress == PROGRESS_CURSOR)
        return manifest->replay_after;
    return progress == PROGRESS_FIRST_LISTED && manifest->n_sstables
               ? manifest->sstables[0]->generation
               : manifest->current_generation;
}

bool history_up_to(const ShardPlan *plan, Progress progress, uint64_t most, Arena *arena,
                   const Pb__ShardManifest **manifest, Error *error) {
    size_t low = 0, high = plan->garbage[GARBAGE_SHARD_MANIFEST].count + 1;
    *manifest = &nothing_flushed;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const Pb__ShardManifest *tried;
        if (!read_item(plan, middle, arena, &tried, error))
            return false;
        if (tried && progress_of(tried, progress) > most) {
            high = middle;
        } else {
            low = middle + 1;
            *manifest = tried ? tried : *manifest;
        }
    }
    return true;
}
