// A tag is written first and its version looked at afterwards. A cleanup says first what it will
// remove and looks at the tags afterwards. So at least one of the two sees the other.
#include "upkeep/tag/tag.h"

#include "table/paths.h"
#include "table/refs.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

// Lance takes the letters of other scripts too, but cannot list any tag once one is not valid.
static bool check_new_name(const char *name, Error *error) {
    return (!name[strspn(name, NAME_CHARACTERS)] && name[0] != '.' && !strstr(name, "..") &&
            !text_ends_with(name, ".") && !text_ends_with(name, ".lock")) ||
           fail(error,
                "'%s' is no name for a tag. Use ASCII letters, digits, '-', '_' and single dots "
                "between them, and do not end in '.lock'",
                name);
}

static bool check_name(const char *name, Error *error) {
    return ref_name_is_valid(REF_TAG, name) || fail(error, "'%s' is no name for a tag", name);
}

static void locate(const Manifest *manifest, TaggedVersion *tagged) {
    Bytes root = manifest_key_root(manifest->key);
    size_t start = strlen(BRANCH_ROOTS_DIRECTORY);
    *tagged = (TaggedVersion){manifest->message->version};
    if (root.size > start)
        memcpy(tagged->branch, root.data + start,
               size_min(root.size - start - 1, LIMIT_REF_NAME_BYTES));
}

typedef struct {
    Store *store;
    const char *name;
    bool may_move, may_be_damaged;
    Manifest manifest;
    Ref wanted, earlier; // the key of the latter is set even where there is no such tag
    Arena memory;
} Tagging;

static bool names_wanted(const Tagging *tagging) {
    return tagging->earlier.version == tagging->wanted.version &&
           same_text(tagging->earlier.branch, tagging->wanted.branch);
}

static bool check_may_replace(const Tagging *tagging, Error *error) {
    const Ref *tag = &tagging->earlier;
    return tagging->may_move || names_wanted(tagging) ||
           fail(error, "%s: the tag '%s' names version %" PRIu64 "%s%s. To move it, add move=true",
                tagging->store->uri, tagging->name, tag->version, tag->branch ? " of " : "",
                tag->branch ? tag->branch : "");
}

// A tag of a version that is going would only mislead.
static bool confirm(Tagging *tagging, bool was_written, Error *error) {
    Error ignored;
    if (version_check_stays(&tagging->manifest, tagging->may_be_damaged, error))
        return true;
    if (was_written && tagging->earlier.content.size)
        (void)!refs_write_tag(tagging->store, tagging->earlier.key, tagging->earlier.content, true,
                              &ignored);
    else if (was_written)
        (void)!refs_delete_tag(tagging->store, tagging->earlier.key, &ignored);
    return false;
}

static bool try_once(Tagging *tagging, Error *error) {
    Store *store = tagging->store;
    Ref *earlier = &tagging->earlier;
    bool exists = refs_read_tag(store, tagging->name, &tagging->memory, earlier, error);
    if (exists ? !check_may_replace(tagging, error)
               : error->kind != ERROR_ABSENT || !check_new_name(tagging->name, error))
        return false;
    if (exists && names_wanted(tagging)) // whoever wrote it may not have synced it
        return store_run_all(store, &(StoreRequest){STORE_SYNC, earlier->key}, 1, error) &&
               confirm(tagging, false, error);
    Buffer text = {0};
    tagging->wanted.content = earlier->content;
    // While a tag that has moved is in doubt, nothing keeps the version that it named before.
    bool ok =
        (!exists || version_check_stays(&tagging->manifest, tagging->may_be_damaged, error)) &&
        ref_encode_tag(&tagging->wanted, tagging->manifest.file.info.size, &text, error) &&
        refs_write_tag(store, earlier->key, buffer_bytes(&text), exists, error) &&
        confirm(tagging, true, error);
    buffer_free(&text);
    return ok;
}

static bool set(Tagging tagging, const char *at, TaggedVersion *tagged, Error *error) {
    Store *store = tagging.store;
    bool ok = check_name(tagging.name, error) &&
              table_open(store, at, TABLE_EXPLAIN, &tagging.manifest, error) &&
              manifest_check_version(&tagging.manifest, error);
    if (ok && tagging.manifest.message->branch && !manifest_key_root(tagging.manifest.key).size)
        ok = fail(error, "%s is a branch. Tag it through its table, with at=branch:%s", store->uri,
                  tagging.manifest.message->branch);
    if (ok) {
        locate(&tagging.manifest, tagged);
        tagging.wanted = (Ref){.branch = tagged->branch[0] ? tagged->branch : NULL,
                               .version = tagged->version,
                               .has_updated = true,
                               .updated = instant_now()};
        ok = try_once(&tagging, error) || (error->kind == ERROR_TAKEN && try_once(&tagging, error));
    }
    manifest_close(&tagging.manifest);
    arena_free(&tagging.memory);
    return ok;
}

bool tag_set(Store *store, const char *name, const char *at, bool may_move, TaggedVersion *tagged,
             Error *error) {
    return set((Tagging){store, name, may_move}, at, tagged, error);
}

bool tag_remove(Store *store, const char *name, bool *existed, Error *error) {
    Arena memory = {0};
    VersionList versions = {0};
    StoreInfo info;
    const char *key = ref_tag_key(name, &memory);
    bool ok = check_name(name, error) && (key || fail_no_memory(error)) &&
              versions_require(store, NULL, true, &versions, error);
    *existed = ok && store_stat(store, key, &info, error);
    ok = ok && (*existed ? refs_delete_tag(store, key, error) : error->kind == ERROR_ABSENT);
    versions_free(&versions);
    arena_free(&memory);
    return ok;
}

bool pins_add(Pins pins, Manifest *version, Error *error) {
    // Whoever names a branch by its directory has no place for tags.
    if (!pins.branch && version->message->branch)
        return version_check_stays(version, pins.may_be_damaged, error);
    Arena memory = {0};
    uint64_t number = version->message->version;
    const char *name = arena_printf(&memory, "%s%" PRIu64, pins.prefix, number);
    const char *at =
        arena_printf(&memory, "branch:%s:%" PRIu64, pins.branch ? pins.branch : "main", number);
    bool ok = name && at ? set((Tagging){pins.table, name, true, pins.may_be_damaged}, at,
                               &(TaggedVersion){0}, error)
                         : fail_no_memory(error);
    arena_free(&memory);
    return ok;
}

bool pins_remove(Pins pins, uint64_t version, Error *error) {
    RefList tags = {0};
    bool ok = refs_list(pins.table, REF_TAG, &tags, error);
    for (size_t i = 0; ok && i < tags.count; i++) {
        const Ref *tag = &tags.items[i];
        if (text_starts_with(tag->name, pins.prefix) && same_text(tag->branch, pins.branch) &&
            (!version || tag->version == version))
            ok = refs_delete_tag(pins.table, tag->key, error);
    }
    refs_free(&tags);
    return ok;
}
