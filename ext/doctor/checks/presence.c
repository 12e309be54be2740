// Whether each needed file is there, and of the right size.
#include "doctor/look.h"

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
    if (node->need == NEED_OLD)
        return CODE_OLD_VERSION_INCOMPLETE;
    switch (node->kind) {
    case KIND_TRANSACTION:
        return CODE_TRANSACTION_MISSING;
    case KIND_DELETION:
        return CODE_DELETION_FILE_MISSING;
    case KIND_INDEX:
        return CODE_INDEX_FILE_MISSING;
    case KIND_SSTABLE:
        if (strstr(node->path, "/_pk_index/"))
            return CODE_PK_INDEX_MISSING;
        return node->is_directory && !strstr(node->path, "/_indices/") ? CODE_SSTABLE_MISSING
                                                                       : CODE_SSTABLE_FILE_MISSING;
    default:
        return CODE_DATA_FILE_MISSING;
    }
}

static bool report_missing(Look *look, Node *node, Error *error) {
    Finding finding = {code_for_missing(node), node->path};
    cast_doubt(look, "a file is missing, and this one may be needed for a repair");
    if (finding.code == CODE_SSTABLE_MISSING
            ? !report(error, look, finding.code, node->path,
                      "the shard lists this SSTable and it is not compacted, but it is not there")
            : !report(error, look, finding.code, node->path,
                      "%s needs this %s, but it is not there", describe(node->referrer).text,
                      node->is_directory ? "directory" : "file"))
        return false;
    if (findings_count(look->findings, finding))
        node->state = STATE_MISSING;
    return true;
}

static bool take_outcome(void *context, size_t index, StoreRequest *request, Error *error) {
    const Listing *listing = context;
    Look *look = listing->look;
    Node *node = node_at(listing->directories, index);
    ErrorKind outcome = request->error.kind;
    if (outcome == ERROR_NONE && !node->is_directory)
        return file_tree_mark_present(look->tree, node, request->info, error);
    if (outcome == ERROR_NONE && request->listing.count) {
        node->present = true;
        return file_tree_add_listing(look->tree, node, &request->listing, error);
    }
    if (node->need == NEED_NONE)
        return true;
    if (outcome == ERROR_NONE || outcome == ERROR_ABSENT)
        return report_missing(look, node, error);
    node->unreachable = true;
    return report(error, look, CODE_FILE_UNREADABLE, node->path, "%s", request->error.message);
}

// The listing lacks what lies outside the table or behind a link, and what was written after it.
static bool is_worth_asking_for(const Look *look, const Node *node) {
    if (node->present || node->unreachable || !node->store)
        return false;
    return node->need != NEED_NONE || (node->store != look->store && !node->is_directory);
}

static bool ask_for_unlisted(Look *look, Buffer *nodes, Error *error) {
    for (size_t i = 0; i < node_count(&look->tree->nodes); i++) {
        Node *node = node_at(&look->tree->nodes, i);
        if (is_worth_asking_for(look, node) && !node_push(nodes, node, error))
            return false;
    }
    nodes_sort_by_path(nodes);
    Listing listing = {look, nodes};
    return fetch_each(nodes, &(StoreRequest){.operation = STORE_STAT}, take_outcome, &listing,
                      error);
}

static bool check_size(Look *look, const Node *node, Error *error) {
    if (!node->present || node->is_directory || node->need == NEED_NONE)
        return true;
    if (node->recorded_size && node->recorded_size != node->info.size)
        return report(error, look, CODE_FILE_SIZE_WRONG, node->path,
                      "the file has %" PRIu64 " bytes, but %s records %" PRIu64, node->info.size,
                      describe(node->referrer).text, node->recorded_size);
    bool may_be_empty = strstr(node->path, "_indices/") != NULL;
    return node->info.size || may_be_empty ||
           report(error, look, CODE_FILE_SIZE_WRONG, node->path,
                  "%s needs this file, but it is empty", describe(node->referrer).text);
}

bool check_presence(Look *look, Error *error) {
    Buffer unlisted = {0};
    bool ok = ask_for_unlisted(look, &unlisted, error);
    buffer_free(&unlisted);
    for (size_t i = 0; ok && i < node_count(&look->tree->nodes); i++)
        ok = check_size(look, node_at(&look->tree->nodes, i), error);
    return ok;
}
