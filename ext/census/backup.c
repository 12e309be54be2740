// What a backup that has not finished has left in its copy.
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

bool census_shard_is_half_copied(const Census *census, const CensusShard *shard) {
    return !shard->dataset->branch && !shard->manifests.count && !shard->wal.count &&
           directory_may_hold_rows(shard->directory) &&
           !file_tree_find(&census->tree, shard->directory,
                           SHARD_MANIFEST_DIRECTORY "/" SHARD_HINT_NAME) &&
           census_is_unfinished_copy(census);
}
