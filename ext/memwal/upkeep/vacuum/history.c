// Searches the old manifests that a plan has listed, by their times or by their content.
#include "memwal/upkeep/vacuum/history.h"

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

// Both numbers only ever rise, so the search halves its range.
bool history_up_to(const ShardPlan *plan, FlushState most, FlushState *state, Error *error) {
    Arena arena = {0};
    bool ok = true;
    *state = (FlushState){0};
    for (size_t low = 0, high = plan->garbage[GARBAGE_SHARD_MANIFEST].count + 1;
         ok && low < high;) {
        size_t middle = low + (high - low) / 2;
        const Pb__ShardManifest *manifest;
        arena_reset(&arena);
        ok = read_item(plan, middle, &arena, &manifest, error);
        if (manifest && (manifest->replay_after > most.replay_after ||
                         manifest->current_generation > most.current_generation)) {
            high = middle;
            continue;
        }
        if (manifest)
            *state = (FlushState){manifest->replay_after, manifest->current_generation};
        low = middle + 1;
    }
    arena_free(&arena);
    return ok;
}
