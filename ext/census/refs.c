// Marks the manifests that tags name, and those that branches started from.
#include "census/steps.h"

static bool pin_manifest(Census *census, Node *manifest, const char *tag, Error *error) {
    Arena *arena = &census->tree.memory;
    TagName *name = ARENA_ARRAY(arena, TagName, 1);
    const char *copy = arena_copy(arena, bytes_of_text(tag));
    if (!manifest->need.pins)
        manifest->need.pins = ARENA_ARRAY(arena, Pin, 1);
    if (!name || !copy || !manifest->need.pins)
        return fail_no_memory(error);
    *name = (TagName){copy, manifest->need.pins->tags};
    manifest->need.pins->tags = name;
    return true;
}

Node *census_find_version(const Census *census, const char *branch, uint64_t version) {
    Node *manifest = NULL;
    for (int old_naming = 0; !manifest && old_naming <= 1; old_naming++)
        manifest = file_tree_find(&census->tree, census->tree.root,
                                  version_key(branch, (Version){version, old_naming}).text);
    return manifest;
}

static bool add_ref(Census *census, const Ref *ref, FileKind kind, Error *error) {
    Node *file = file_tree_find(&census->tree, census->tree.root, ref->key);
    if (file)
        node_claim(file, kind, STATE_LIVE);
    if (ref->error)
        return true;
    Node *manifest = census_find_version(census, ref->branch, ref->version);
    census->doubts[DOUBT_TAG_DANGLING] |= !manifest && kind == KIND_TAG;
    if (manifest && kind == KIND_BRANCH)
        manifest->need.is_held = true;
    return !manifest || kind == KIND_BRANCH || pin_manifest(census, manifest, ref->name, error);
}

bool refs_pin(Census *census, Error *error) {
    // Backwards, since each tag goes to the front of its version's list.
    for (size_t i = census->tags.count; i-- > 0;)
        if (!add_ref(census, &census->tags.items[i], KIND_TAG, error))
            return false;
    for (size_t i = 0; i < census->branches.count; i++)
        if (!add_ref(census, &census->branches.items[i], KIND_BRANCH, error))
            return false;
    return true;
}
