// Reads every manifest of a branch, newest first.
#include "doctor/checks/base/manifest.h"
#include "doctor/checks/checks.h"

#include "doctor/inventory/dependents.h"
#include "doctor/inventory/verdicts.h"
#include "table/flags.h"
#include "util/text.h"

#include <stdio.h>

typedef struct {
    const char *path;
    const char *cause;
} Unreadable;

typedef struct {
    Inventory *inventory;
    Dataset *dataset;
    SurveyGoal goal;
    Nodes manifests; // the history from newest to oldest, then the detached versions
    size_t history_count;
    size_t read_count;             // of the history
    VECTOR(Unreadable) unreadable; // waiting for the next good version, so as to name it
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
    return name[0] == 'd' &&
           strcmp(name + 1 + strspn(name + 1, "0123456789"), MANIFEST_SUFFIX) == 0;
}

// With an external commit store, `NAME.manifest-UUID` is the version until it is copied to NAME.
// Even then that store may still point at it.
static void judge_odd_name(Inventory *inventory, Node *file) {
    const char *suffix = strstr(file->name, MANIFEST_SUFFIX);
    if (!suffix || file->kind == KIND_TEMPORARY)
        return;
    const char *rest = suffix + strlen(MANIFEST_SUFFIX);
    ShardId uuid;
    if (*rest == '-' && shard_id_parse(bytes_of_text(rest + 1), &uuid)) {
        file->kind = KIND_STAGED_MANIFEST;
        file->reason = "a commit store outside the table may point at it";
    }
    Bytes published = {(const uint8_t *)file->path, (size_t)(rest - file->path)};
    if (!*rest || !name_map_find(&inventory->tree.by_path, published))
        cast_doubt(inventory, "a manifest is staged or has a name that is not understood");
}

static bool gather_history(Reading *reading, NumberedNodes *numbered, Error *error) {
    Dataset *dataset = reading->dataset;
    if (!numbered_children(dataset->versions, parse_version, numbered, error))
        return false;
    size_t count = numbered->count, old_names = 0;
    for (size_t i = count; i-- > 0;) {
        NumberedNode file = numbered->items[i];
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
           report(error, reading->inventory, CODE_MANIFEST_NAMES_MIXED, dataset->versions->path,
                  "%zu manifests have V1 names and %zu have V2 names", old_names,
                  count - old_names);
}

static bool gather_the_rest(Reading *reading, Error *error) {
    suspect_temporary_files(reading->dataset->versions);
    for (Node *file = first_child(reading->dataset->versions); file; file = file->next_sibling) {
        if (strcmp(file->path + strlen(reading->dataset->root->path), VERSION_HINT_KEY) == 0) {
            node_claim(file, KIND_HINT, STATE_LIVE);
        } else if (is_detached(file->name)) {
            file->kind = KIND_MANIFEST;
            if (!node_push(&reading->manifests, file, error))
                return false;
        } else if (file->kind != KIND_MANIFEST) {
            judge_odd_name(reading->inventory, file);
        }
    }
    Node *copy =
        file_tree_find(&reading->inventory->tree, reading->dataset->root, LATEST_MANIFEST_KEY);
    if (copy)
        node_claim(copy, KIND_MANIFEST, STATE_LIVE);
    return true;
}

static bool report_unreadable(Reading *reading, const char *remark, Error *error) {
    for (size_t i = 0; i < reading->unreadable.count; i++) {
        Unreadable file = reading->unreadable.items[i];
        if (!report(error, reading->inventory, CODE_MANIFEST_UNREADABLE, file.path, "%s; %s",
                    file.cause, remark))
            return false;
    }
    reading->unreadable.count = 0;
    return true;
}

// Takes the failure in `error`.
static bool note_failure(Reading *reading, Node *file, bool in_history, Error *error) {
    Inventory *inventory = reading->inventory;
    if (error_ends_query(error))
        return false;
    if (was_deleted(file, error)) {
        file->present = false;
        inventory->overtaken |= file == reading->dataset->latest;
        cast_doubt(inventory, "a cleanup is running");
        return true;
    }
    cast_doubt(inventory, "a manifest is unreadable");
    file->state = STATE_UNKNOWN;
    file->reason = "it is unreadable";
    if (!in_history)
        return report_error(inventory, CODE_MANIFEST_UNREADABLE, file->path, error);
    Unreadable unreadable = {file->path,
                             arena_copy(&inventory->tree.memory, bytes_of_text(error->message))};
    return (unreadable.cause && VECTOR_APPEND(&reading->unreadable, unreadable)) ||
           fail_no_memory(error);
}

// Also decides whether the version's files must exist. A cleanup removes an old version's
// transaction file first, then its other files, and its manifest last.
static bool add_transaction(Reading *reading, Dependent *dependent, Error *error) {
    Inventory *inventory = reading->inventory;
    const Pb__Manifest *message = reading->manifest.message;
    const char *name = message->transaction_file;
    if (!name[0] || !store_key_is_safe(name) || text_ends_with(name, "/"))
        return true;
    Node *file =
        inventory_node(inventory, dependent->root->path, TRANSACTIONS_DIRECTORY, name, error);
    if (!file)
        return false;
    if (dependent->needed_by == NEEDED_BY_NONE && file->present && reading->dataset->is_named)
        dependent->needed_by = NEEDED_BY_OLD;
    bool is_inline = message->has_transaction_section || message->has_newer_transaction_section;
    NeededBy needed_by =
        dependent->state == STATE_LIVE && !is_inline ? NEEDED_BY_RETAINED : NEEDED_BY_NONE;
    return dependent_add_file(inventory, dependent, file, KIND_TRANSACTION, needed_by, error);
}

static bool add_version(Reading *reading, Node *file, bool is_head, Error *error) {
    Inventory *inventory = reading->inventory;
    const Dataset *dataset = reading->dataset;
    Referrer *referrer = ARENA_ARRAY(&inventory->tree.memory, Referrer, 1);
    if (!referrer)
        return fail_no_memory(error);
    *referrer = (Referrer){dataset->branch, reading->manifest.message->version};
    Dependent dependent = {.root = dataset->root,
                           .state = is_head ? STATE_LIVE : STATE_HISTORY,
                           .needed_by = is_head || file->pins ? NEEDED_BY_RETAINED : NEEDED_BY_NONE,
                           .referrer = referrer,
                           .pin = file->pins};
    return dependent_add_file(inventory, &dependent, file, KIND_MANIFEST, NEEDED_BY_NONE, error) &&
           add_transaction(reading, &dependent, error) &&
           dependent_add_manifest(inventory, &dependent, &reading->manifest, error);
}

// Notes on each MemWAL directory the last version that used it.
static bool trace_mem_wal(Reading *reading, const Node *file, bool is_head, Error *error) {
    Inventory *inventory = reading->inventory;
    Dataset *dataset = reading->dataset;
    MemWalIndex index;
    if (!mem_wal_index_read(&reading->manifest, &index, error)) {
        if (!is_head)
            return !error_ends_query(error);
        cast_doubt(inventory, "the MemWAL index is unreadable");
        return report_error(inventory, CODE_MEM_WAL_INDEX_UNREADABLE, file->path, error);
    }
    if (is_head) {
        dataset->knows_mem_wal = true;
        dataset->mem_wal = index;
    }
    if (!index.details)
        return true;
    Node *directory =
        inventory_node(inventory, dataset->root->path, index.directory.name, "/", error);
    if (directory && !directory->referrer)
        directory->referrer = file->referrer;
    return directory != NULL;
}

// Every version must have a schema. Only those that no cleanup will remove get the other checks.
static bool check_content(Reading *reading, const Node *file, bool is_head, Error *error) {
    Inventory *inventory = reading->inventory;
    Manifest *manifest = &reading->manifest;
    Schema schema;
    if (!check_schema(inventory, manifest, is_head, &schema, error) ||
        (is_head && !check_flags(inventory, manifest, error)))
        return false;
    if ((!is_head && !file->pins) || !schema.message_count ||
        !flags_are_understood(manifest->message))
        return true;
    return check_fragments(inventory, manifest, &schema, error) &&
           check_row_ids(inventory, manifest, error) && check_indexes(inventory, manifest, error);
}

static bool check_number(Inventory *inventory, const Manifest *manifest, bool *is_right,
                         Error *error) {
    *is_right = manifest_check_version(manifest, error);
    if (*is_right)
        return true;
    cast_doubt(inventory, "a manifest holds another version than its name says");
    return report_error(inventory, CODE_MANIFEST_VERSION_WRONG, manifest->key, error);
}

static bool read_version(void *context, Node *file, size_t index, StoreRequest *request,
                         Error *error) {
    Reading *reading = context;
    Inventory *inventory = reading->inventory;
    Dataset *dataset = reading->dataset;
    Manifest *manifest = &reading->manifest;
    bool in_history = index < reading->history_count, has_right_number;
    bool is_head = in_history && !reading->read_count && dataset->is_named;
    if (!manifest_open_from(inventory->store, request, manifest, error))
        return note_failure(reading, file, in_history, error);
    if (is_head && reading->goal == SURVEY_FILES && !dataset->branch &&
        !flags_check_reader(manifest, error))
        return false;
    if (!flags_are_understood(manifest->message))
        cast_doubt(inventory, "a version has a feature flag that is not understood");
    if (is_head && !dataset->branch && manifest->message->branch)
        cast_doubt(inventory, "this is a branch, whose files other branches may use");
    dataset->has_managed_blobs |= (manifest->message->reader_flags & FLAG_MANAGED_BLOBS) != 0;
    if (!check_number(inventory, manifest, &has_right_number, error))
        return false;
    if (!add_version(reading, file, is_head, error) ||
        (reading->goal != SURVEY_FILES && !check_content(reading, file, is_head, error)))
        return note_failure(reading, file, in_history, error);
    if (!in_history)
        return true;
    reading->read_count++;
    char remark[80];
    snprintf(remark, sizeof remark, "the last good version before it is %" PRIu64,
             manifest->message->version);
    if (!trace_mem_wal(reading, file, is_head, error))
        return false;
    if (is_head) {
        dataset->head_is_latest = file == dataset->latest && has_right_number;
        dataset->head = *manifest;
        *manifest = (Manifest){0};
    }
    return report_unreadable(reading, remark, error);
}

static bool check_has_versions(Inventory *inventory, const Dataset *dataset, Error *error) {
    if (dataset->latest || !dataset->is_named)
        return true;
    cast_doubt(inventory, "a branch has no manifest");
    if (!dataset->branch)
        return fail_as(error, ERROR_ABSENT, "%s: the table's manifests are gone",
                       inventory->store->uri);
    return report(error, inventory, CODE_REF_DANGLING, dataset->root->path,
                  "branch '%s' has no manifest", dataset->branch);
}

// For a while, a branch that is being made or deleted has a directory and no file in _refs.
static bool check_has_name(Inventory *inventory, const Dataset *dataset, Error *error) {
    if (dataset->is_named)
        return true;
    const char *tag = NULL;
    for (const Node *file = first_child(dataset->versions); file && !tag; file = file->next_sibling)
        tag = file->pins ? file->pins->tags->name : NULL;
    if (!tag && !is_older_than(inventory, dataset->versions->info, SECONDS_PER_DAY))
        return true;
    return report(error, inventory, CODE_BRANCH_ORPHAN, dataset->root->path,
                  "branch '%s' has a directory but no file in " BRANCHES_DIRECTORY "%s%s",
                  dataset->branch, tag ? ", and is named by the tag " : "", tag ? tag : "");
}

bool check_versions(Inventory *inventory, Dataset *dataset, SurveyGoal goal, Error *error) {
    Reading reading = {inventory, dataset, goal};
    NumberedNodes numbered = {0};
    StoreRequest shape = {0};
    window_request(inventory->store, NULL, &shape);
    bool ok = gather_history(&reading, &numbered, error) && gather_the_rest(&reading, error) &&
              check_has_versions(inventory, dataset, error) &&
              check_has_name(inventory, dataset, error);
    if (goal == SURVEY_LATEST)
        reading.manifests.count = size_min(reading.history_count, 1);
    ok = ok && nodes_request_each(&reading.manifests, &shape, read_version, &reading, error) &&
         report_unreadable(&reading, "no good version comes before it", error);
    VECTOR_FREE(&numbered);
    VECTOR_FREE(&reading.manifests);
    VECTOR_FREE(&reading.unreadable);
    manifest_close(&reading.manifest);
    return ok;
}
