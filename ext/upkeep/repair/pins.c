// A cleanup passes over a table whose damage it sees, but it decodes nothing, and its plan may be
// older than the damage.
#include "upkeep/repair/plan.h"

#include "table/paths.h"
#include "upkeep/tag/tag.h"
#include "util/text.h"

#define PREFIX RESTORE_TAG_PREFIX "repair-"

static Pins pins_of(const Repair *repair) {
    return (Pins){repair->store, NULL, PREFIX, .may_be_damaged = true};
}

static bool fail_as_going(const Repair *repair, uint64_t version, Error *error) {
    return fail(error,
                "%s: a cleanup is removing version %" PRIu64 ", whose files the repair needs. "
                "Repair again when it has ended. If it was killed, first delete %s",
                repair->store->uri, version, UNFINISHED_CLEANUP_KEY);
}

// The files of a version can outlast its manifest, and are then going while a cleanup is
// unfinished.
static bool pin(Repair *repair, uint64_t version, bool *has_pins, Error *error) {
    const Node *file = census_find_version(&repair->plan->census, NULL, version);
    StoreInfo info;
    if (!file || !file->present || file->damage)
        return store_stat(repair->store, UNFINISHED_CLEANUP_KEY, &info, error)
                   ? fail_as_going(repair, version, error)
                   : error->kind == ERROR_ABSENT;
    Manifest manifest = {0};
    *has_pins = true;
    bool ok = manifest_open(repair->store, file->key, &manifest, error) &&
              pins_add(pins_of(repair), &manifest, error);
    manifest_close(&manifest);
    return ok || (error->kind == ERROR_ABSENT && fail_as_going(repair, version, error));
}

// The plan went by a listing, and a whole cleanup may have run since.
static bool check_pieces(Repair *repair, const FragmentRepair *fragment, Error *error) {
    StoreInfo info;
    for (size_t i = 0; i < fragment->piece_count; i++) {
        const Pb__Fragment *piece = &fragment->pieces[i].fragment;
        for (size_t k = 0; k < piece->n_files; k++) {
            const char *key =
                file_place_key((Bytes){0}, data_file_place(piece->files[k]), &repair->plan->memory);
            if (!key)
                return fail_no_memory(error);
            if (!store_stat(repair->store, key, &info, error))
                return error->kind == ERROR_ABSENT &&
                       fail_as_going(repair, fragment->merged_version, error);
        }
    }
    return true;
}

bool repair_pin(Repair *repair, bool *has_pins, Error *error) {
    RepairPlan *plan = repair->plan;
    uint64_t target = snapshot_version(plan->target), last = 0;
    bool ok = target == highest_numbered(&plan_main(plan)->history).number || !plan->restores ||
              pin(repair, target, has_pins, error);
    for (size_t i = 0; ok && i < plan->fragments.count; i++) {
        const FragmentRepair *fragment = &plan->fragments.items[i];
        uint64_t version = fragment->merged_version;
        ok = !version || ((version == last || pin(repair, version, has_pins, error)) &&
                          check_pieces(repair, fragment, error));
        last = version;
    }
    // A vacuum that came before the tag may have taken SSTables that are pending in the target.
    bool changed = false;
    return ok && (plan->target == plan->head || shards_have_changed(plan, &changed, error)) &&
           (!changed || fail_as(error, ERROR_CONFLICT, "a shard has changed"));
}

bool repair_unpin(Repair *repair, Error *error) {
    return pins_remove(pins_of(repair), 0, error);
}

bool plan_has_pins(const RepairPlan *plan) {
    for (size_t i = 0; i < plan->census.tags.count; i++)
        if (text_starts_with(plan->census.tags.items[i].name, PREFIX))
            return true;
    return false;
}
