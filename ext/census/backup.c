// Reads the records of a backup off the listing of its copy.
#include "census/steps.h"

#include "memwal/backup/records.h"
#include "util/text.h"

bool census_is_unfinished_copy(const Census *census) {
    const Node *source = file_tree_find(&census->tree, census->tree.root, BACKUP_SOURCE_KEY);
    const Node *done = source ? first_child(source->parent) : NULL;
    while (done && !text_starts_with(done->path, BACKUP_DONE_PREFIX))
        done = done->next_sibling;
    return source && !done;
}
