// Asks for the needed files that the listing lacks: those outside the table or behind a link, and
// those that were written after it.
#include "census/steps.h"

static bool take_outcome(void *context, Node *node, size_t index, StoreRequest *request,
                         Error *error) {
    Census *census = context;
    (void)index;
    ErrorKind outcome = request->error.kind;
    if (outcome == ERROR_NONE && !node->is_directory)
        return file_tree_mark_present(&census->tree, node, request->info, error);
    if (outcome == ERROR_NONE && request->listing.count) {
        node->present = true;
        return file_tree_add_listing(&census->tree, node, &request->listing, error);
    }
    if (node->need.by == NEEDED_BY_NONE)
        return true;
    if (outcome == ERROR_NONE || outcome == ERROR_ABSENT) {
        census->doubts[DOUBT_FILE_MISSING] = true;
        node->state = STATE_MISSING;
        return true;
    }
    node->unreachable = true;
    *error = request->error;
    return census_note(census, &node->damage, error);
}

static bool is_worth_asking_for(const Census *census, const Node *node) {
    if (node->present || node->unreachable || !node->store)
        return false;
    return node->need.by != NEEDED_BY_NONE || (node->store != census->store && !node->is_directory);
}

bool unlisted_ask_for(Census *census, Error *error) {
    Nodes nodes = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < census->tree.nodes.count; i++) {
        Node *node = census->tree.nodes.items[i];
        ok = !is_worth_asking_for(census, node) || node_push(&nodes, node, error);
    }
    nodes_sort_by_path(&nodes);
    ok = ok && nodes_request_each(&nodes, &(StoreRequest){.operation = STORE_STAT}, take_outcome,
                                  census, error);
    VECTOR_FREE(&nodes);
    return ok;
}
