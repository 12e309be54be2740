// Checks the files of tags and branches, and pins the manifests that tags name.
#include "doctor/checks/checks.h"

static bool pin_manifest(Inventory *inventory, Node *manifest, const char *tag, Error *error) {
    Arena *arena = &inventory->tree.memory;
    TagName *name = ARENA_ARRAY(arena, TagName, 1);
    const char *copy = arena_copy(arena, bytes_of_text(tag));
    if (!manifest->pins)
        manifest->pins = ARENA_ARRAY(arena, Pin, 1);
    if (!name || !copy || !manifest->pins)
        return fail_no_memory(error);
    *name = (TagName){copy, manifest->pins->tags};
    manifest->pins->tags = name;
    return true;
}

static bool check_tag(Inventory *inventory, const Ref *tag, Error *error) {
    for (int old_naming = 0; old_naming <= 1; old_naming++) {
        VersionKey key = version_key(tag->branch, (Version){tag->version, old_naming});
        Node *manifest = file_tree_find(&inventory->tree, inventory->tree.root, key.text);
        if (manifest)
            return pin_manifest(inventory, manifest, tag->name, error);
    }
    cast_doubt(inventory, "a tagged version has no manifest");
    return report(error, inventory, CODE_REF_DANGLING, tag->key,
                  "tag '%s' names version %" PRIu64 " of %s, which has no manifest", tag->name,
                  tag->version, tag->branch ? tag->branch : "main");
}

static bool check_ref(Inventory *inventory, const Ref *ref, FileKind kind, Error *error) {
    Node *file = file_tree_find(&inventory->tree, inventory->tree.root, ref->key);
    if (file)
        node_claim(file, kind, STATE_LIVE);
    if (ref->error)
        return report(error, inventory, CODE_REF_UNREADABLE, ref->key, "%s", ref->error);
    return kind == KIND_BRANCH || check_tag(inventory, ref, error);
}

bool check_refs(Inventory *inventory, Error *error) {
    // Backwards, since each tag goes to the front of its version's list.
    for (size_t i = inventory->tags.count; i-- > 0;)
        if (!check_ref(inventory, &inventory->tags.items[i], KIND_TAG, error))
            return false;
    for (size_t i = 0; i < inventory->branches.count; i++)
        if (!check_ref(inventory, &inventory->branches.items[i], KIND_BRANCH, error))
            return false;
    return true;
}
