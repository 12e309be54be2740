// The reasons to leave a whole table alone.
#include "upkeep/cleanup/steps.h"

enum {
    AUXILIARY_DATA_FIELD = 4,
    VERSION_TAG_FIELD = 8
};

// Those two are obsolete, and name no file.
bool manifest_fields_are_known(const Pb__Manifest *message) {
    for (size_t i = 0; i < message->base.n_unknown_fields; i++) {
        uint32_t field = message->base.unknown_fields[i].tag;
        if (field != AUXILIARY_DATA_FIELD && field != VERSION_TAG_FIELD)
            return false;
    }
    return true;
}

static const char *find_damage(const Census *census) {
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        const Node *node = census->tree.nodes.items[i];
        if (node->kind == KIND_MANIFEST && node->damage)
            return node->damage;
    }
    return NULL;
}

static const Ref *find_unreadable(const RefList *refs) {
    for (size_t i = 0; i < refs->count; i++)
        if (refs->items[i].error)
            return &refs->items[i];
    return NULL;
}

// An older version may be the only whole one. What only old versions miss is no reason, since
// Lance's cleanup leaves that when it is killed.
static bool has_lost_rows(const Node *file) {
    if (file->need.by != NEEDED_BY_RETAINED ||
        (file->kind != KIND_DATA && file->kind != KIND_DELETION))
        return false;
    return file->state == STATE_MISSING || file->damage ||
           (file->present &&
            (!file->info.size || (file->recorded_size && file->recorded_size != file->info.size)));
}

bool refusals_find(CleanupPlan *plan, Error *error) {
    Census *census = &plan->census;
    Arena *arena = &census->tree.memory;
    const Ref *ref = find_unreadable(&census->tags);
    ref = ref ? ref : find_unreadable(&census->branches);
    if (ref)
        return plan_pass_over(
            plan, arena_printf(arena, "a tag or a branch is unreadable: %s", ref->error), error);
    const char *damage = find_damage(census);
    if (damage)
        return plan_pass_over(plan, arena_printf(arena, "a manifest is unreadable: %s", damage),
                              error);
    if (census->doubts[DOUBT_LINK] || census->doubts[DOUBT_LINKED_DIRECTORY])
        return plan_pass_over(plan, "the table holds a symbolic link", error);
    for (Doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (census->doubts[doubt] && doubt != DOUBT_FILE_MISSING)
            return plan_pass_over(plan, doubt_reason(doubt), error);
    if (main_of(plan)->old_names % main_of(plan)->history.count)
        return plan_pass_over(plan, "the manifests have both V1 and V2 names", error);
    for (size_t i = 0; i < census->tree.nodes.count; i++)
        if (has_lost_rows(census->tree.nodes.items[i]))
            return plan_pass_over(
                plan,
                arena_printf(arena,
                             "%s is missing or damaged, and a repair may need an older version",
                             census->tree.nodes.items[i]->path),
                error);
    return true;
}
