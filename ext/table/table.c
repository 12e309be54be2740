// Parses an `at` argument, and opens or lists the versions that it names.
#include "table/table.h"

#include "table/refs.h"
#include "util/text.h"
#include "util/time_text.h"

#include <inttypes.h>

enum {
    LATEST_ATTEMPTS = 8,
    VERSIONS_AT_ONCE = 16, // once as many have been read in a row
};

typedef struct {
    bool is_tag;
    char name[LIMIT_REF_NAME_BYTES + 1]; // of the tag or branch; empty for main
    bool has_version;
    uint64_t version;
    bool has_time;
    Instant time;
} VersionChoice;

static bool plan_version(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const VersionReader *reader = context;
    VersionKey key = version_key(reader->branch, version_reader_at(reader, item));
    window_request(reader->store, NULL, plan->request);
    return prefetch_plan_key(plan, STORE_READ, key.text, error);
}

bool version_reader_open(VersionReader *reader, size_t item, Manifest *manifest, Error *error) {
    reader->in_a_row = item == reader->next_item ? reader->in_a_row + 1 : 1;
    reader->next_item = item + 1;
    PrefetchList list = {reader->store, reader->versions->count, plan_version, reader,
                         reader->in_a_row > VERSIONS_AT_ONCE ? VERSIONS_AT_ONCE : 1};
    // A manifest takes its request's bytes, so one that is wanted again must be read again.
    if (reader->in_a_row == 1)
        prefetch_free(&reader->ahead);
    StoreRequest *request = prefetch_get(&reader->ahead, &list, item, error);
    return request && manifest_open_from(reader->store, request, manifest, error);
}

static const char *branch_of(const VersionChoice *choice) {
    return choice->name[0] ? choice->name : NULL;
}

static bool parse_name(RefKind kind, const char *text, size_t length, VersionChoice *choice) {
    if (length > LIMIT_REF_NAME_BYTES)
        return false;
    memcpy(choice->name, text, length);
    choice->name[length] = 0;
    if (!ref_name_is_valid(kind, choice->name))
        return false;
    if (kind == REF_BRANCH && strcmp(choice->name, "main") == 0)
        choice->name[0] = 0;
    return true;
}

static bool parse_version(const char *text, VersionChoice *choice) {
    choice->has_version = true;
    return text_to_u64(bytes_of_text(text), &choice->version) && choice->version <= INT64_MAX;
}

static bool parse_choice(const char *at, VersionChoice *choice) {
    *choice = (VersionChoice){0};
    if (!at || strcmp(at, "latest") == 0)
        return true;
    if (text_starts_with(at, "tag:")) {
        const char *name = at + strlen("tag:");
        choice->is_tag = true;
        return parse_name(REF_TAG, name, strlen(name), choice);
    }
    choice->has_time = text_starts_with(at, "time:");
    if (choice->has_time)
        return instant_parse(at + strlen("time:"), &choice->time);
    if (!text_starts_with(at, "branch:"))
        return parse_version(at, choice);
    const char *name = at + strlen("branch:");
    size_t length = strcspn(name, ":");
    return parse_name(REF_BRANCH, name, length, choice) &&
           (!name[length] || parse_version(name + length + 1, choice));
}

static bool parse_at(const char *at, VersionChoice *choice, Error *error) {
    return parse_choice(at, choice) ||
           fail(error,
                "at is a version number, 'tag:NAME', 'branch:NAME', 'branch:NAME:VERSION' or "
                "'time:YYYY-MM-DD HH:MM', not '%s'",
                at);
}

bool table_check_at(const char *at, Error *error) {
    VersionChoice choice;
    return parse_at(at, &choice, error);
}

static bool fail_without_tag(Store *store, const char *name, Error *error) {
    VersionList versions = {0};
    if (versions_require(store, NULL, true, &versions, error))
        fail_as(error, ERROR_ABSENT, "%s: there is no tag '%s'", store->uri, name);
    versions_free(&versions);
    return false;
}

// Newest first and one by one, because writers' clocks differ and so times need not rise. A time is
// compared as lance_versions shows it, to the microsecond.
static bool find_by_time(Store *store, const VersionList *versions, VersionChoice *choice,
                         Error *error) {
    VersionReader reader = {store, NULL, versions, .descending = true};
    Manifest manifest = {0};
    bool ok = true;
    for (size_t i = 0; ok && !choice->has_version && i < versions->count; i++) {
        ok = version_reader_open(&reader, i, &manifest, error);
        const Pb__Timestamp *time = ok ? manifest.message->timestamp : NULL;
        choice->version = version_reader_at(&reader, i).number;
        choice->has_version = time && (time->seconds != choice->time.seconds
                                           ? time->seconds < choice->time.seconds
                                           : time->nanos / 1000 <= choice->time.nanos / 1000);
        ok = ok || error->kind == ERROR_ABSENT;
    }
    manifest_close(&manifest);
    version_reader_free(&reader);
    return ok;
}

static bool resolve_time(Store *store, const char *at, VersionChoice *choice, Error *error) {
    VersionList versions = {0};
    bool ok =
        versions_require(store, NULL, false, &versions, error) &&
        find_by_time(store, &versions, choice, error) &&
        (choice->has_version ||
         fail_as(error, ERROR_ABSENT, "%s: no version is as old as '%s'; the oldest is %" PRIu64,
                 store->uri, at, versions.items[0].number));
    versions_free(&versions);
    return ok;
}

// Afterwards the choice is no tag and no time.
static bool resolve(Store *store, const char *at, VersionChoice *choice, Error *error) {
    if (!parse_at(at, choice, error))
        return false;
    if (!choice->is_tag)
        return !choice->has_time || resolve_time(store, at, choice, error);
    Arena memory = {0};
    Ref tag;
    bool ok = refs_read_tag(store, choice->name, &memory, &tag, error);
    if (ok) {
        *choice = (VersionChoice){.has_version = true, .version = tag.version};
        if (tag.branch)
            memcpy(choice->name, tag.branch, strlen(tag.branch));
    }
    arena_free(&memory);
    return ok || (error->kind == ERROR_ABSENT && fail_without_tag(store, choice->name, error));
}

static bool fail_without_version(const Store *store, const VersionChoice *choice,
                                 const VersionList *versions, Error *error) {
    return fail_as(error, ERROR_ABSENT,
                   "%s: there is no version %" PRIu64 "%s%s; the oldest is %" PRIu64
                   " and the latest is %" PRIu64,
                   store->uri, choice->version, choice->name[0] ? " on branch " : "", choice->name,
                   versions->items[0].number, versions->items[versions->count - 1].number);
}

static bool open_version(Store *store, const VersionChoice *choice, Version version,
                         Manifest *manifest, Error *error) {
    VersionKey key = version_key(branch_of(choice), version);
    return manifest_open(store, key.text, manifest, error);
}

// A history that still has version 1 may be long, and slow to list.
bool table_open_oldest(Store *store, Manifest *manifest, Error *error) {
    const VersionChoice on_main = {0};
    if (open_version(store, &on_main, (Version){1}, manifest, error))
        return true;
    VersionList versions = {0};
    bool ok = error->kind == ERROR_ABSENT &&
              versions_require(store, NULL, false, &versions, error) &&
              open_version(store, &on_main, versions.items[0], manifest, error);
    versions_free(&versions);
    return ok;
}

// Tries both names, since a long history is slow to list.
static bool open_numbered(Store *store, const VersionChoice *choice, Manifest *manifest,
                          Error *error) {
    for (int old_naming = 0; old_naming <= 1; old_naming++) {
        if (open_version(store, choice, (Version){choice->version, old_naming}, manifest, error))
            return true;
        if (error->kind != ERROR_ABSENT)
            return false;
    }
    VersionList versions = {0};
    if (versions_require(store, branch_of(choice), false, &versions, error))
        fail_without_version(store, choice, &versions, error);
    versions_free(&versions);
    return false;
}

bool table_open_as_of(Store *store, Instant time, Manifest *manifest, Error *error) {
    VersionChoice choice = {.time = time};
    char text[INSTANT_TEXT_SIZE];
    return resolve_time(store, instant_format(time, text) ? text : "?", &choice, error) &&
           open_numbered(store, &choice, manifest, error);
}

// A commit and a cleanup can remove the manifest between the listing and the read.
static bool open_latest(Store *store, const VersionChoice *choice, Manifest *manifest,
                        Error *error) {
    VersionList versions = {0};
    bool ok = false;
    for (int attempt = 0; attempt < LATEST_ATTEMPTS; attempt++) {
        if (!versions_require(store, branch_of(choice), true, &versions, error))
            break;
        ok = open_version(store, choice, versions.items[versions.count - 1], manifest, error);
        if (ok || error->kind != ERROR_ABSENT)
            break;
    }
    versions_free(&versions);
    return ok;
}

bool table_open(Store *store, const char *at, TableAccess access, Manifest *manifest,
                Error *error) {
    VersionChoice choice;
    if (!resolve(store, at, &choice, error) ||
        !(choice.has_version ? open_numbered : open_latest)(store, &choice, manifest, error))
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
    VersionChoice choice;
    VersionList *versions = &history->versions;
    if (!resolve(store, at, &choice, error) ||
        !list_history(store, branch_of(&choice), history, error))
        return false;
    memcpy(history->branch_name, choice.name, sizeof choice.name);
    if (!choice.has_version)
        return true;
    size_t count = versions_up_to(versions, choice.version);
    if (count == 0 || versions->items[count - 1].number != choice.version)
        return fail_without_version(store, &choice, versions, error);
    versions->count = count;
    return true;
}
