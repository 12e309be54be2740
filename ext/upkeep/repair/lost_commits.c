// Learns from the transaction files that no manifest names what the newest, lost commits did. A
// writer that lost a race leaves such a file too, so they are no proof of a commit.
#include "upkeep/repair/plan.h"

#include "util/message.h"
#include "util/text.h"

// What a commit that left no trace is taken to have used.
#define SPARE_FRAGMENT_IDS ((uint64_t)1 << 16)
#define SPARE_ROW_IDS ((uint64_t)1 << 40)
#define MOST_LOST_COMMITS 1000000 // a hint or a tag that is further ahead is garbage

enum {
    UPDATED_IN_PLACE_FIELD = 4 // of an Update
};

typedef struct {
    RepairPlan *plan;
    LostCommits *lost;
    Nodes files;
    size_t understood; // of those, the ones whose ids are counted
    bool changes_rows;
    size_t row_commits;
} Search;

static uint64_t read_version_of(const Node *file) {
    uint64_t version;
    Bytes digits = {(const uint8_t *)file->name, strcspn(file->name, "-")};
    return text_to_u64(digits, &version) ? version : 0;
}

// A commit that was rebased keeps the number of an older version in its file's name.
static bool gather(Search *search, Error *error) {
    const FileTree *tree = &search->plan->census.tree;
    const Manifest *head = &search->plan->head->manifest;
    for (Node *file = first_child(file_tree_find(tree, tree->root, TRANSACTIONS_DIRECTORY)); file;
         file = file->next_sibling) {
        if (file->need.referrer || !text_ends_with(file->name, TRANSACTION_SUFFIX))
            continue;
        bool is_wanted = read_version_of(file) >= head->message->version ||
                         instant_compare(file->info.modified, head->file.info.modified) >= 0;
        if (is_wanted && !node_push(&search->files, file, error))
            return false;
    }
    return true;
}

static void raise_to_named(Search *search, uint64_t named) {
    if (search->files.count && named > search->lost->last &&
        named - search->lost->last <= MOST_LOST_COMMITS)
        search->lost->last = named;
}

// Without a transaction file, nothing shows that a hint or a tag is more than wrong.
static void find_last(Search *search) {
    const RepairPlan *plan = search->plan;
    search->lost->last = highest_numbered(&plan_main(plan)->history).number;
    const Problem *hint = plan_find(plan, CODE_VERSION_HINT_WRONG, VERSION_HINT_KEY);
    raise_to_named(search, hint ? hint->finding.recorded : 0);
    for (size_t i = 0; i < plan->census.tags.count; i++) {
        const Ref *tag = &plan->census.tags.items[i];
        if (!tag->branch && plan_find(plan, CODE_REF_DANGLING, tag->key))
            raise_to_named(search, tag->version);
    }
}

static uint64_t count_fragments(LostCommits *lost, Pb__Fragment **fragments, size_t count) {
    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += size_min(fragments[i]->physical_rows, UINT32_MAX);
        lost->next_fragment_id =
            size_max(lost->next_fragment_id, size_min(fragments[i]->id, UINT32_MAX) + 1);
    }
    lost->fragment_ids += count;
    lost->row_ids += rows;
    return rows;
}

static const ProtobufCMessageUnknownField *find_field(const ProtobufCMessage *message,
                                                      uint32_t number) {
    for (size_t i = 0; i < message->n_unknown_fields; i++)
        if (message->unknown_fields[i].tag == number)
            return &message->unknown_fields[i];
    return NULL;
}

// The rows of a compaction are pending again.
static void count_update(Search *search, const Pb__Update *update) {
    LostCommits *lost = search->lost;
    uint64_t rows = count_fragments(lost, update->new_fragments, update->n_new_fragments);
    if (update->n_compacted)
        return;
    lost->rows.value += rows;
    lost->rows.unknown |= find_field(&update->base, UPDATED_IN_PLACE_FIELD) != NULL;
}

static void note_mem_wal(LostCommits *lost, const Pb__CreateIndex *create) {
    for (size_t i = 0; i < create->n_new_indices; i++)
        if (strcmp(create->new_indices[i]->name, MEM_WAL_INDEX_NAME) == 0)
            lost->mem_wal = create->new_indices[i];
}

static bool count_commit(Search *search, const Pb__Transaction *commit) {
    LostCommits *lost = search->lost;
    if (commit->append)
        lost->rows.value +=
            count_fragments(lost, commit->append->fragments, commit->append->n_fragments);
    if (commit->update)
        count_update(search, commit->update);
    if (commit->update && commit->update->n_compacted &&
        commit->read_version == snapshot_version(search->plan->head))
        lost->compaction = commit->update;
    for (size_t i = 0; commit->rewrite && i < commit->rewrite->n_groups; i++)
        count_fragments(lost, commit->rewrite->groups[i]->new_fragments,
                        commit->rewrite->groups[i]->n_new_fragments);
    if (commit->create_index)
        note_mem_wal(lost, commit->create_index);
    search->changes_rows |= commit->deletion || (commit->update && !commit->update->n_compacted);
    search->row_commits += commit->append || commit->deletion || commit->update;
    bool reserves = find_field(&commit->base, OPERATION_RESERVE);
    lost->fragment_ids += reserves ? SPARE_FRAGMENT_IDS : 0;
    return commit->append || commit->deletion || commit->update || commit->rewrite ||
           commit->create_index || reserves || find_field(&commit->base, OPERATION_UPDATE_CONFIG);
}

static bool take_file(void *context, Node *file, size_t index, StoreRequest *request,
                      Error *error) {
    Search *search = context;
    (void)file, (void)index;
    if (request->error.kind != ERROR_NONE)
        return true;
    const Pb__Transaction *commit = message_decode(
        &pb__transaction__descriptor, buffer_bytes(&request->data), &search->plan->memory, error);
    search->understood += commit && count_commit(search, commit);
    return commit || !error_ends_query(error);
}

static bool search_files(Search *search, Error *error) {
    LostCommits *lost = search->lost;
    size_t kept = 0;
    if (!gather(search, error))
        return false;
    find_last(search);
    uint64_t count = lost->last - snapshot_version(search->plan->head);
    // A repair that was killed leaves a file that starts from the last version.
    for (size_t i = 0; i < search->files.count; i++)
        if (read_version_of(search->files.items[i]) < lost->last)
            search->files.items[kept++] = search->files.items[i];
    search->files.count = count ? kept : 0;
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_MESSAGE_BYTES};
    if (!nodes_request_each(&search->files, &shape, take_file, search, error))
        return false;
    bool is_exact = search->understood == count && search->files.count == count;
    // One commit may have changed the rows of another.
    lost->rows.unknown |=
        !is_exact || (lost->rows.value && search->changes_rows && search->row_commits > 1);
    // Even where the files add up, one may be a loser's, and the winner's may be gone.
    if (count) {
        lost->fragment_ids += SPARE_FRAGMENT_IDS + search->plan->census.tree.nodes.count;
        lost->row_ids += SPARE_ROW_IDS;
    }
    if (!is_exact || count != 1)
        lost->compaction = NULL;
    if (!is_exact || search->plan->head->mem_wal)
        lost->mem_wal = NULL;
    return true;
}

bool lost_commits_find(RepairPlan *plan, LostCommits *lost, Error *error) {
    Search search = {plan, lost};
    bool ok = search_files(&search, error);
    VECTOR_FREE(&search.files);
    return ok;
}
