// Whether each needed file is there, and of the right size.
#include "doctor/checks/checks.h"

#include <stdio.h>

typedef struct {
    char text[LIMIT_REF_NAME_BYTES + 64];
} ReferrerText;

static ReferrerText describe(const Referrer *referrer) {
    ReferrerText described = {"a pending SSTable"};
    if (referrer)
        snprintf(described.text, sizeof described.text, "version %" PRIu64 " of %s",
                 referrer->version, referrer->branch ? referrer->branch : "main");
    return described;
}

static Code code_for_missing(const Node *node) {
    if (node->needed_by == NEEDED_BY_OLD)
        return CODE_OLD_VERSION_INCOMPLETE;
    switch (node->kind) {
    case KIND_TRANSACTION:
        return CODE_TRANSACTION_MISSING;
    case KIND_DELETION:
        return CODE_DELETION_FILE_MISSING;
    case KIND_INDEX:
        return CODE_INDEX_FILE_MISSING;
    case KIND_SSTABLE:
        if (strstr(node->path, "/" KEY_INDEX_DIRECTORY))
            return CODE_PK_INDEX_MISSING;
        return node->is_directory && !strstr(node->path, "/" INDICES_DIRECTORY)
                   ? CODE_SSTABLE_MISSING
                   : CODE_SSTABLE_FILE_MISSING;
    default:
        return CODE_DATA_FILE_MISSING;
    }
}

static bool report_missing(Inventory *inventory, Node *node, Error *error) {
    Finding finding = {code_for_missing(node), node->path};
    cast_doubt(inventory, "a file is missing, and this one may be needed for a repair");
    if (finding.code == CODE_SSTABLE_MISSING
            ? !report(error, inventory, finding.code, node->path,
                      "the shard lists this SSTable and it is not compacted, but it is not there")
            : !report(error, inventory, finding.code, node->path,
                      "%s needs this %s, but it is not there", describe(node->referrer).text,
                      node->is_directory ? "directory" : "file"))
        return false;
    if (findings_count(inventory->findings, finding))
        node->state = STATE_MISSING;
    return true;
}

static bool take_outcome(void *context, Node *node, size_t index, StoreRequest *request,
                         Error *error) {
    Inventory *inventory = context;
    (void)index;
    ErrorKind outcome = request->error.kind;
    if (outcome == ERROR_NONE && !node->is_directory)
        return file_tree_mark_present(&inventory->tree, node, request->info, error);
    if (outcome == ERROR_NONE && request->listing.count) {
        node->present = true;
        return file_tree_add_listing(&inventory->tree, node, &request->listing, error);
    }
    if (node->needed_by == NEEDED_BY_NONE)
        return true;
    if (outcome == ERROR_NONE || outcome == ERROR_ABSENT)
        return report_missing(inventory, node, error);
    node->unreachable = true;
    return report(error, inventory, CODE_FILE_UNREADABLE, node->path, "%s", request->error.message);
}

// The listing lacks what lies outside the table or behind a link, and what was written after it.
static bool is_worth_asking_for(const Inventory *inventory, const Node *node) {
    if (node->present || node->unreachable || !node->store)
        return false;
    return node->needed_by != NEEDED_BY_NONE ||
           (node->store != inventory->store && !node->is_directory);
}

static bool ask_for_unlisted(Inventory *inventory, Nodes *nodes, Error *error) {
    for (size_t i = 0; i < inventory->tree.nodes.count; i++) {
        Node *node = inventory->tree.nodes.items[i];
        if (is_worth_asking_for(inventory, node) && !node_push(nodes, node, error))
            return false;
    }
    nodes_sort_by_path(nodes);

    return nodes_request_each(nodes, &(StoreRequest){.operation = STORE_STAT}, take_outcome,
                              inventory, error);
}

static bool check_size(Inventory *inventory, const Node *node, Error *error) {
    if (!node->present || node->is_directory || node->needed_by == NEEDED_BY_NONE)
        return true;
    if (node->recorded_size && node->recorded_size != node->info.size)
        return report(error, inventory, CODE_FILE_SIZE_WRONG, node->path,
                      "the file has %" PRIu64 " bytes, but %s records %" PRIu64, node->info.size,
                      describe(node->referrer).text, node->recorded_size);
    bool may_be_empty = strstr(node->path, INDICES_DIRECTORY) != NULL;
    return node->info.size || may_be_empty ||
           report(error, inventory, CODE_FILE_SIZE_WRONG, node->path,
                  "%s needs this file, but it is empty", describe(node->referrer).text);
}

bool check_presence(Inventory *inventory, Error *error) {
    Nodes unlisted = {0};
    bool ok = ask_for_unlisted(inventory, &unlisted, error);
    VECTOR_FREE(&unlisted);
    for (size_t i = 0; ok && i < inventory->tree.nodes.count; i++)
        ok = check_size(inventory, inventory->tree.nodes.items[i], error);
    return ok;
}
