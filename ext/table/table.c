#include "table/table.h"

#include "table/refs.h"
#include "util/text.h"

#include <inttypes.h>

enum {
    LATEST_ATTEMPTS = 8
};

typedef struct {
    bool is_tag;
    char name[LIMIT_REF_NAME_BYTES + 1]; // of the tag or branch; empty for main
    bool has_version;
    uint64_t version;
} Target;

static const char *branch_of(const Target *target) {
    return target->name[0] ? target->name : NULL;
}

static bool parse_name(RefKind kind, const char *text, size_t length, Target *target) {
    if (length > LIMIT_REF_NAME_BYTES)
        return false;
    memcpy(target->name, text, length);
    target->name[length] = 0;
    if (!ref_name_is_valid(kind, target->name))
        return false;
    if (kind == REF_BRANCH && strcmp(target->name, "main") == 0)
        target->name[0] = 0;
    return true;
}

static bool parse_version(const char *text, Target *target) {
    target->has_version = true;
    return text_to_u64(bytes_of_text(text), &target->version) && target->version <= INT64_MAX;
}

static bool parse_target(const char *at, Target *target) {
    *target = (Target){0};
    if (!at || strcmp(at, "latest") == 0)
        return true;
    if (text_starts_with(at, "tag:")) {
        const char *name = at + strlen("tag:");
        target->is_tag = true;
        return parse_name(REF_TAG, name, strlen(name), target);
    }
    if (!text_starts_with(at, "branch:"))
        return parse_version(at, target);
    const char *name = at + strlen("branch:");
    size_t length = strcspn(name, ":");
    return parse_name(REF_BRANCH, name, length, target) &&
           (!name[length] || parse_version(name + length + 1, target));
}

static bool parse_at(const char *at, Target *target, Error *error) {
    return parse_target(at, target) ||
           fail(error,
                "at is a version number, 'tag:NAME', 'branch:NAME' or 'branch:NAME:VERSION', not "
                "'%s'",
                at);
}

bool table_check_at(const char *at, Error *error) {
    Target target;
    return parse_at(at, &target, error);
}

static bool fail_without_tag(Store *store, const char *name, Error *error) {
    VersionList versions = {0};
    if (versions_require(store, NULL, true, &versions, error))
        fail_as(error, ERROR_ABSENT, "%s: there is no tag '%s'", store->uri, name);
    versions_free(&versions);
    return false;
}

// Afterwards the target is no tag.
static bool resolve(Store *store, const char *at, Target *target, Error *error) {
    if (!parse_at(at, target, error))
        return false;
    if (!target->is_tag)
        return true;
    Arena memory = {0};
    Ref tag;
    bool ok = refs_read_tag(store, target->name, &memory, &tag, error);
    if (ok) {
        *target = (Target){.has_version = true, .version = tag.version};
        if (tag.branch)
            memcpy(target->name, tag.branch, strlen(tag.branch));
    }
    arena_free(&memory);
    return ok || (error->kind == ERROR_ABSENT && fail_without_tag(store, target->name, error));
}

static bool fail_without_version(const Store *store, const Target *target,
                                 const VersionList *versions, Error *error) {
    return fail_as(error, ERROR_ABSENT,
                   "%s: there is no version %" PRIu64 "%s%s; the oldest is %" PRIu64
                   " and the latest is %" PRIu64,
                   store->uri, target->version, target->name[0] ? " on branch " : "", target->name,
                   versions->items[0].number, versions->items[versions->count - 1].number);
}

static bool open_version(Store *store, const Target *target, Version version, Manifest *manifest,
                         Error *error) {
    VersionKey key = version_key(branch_of(target), version);
    return manifest_open(store, key.text, manifest, error);
}

// Tries both names, since a long history is slow to list.
static bool open_numbered(Store *store, const Target *target, Manifest *manifest, Error *error) {
    for (int old_naming = 0; old_naming <= 1; old_naming++) {
        if (open_version(store, target, (Version){target->version, old_naming}, manifest, error))
            return true;
        if (error->kind != ERROR_ABSENT)
            return false;
    }
    VersionList versions = {0};
    if (versions_require(store, branch_of(target), false, &versions, error))
        fail_without_version(store, target, &versions, error);
    versions_free(&versions);
    return false;
}

// A commit and a cleanup can remove the manifest between the listing and the read.
static bool open_latest(Store *store, const Target *target, Manifest *manifest, Error *error) {
    VersionList versions = {0};
    bool ok = false;
    for (int attempt = 0; attempt < LATEST_ATTEMPTS; attempt++) {
        if (!versions_require(store, branch_of(target), true, &versions, error))
            break;
        ok = open_version(store, target, versions.items[versions.count - 1], manifest, error);
        if (ok || error->kind != ERROR_ABSENT)
            break;
    }
    versions_free(&versions);
    return ok;
}

bool table_open(Store *store, const char *at, TableAccess access, Manifest *manifest,
                Error *error) {
    Target target;
    if (!resolve(store, at, &target, error) ||
        !(target.has_version ? open_numbered : open_latest)(store, &target, manifest, error))
        return false;
    if (access == TABLE_WRITE)
        return flags_check_writer(manifest, error);
    return access == TABLE_EXPLAIN || flags_check_reader(manifest, error);
}

// A migration of names that was cut short may have left a version under both.
static void drop_repeats(VersionList *versions) {
    size_t kept = 0;
    for (size_t i = 0; i < versions->count; i++) {
        Version version = versions->items[i];
        if (!kept || versions->items[kept - 1].number != version.number)
            versions->items[kept++] = version;
        else if (!version.old_naming)
            versions->items[kept - 1] = version;
    }
    versions->count = kept;
}

static bool list_history(Store *store, const char *branch, History *history, Error *error) {
    if (versions_require(store, branch, false, &history->versions, error))
        return true;
    if (error->kind != ERROR_FAILED || !history->versions.mixed_naming)
        return false;
    history->problem = *error;
    drop_repeats(&history->versions);
    return true;
}

bool table_history(Store *store, const char *at, History *history, Error *error) {
    Target target;
    VersionList *versions = &history->versions;
    if (!resolve(store, at, &target, error) ||
        !list_history(store, branch_of(&target), history, error))
        return false;
    memcpy(history->branch_name, target.name, sizeof target.name);
    if (!target.has_version)
        return true;
    size_t count = versions_up_to(versions, target.version);
    if (count == 0 || versions->items[count - 1].number != target.version)
        return fail_without_version(store, &target, versions, error);
    versions->count = count;
    return true;
}
