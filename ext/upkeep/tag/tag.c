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
    bool may_move;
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
    if (version_check_stays(&tagging->manifest, error))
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
    bool ok = (!exists || version_check_stays(&tagging->manifest, error)) &&
              ref_encode_tag(&tagging->wanted, tagging->manifest.file.info.size, &text, error) &&
              refs_write_tag(store, earlier->key, buffer_bytes(&text), exists, error) &&
              confirm(tagging, true, error);
    buffer_free(&text);
    return ok;
}

bool tag_set(Store *store, const char *name, const char *at, bool may_move, TaggedVersion *tagged,
             Error *error) {
    Tagging tagging = {store, name, may_move};
    bool ok = check_name(name, error) &&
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
