// Reads every manifest of a branch, newest first.
#include "doctor/look.h"

#include "table/flags.h"
#include "util/text.h"

#include <stdio.h>

#define SUFFIX ".manifest"

typedef struct {
    const char *path;
    const char *cause;
} Unreadable;

typedef struct {
    Look *look;
    Dataset *dataset;
    Buffer manifests; // Nodes: the history from newest to oldest, then the detached versions
    size_t history_count;
    bool has_head;     // a version of the history has been read
    Buffer unreadable; // waiting for the next good version, so as to name it
    Manifest manifest;
} Reading;

static bool parse_version(const char *name, uint64_t *number) {
    Version version;
    if (!version_name_parse(name, &version))
        return false;
    *number = version.number;
    return true;
}

static bool is_detached(const char *name) {
    return name[0] == 'd' && strcmp(name + 1 + strspn(name + 1, "0123456789"), SUFFIX) == 0;
}

// With an external commit store, `NAME.manifest-UUID` is the version until it is copied to NAME.
static bool may_be_a_version(const Look *look, const Node *file) {
    const char *suffix = strstr(file->name, SUFFIX);
    if (!suffix || file->kind == KIND_TEMPORARY)
        return false;
    Bytes published = {(const uint8_t *)file->path, (size_t)(suffix - file->path) + strlen(SUFFIX)};
    const Node *found = name_map_find(&look->tree->by_path, published);
    return !found || found == file;
}

static bool gather_history(Reading *reading, Buffer *numbered, Error *error) {
    Dataset *dataset = reading->dataset;
    if (!numbered_children(dataset->versions, parse_version, numbered, error))
        return false;
    size_t count = BUFFER_COUNT(numbered, NumberedNode), old_names = 0;
    for (size_t i = count; i-- > 0;) {
        NumberedNode file = BUFFER_ITEMS(numbered, NumberedNode)[i];
        Version version;
        old_names += version_name_parse(file.node->name, &version) && version.old_naming;
        file.node->kind = KIND_MANIFEST;
        if (!dataset->latest) {
            dataset->latest = file.node;
            dataset->latest_number = file.number;
        }
        if (!node_push(&reading->manifests, file.node, error))
            return false;
    }
    reading->history_count = count;
    return old_names == 0 || old_names == count ||
           report(error, reading->look, CODE_MANIFEST_NAMES_MIXED, dataset->versions->path,
                  "%zu manifests have V1 names and %zu have V2 names", old_names,
                  count - old_names);
}

static bool gather_the_rest(Reading *reading, Error *error) {
    suspect_temporary_files(reading->dataset->versions);
    for (Node *file = first_child(reading->dataset->versions); file; file = file->next_sibling) {
        if (strcmp(file->name, TABLE_HINT_NAME) == 0) {
            node_claim(file, KIND_HINT, STATE_LIVE);
        } else if (is_detached(file->name)) {
            file->kind = KIND_MANIFEST;
            if (!node_push(&reading->manifests, file, error))
                return false;
        } else if (file->kind != KIND_MANIFEST && may_be_a_version(reading->look, file)) {
            cast_doubt(reading->look, "a manifest is staged or has a name that is not understood");
        }
    }
    Node *copy = file_tree_find(reading->look->tree, reading->dataset->root, "_latest.manifest");
    if (copy)
        node_claim(copy, KIND_MANIFEST, STATE_LIVE);
    return true;
}

static bool report_unreadable(Reading *reading, const char *remark, Error *error) {
    for (size_t i = 0; i < BUFFER_COUNT(&reading->unreadable, Unreadable); i++) {
        Unreadable file = BUFFER_ITEMS(&reading->unreadable, Unreadable)[i];
        if (!report(error, reading->look, CODE_MANIFEST_UNREADABLE, file.path, "%s; %s", file.cause,
                    remark))
            return false;
    }
    buffer_truncate(&reading->unreadable, 0);
    return true;
}

// Takes the failure in `error`.
static bool note_failure(Reading *reading, Node *file, bool in_history, Error *error) {
    Look *look = reading->look;
    if (error_ends_query(error))
        return false;
    if (was_deleted(file, error)) {
        file->present = false;
        look->overtaken |= file == reading->dataset->latest;
        cast_doubt(look, "a cleanup is running");
        return true;
    }
    cast_doubt(look, "a manifest is unreadable");
    file->state = STATE_UNKNOWN;
    file->reason = "it is unreadable";
    if (!in_history)
        return report_error(look, CODE_MANIFEST_UNREADABLE, file->path, error);
    Unreadable unreadable = {file->path,
                             arena_copy(&look->tree->memory, bytes_of_text(error->message))};
    buffer_append(&reading->unreadable, &unreadable, sizeof unreadable);
    return (unreadable.cause || fail_no_memory(error)) && buffer_check(&reading->unreadable, error);
}

// Also decides whether the version's files must exist. A cleanup removes an old version's
// transaction file first, then its other files, and its manifest last.
static bool use_transaction(Reading *reading, Use *use, Error *error) {
    Look *look = reading->look;
    const Pb__Manifest *message = reading->manifest.message;
    const char *name = message->transaction_file;
    if (!name[0] || !store_key_is_safe(name) || text_ends_with(name, "/"))
        return true;
    Node *file = look_node(look, use->root->path, "_transactions/", name, error);
    if (!file)
        return false;
    if (use->need == NEED_NONE && file->present && reading->dataset->is_named)
        use->need = NEED_OLD;
    bool is_inline = message->has_transaction_section || message->has_newer_transaction_section;
    Need need = use->state == STATE_LIVE && !is_inline ? NEED_RETAINED : NEED_NONE;
    return use_file(look, use, file, KIND_TRANSACTION, need, error);
}

static bool use_version(Reading *reading, Node *file, bool is_head, Error *error) {
    Look *look = reading->look;
    const Dataset *dataset = reading->dataset;
    Referrer *referrer = ARENA_ARRAY(&look->tree->memory, Referrer, 1);
    if (!referrer)
        return fail_no_memory(error);
    *referrer = (Referrer){dataset->branch, reading->manifest.message->version};
    Use use = {.root = dataset->root,
               .state = is_head ? STATE_LIVE : STATE_HISTORY,
               .need = is_head || file->pins ? NEED_RETAINED : NEED_NONE,
               .referrer = referrer,
               .pin = file->pins};
    Count rows;
    return use_file(look, &use, file, KIND_MANIFEST, NEED_NONE, error) &&
           use_transaction(reading, &use, error) &&
           use_references(look, &use, &reading->manifest, &rows, error);
}

static bool examine_head(Reading *reading, Error *error) {
    const Pb__Manifest *message = reading->manifest.message;
    if (!reading->dataset->branch && message->branch)
        cast_doubt(reading->look, "this is a branch, whose files other branches may use");
    return check_latest_flags(reading->look, &reading->manifest, error) &&
           note_mem_wal(reading->look, reading->dataset, &reading->manifest, error);
}

static bool check_number(Look *look, const Manifest *manifest, Error *error) {
    if (manifest_check_version(manifest, error))
        return true;
    cast_doubt(look, "a manifest holds another version than its name says");
    return report_error(look, CODE_MANIFEST_VERSION_WRONG, manifest->key, error);
}

static bool read_version(void *context, size_t index, StoreRequest *request, Error *error) {
    Reading *reading = context;
    Look *look = reading->look;
    Manifest *manifest = &reading->manifest;
    Node *file = node_at(&reading->manifests, index);
    bool in_history = index < reading->history_count;
    bool is_head = in_history && !reading->has_head && reading->dataset->is_named;
    if (!manifest_open_from(look->store, request, manifest, error))
        return note_failure(reading, file, in_history, error);
    if (is_head && look->goal == SURVEY_FILES && !reading->dataset->branch &&
        !flags_check_reader(manifest, error))
        return false;
    if (!flags_are_understood(manifest->message))
        cast_doubt(look, "a version has a feature flag that is not understood");
    if (!check_number(look, manifest, error) || !check_schema(look, manifest, is_head, error))
        return false;
    if (!use_version(reading, file, is_head, error) || (is_head && !examine_head(reading, error)))
        return note_failure(reading, file, in_history, error);
    reading->has_head |= in_history;
    if (!in_history || !reading->unreadable.size)
        return true;
    char remark[80];
    snprintf(remark, sizeof remark, "the last good version before it is %" PRIu64,
             manifest->message->version);
    return report_unreadable(reading, remark, error);
}

static bool check_has_versions(Look *look, const Dataset *dataset, Error *error) {
    if (dataset->latest || !dataset->is_named)
        return true;
    cast_doubt(look, "a branch has no manifest");
    if (!dataset->branch)
        return fail_as(error, ERROR_ABSENT, "%s: the table's manifests are gone", look->store->uri);
    return report(error, look, CODE_REF_DANGLING, dataset->root->path,
                  "branch '%s' has no manifest", dataset->branch);
}

// For a while, a branch that is being made or deleted has a directory and no file in _refs.
static bool check_has_name(Look *look, const Dataset *dataset, Error *error) {
    if (dataset->is_named)
        return true;
    const char *tag = NULL;
    for (const Node *file = first_child(dataset->versions); file && !tag; file = file->next_sibling)
        tag = file->pins ? file->pins->tags->name : NULL;
    if (!tag && !is_older_than(look, dataset->versions->info, SECONDS_PER_DAY))
        return true;
    return report(error, look, CODE_BRANCH_ORPHAN, dataset->root->path,
                  "branch '%s' has a directory but no file in _refs/branches%s%s", dataset->branch,
                  tag ? ", and is named by the tag " : "", tag ? tag : "");
}

bool check_versions(Look *look, Dataset *dataset, Error *error) {
    Reading reading = {look, dataset};
    Buffer numbered = {0};
    StoreRequest shape = {0};
    window_request(look->store, NULL, &shape);
    bool ok = gather_history(&reading, &numbered, error) && gather_the_rest(&reading, error) &&
              check_has_versions(look, dataset, error) && check_has_name(look, dataset, error) &&
              fetch_each(&reading.manifests, &shape, read_version, &reading, error) &&
              report_unreadable(&reading, "no good version comes before it", error);
    buffer_free(&numbered);
    buffer_free(&reading.manifests);
    buffer_free(&reading.unreadable);
    manifest_close(&reading.manifest);
    return ok;
}
