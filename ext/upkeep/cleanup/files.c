// Decides which files go: those that only the removed versions name, those that an earlier run had
// yet to delete, and old ones that nothing names.
#include "upkeep/cleanup/steps.h"

#include "util/text.h"

bool key_may_be_deleted(const char *key) {
    static const char *const directories[] = {DATA_DIRECTORY, DELETIONS_DIRECTORY,
                                              INDICES_DIRECTORY, TRANSACTIONS_DIRECTORY,
                                              VERSIONS_DIRECTORY};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (text_starts_with(key, directories[i]))
            return true;
    return false;
}

bool file_is_needed(const Node *file, uint64_t first_kept) {
    const Need *need = &file->need;
    return need->pins || need->is_held ||
           (need->referrer && need->referrer->version >= first_kept) ||
           (file->owner && file_is_needed(file->owner, first_kept));
}

// The file whose name and age count: a blob's data file, an index's directory, or itself.
static const Node *head_of(const Node *file) {
    return file->owner ? file->owner : file;
}

static bool is_candidate(const Census *census, const Node *file) {
    return file->present && !file->is_directory && file->store == census->store &&
           file->kind != KIND_MANIFEST && file->kind != KIND_MARKER && file->kind != KIND_HINT &&
           key_may_be_deleted(file->path) && store_key_is_safe(file->path) &&
           !name_map_find(&census->outside_names, bytes_of_text(head_of(file)->name));
}

// The list is of keys, each ended by a NUL.
static bool read_unfinished(CleanupPlan *plan, NameMap *keys, Error *error) {
    const Census *census = &plan->census;
    if (!file_tree_find(&census->tree, census->tree.root, UNFINISHED_CLEANUP_KEY))
        return true;
    if (!store_read(census->store, UNFINISHED_CLEANUP_KEY, UNFINISHED_CLEANUP_BYTES,
                    &plan->unfinished, error))
        return error->kind == ERROR_ABSENT;
    buffer_append(&plan->unfinished, "", 1);
    if (!buffer_check(&plan->unfinished, error))
        return false;
    const char *key = (const char *)plan->unfinished.data, *end = key + plan->unfinished.size;
    for (; key < end; key += strlen(key) + 1)
        if (!name_map_find(keys, bytes_of_text(key)) && !name_map_add(keys, key, plan, error))
            return false;
    return true;
}

typedef enum {
    STAYS,
    GOES_LATER,
    GOES_NOW
} Fate;

// A missing file makes a stray one worth keeping, since it may be that file under another name.
static Fate fate_of(const CleanupPlan *plan, const Node *file, const NameMap *unfinished,
                    uint64_t first_kept_later) {
    const Census *census = &plan->census;
    const Node *head = head_of(file);
    if (!is_candidate(census, file) || file_is_needed(file, first_kept_later))
        return STAYS;
    if (file_is_needed(file, plan->first_kept))
        return GOES_LATER;
    if (name_map_find(unfinished, bytes_of_text(file->path)))
        return GOES_NOW;
    // Rows of any data file may name a blob that has no owner.
    if (head->kind == KIND_BLOB)
        return STAYS;
    if (head->need.referrer)
        return GOES_NOW;
    if (!head->is_stray || census->doubts[DOUBT_FILE_MISSING])
        return STAYS;
    Grace grace =
        grace_at_least((Grace){census->start, plan->options.older_than}, IN_FLIGHT_SECONDS);
    return grace_has_passed(grace, head->info) && grace_has_passed(grace, file->info) ? GOES_NOW
                                                                                      : GOES_LATER;
}

static bool add_file(CleanupPlan *plan, Node *file, Fate fate, Error *error) {
    Clones *clones = plan->options.clones;
    if (fate == STAYS || (fate == GOES_LATER && !plan->options.looks_ahead))
        return true;
    if (clones && !clones_find(clones, error))
        return false;
    if (clones && clones->doubt)
        return plan_pass_over(
            plan, arena_copy(&plan->census.tree.memory, bytes_of_text(clones->doubt)), error);
    if (clones && name_map_find(&clones->names, bytes_of_text(head_of(file)->name)))
        return true;
    CleanupTotals *totals = fate == GOES_NOW ? &plan->now : &plan->waiting;
    totals->files++;
    totals->bytes += file->info.size;
    return fate != GOES_NOW || node_push(&plan->files, file, error);
}

bool files_add(CleanupPlan *plan, Node *file, bool goes_now, Error *error) {
    return plan->passed_over || add_file(plan, file, goes_now ? GOES_NOW : GOES_LATER, error);
}

bool files_choose(CleanupPlan *plan, const Nodes *files, uint64_t first_kept_later, Error *error) {
    NameMap unfinished = {0};
    bool ok = read_unfinished(plan, &unfinished, error);
    for (size_t i = 0; ok && !plan->passed_over && i < files->count; i++)
        ok = add_file(plan, files->items[i],
                      fate_of(plan, files->items[i], &unfinished, first_kept_later), error);
    name_map_free(&unfinished);
    return ok;
}
