// Surveys a table, lets each part plan its steps, and says of every other error why it has none.
#include "upkeep/repair/plan.h"

#include "table/commit/next_version.h"
#include "util/text.h"

#include <stdio.h>

enum {
    SMALL_TABLE_FILES = 200,
    SMALL_BUCKET_TABLE_FILES = 20
};

#define SMALL_TABLE_BYTES (16 * MIB)

static void witness_run(Store *store, StoreRequest *requests, size_t count) {
    Witness *witness = (Witness *)store;
    witness->inner->run(witness->inner, requests, count);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < witness->set_aside->count; k++)
            if (strcmp(requests[i].key, witness->set_aside->items[k]->key) == 0)
                fail_as(&requests[i].error, ERROR_ABSENT, "%s/%s is to be set aside", store->uri,
                        requests[i].key);
    for (size_t i = 0; i < count && witness->failure.kind == ERROR_NONE; i++) {
        ErrorKind kind = requests[i].error.kind;
        if (kind != ERROR_ABSENT && kind != ERROR_OVER_LIMIT && store_key_is_safe(requests[i].key))
            witness->failure = requests[i].error;
    }
}

void plan_free(RepairPlan *plan) {
    shards_free(plan);
    earlier_backup_free(&plan->earlier);
    VECTOR_FREE(&plan->steps);
    VECTOR_FREE(&plan->set_aside);
    VECTOR_FREE(&plan->fragments);
    VECTOR_FREE(&plan->indexes);
    name_map_free(&plan->covered);
    name_map_free(&plan->known_faults);
    base_table_free(&plan->verify.base);
    bases_free(&plan->verify.bases);
    findings_free(&plan->verify.findings);
    snapshot_release(plan->head);
    snapshot_release(plan->target);
    findings_free(&plan->findings);
    census_free(&plan->census);
    arena_free(&plan->memory);
    *plan = (RepairPlan){0};
}

// Findings name a directory without its slash.
static Bytes without_slash(const char *path) {
    Bytes bytes = bytes_of_text(path);
    bytes.size -= text_ends_with(path, "/");
    return bytes;
}

bool plan_cover(RepairPlan *plan, const char *path, Error *error) {
    if (!path || name_map_find(&plan->covered, without_slash(path)))
        return true;
    const char *name = arena_copy(&plan->memory, without_slash(path));
    return name ? name_map_add(&plan->covered, name, plan, error) : fail_no_memory(error);
}

static bool is_covered(const RepairPlan *plan, const char *path) {
    for (size_t length = path ? strlen(path) : 0; length; length--)
        if ((!path[length] || path[length] == '/') &&
            name_map_find(&plan->covered, (Bytes){(const uint8_t *)path, length}))
            return true;
    return false;
}

bool plan_add(RepairPlan *plan, RepairStep step, const char *path, Error *error) {
    return ((step.reason && VECTOR_APPEND(&plan->steps, step)) || fail_no_memory(error)) &&
           plan_cover(plan, path, error);
}

bool plan_note(RepairPlan *plan, const char **note, Error *error) {
    return !error_ends_query(error) &&
           ((*note = plan_text(plan, "%s", error->message)) || fail_no_memory(error));
}

static bool lies_at(const Finding *finding, const char *path) {
    size_t length = without_slash(path).size;
    return finding->path && strncmp(finding->path, path, length) == 0 &&
           (!finding->path[length] || finding->path[length] == '/');
}

const Problem *plan_find(const RepairPlan *plan, Code code, const char *path) {
    const Problems *problems = &plan->findings.problems;
    for (size_t i = 0; i < problems->count; i++)
        if (problems->items[i].finding.code == code && lies_at(&problems->items[i].finding, path))
            return &problems->items[i];
    return NULL;
}

bool plan_has_error(const RepairPlan *plan, const char *path) {
    const Problems *problems = &plan->findings.problems;
    for (size_t i = 0; i < problems->count; i++)
        if (code_is_error(problems->items[i].finding.code) &&
            lies_at(&problems->items[i].finding, path))
            return true;
    return false;
}

bool plan_has_findings(const RepairPlan *plan) {
    const Problems *problems = &plan->findings.problems;
    for (size_t i = 0; i < problems->count; i++) {
        Code code = problems->items[i].finding.code;
        if (code_is_error(code) || code == CODE_VERSION_HINT_WRONG || code == CODE_SHARD_HINT_WRONG)
            return true;
    }
    return false;
}

static bool is_small(const Census *census) {
    uint64_t files = 0, bytes = 0;
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        const Node *node = census->tree.nodes.items[i];
        if (node->state == STATE_LIVE && !node->is_directory) {
            files++;
            bytes += size_min(node->info.size, SMALL_TABLE_BYTES + 1);
        }
    }
    return files <= (census->store->traits.cheap_requests ? SMALL_TABLE_FILES
                                                          : SMALL_BUCKET_TABLE_FILES) &&
           bytes <= SMALL_TABLE_BYTES;
}

// What is wrong inside a whole manifest could make sound files look damaged.
static bool head_can_be_trusted(const RepairPlan *plan) {
    const Dataset *main = plan_main(plan);
    const Problems *problems = &plan->findings.problems;
    if (!main || !main->head.message || !flags_are_understood(main->head.message))
        return false;
    for (size_t i = 0; i < problems->count; i++) {
        const Finding *finding = &problems->items[i].finding;
        if (code_is_error(finding->code) && finding->code != CODE_INDEX_INVALID &&
            (!finding->path || lies_at(finding, main->head.key)))
            return false;
    }
    return !plan_find(plan, CODE_MANIFEST_NAMES_MIXED, VERSIONS_DIRECTORY);
}

static bool open_head(RepairPlan *plan, Error *error) {
    const char *at = plan_text(plan, "%" PRIu64, plan_main(plan)->head.message->version);
    if (!(at || fail_no_memory(error)) ||
        !snapshot_open(plan->store, at, TABLE_READ, &plan->head, error))
        return false;
    plan->target = snapshot_retain(plan->head);
    return next_version_check(&plan->head->manifest, error) ||
           plan_note(plan, &plan->no_commits, error);
}

static bool find_keys_in_two_shards(RepairPlan *plan, Error *error) {
    VerifyContext *verify = &plan->verify;
    if (!plan->decodes || plan->restores || !verify->base.mem_wal.details)
        return true;
    ShardList shards = {0};
    findings_start_pass(&verify->findings);
    bool ok = shard_list(plan->store, verify->base.mem_wal.directory, &shards, error) &&
              verify_keys(verify, &shards, error);
    for (size_t i = 0; ok && i < verify->findings.problems.count; i++) {
        const Problem *found = &verify->findings.problems.items[i];
        ok = report_finding(error, &plan->findings, found->finding, "%s", found->message);
    }
    VECTOR_FREE(&shards);
    return ok;
}

static bool plan_parts(RepairPlan *plan, Error *error) {
    bool goes_on = true;
    return open_head(plan, error) && backup_plan(plan, &goes_on, error) &&
           (!goes_on || manifests_plan(plan, &goes_on, error)) &&
           (!goes_on || (fragments_plan(plan, error) &&
                         base_table_init(&plan->verify.base, plan->target, error) &&
                         indexes_plan(plan, error) && shards_plan(plan, error) &&
                         find_keys_in_two_shards(plan, error)));
}

static bool is_elsewhere(const RepairPlan *plan, const char *path) {
    if (!path || !plan->head)
        return false;
    const Node *file = name_map_find(&plan->census.tree.by_path, bytes_of_text(path));
    if (!file) {
        char directory[LIMIT_PATH_BYTES + 1];
        snprintf(directory, sizeof directory, "%s/", path);
        file = name_map_find(&plan->census.tree.by_path, bytes_of_text(directory));
    }
    const Referrer *user = file ? file->need.referrer : NULL;
    return user ? user->branch || user->version != snapshot_version(plan->head)
                : text_starts_with(path, BRANCH_ROOTS_DIRECTORY) ||
                      text_starts_with(path, BRANCHES_DIRECTORY) ||
                      text_starts_with(path, TAGS_DIRECTORY);
}

static const char *why_not_repaired(const RepairPlan *plan, const RepairStep *step) {
    if (step->is_elsewhere)
        return "only a tag or a branch is affected: put the file back, drop the tag, or give "
               "lance_repair the branch's own directory";
    const Dataset *main = plan_main(plan);
    return main && main->head.message && !flags_are_understood(main->head.message)
               ? "the table has a feature flag that this library does not know, so it cannot tell "
                 "damage from a later format"
               : code_why_not_repaired(step->code);
}

static bool add_the_rest(RepairPlan *plan, Error *error) {
    for (size_t i = 0; i < plan->findings.problems.count; i++) {
        const Problem *problem = &plan->findings.problems.items[i];
        const char *path = problem->finding.path;
        RepairStep step = {problem->finding.code, .lost_rows.unknown = true};
        if (!code_is_error(step.code) || is_covered(plan, path))
            continue;
        step.is_elsewhere = is_elsewhere(plan, path);
        step.reason = plan_text(plan, "The doctor finds %s%s%s (%s)", code_name(step.code),
                                path ? " in " : "", path ? path : "", problem->message);
        step.obstacle = why_not_repaired(plan, &step);
        if (!plan_add(plan, step, NULL, error))
            return false;
    }
    return true;
}

// A cleanup or a vacuum takes away files that a version or a shard manifest needed a moment ago.
static bool has_changed(RepairPlan *plan, bool *changed, Error *error) {
    VersionList versions = {0};
    *changed = false;
    if (!plan->steps.count || !plan->head)
        return true;
    bool ok = versions_list(plan->store, NULL, VERSIONS_NEWEST, &versions, error);
    *changed =
        versions_newest(&versions).number != highest_numbered(&plan_main(plan)->history).number;
    versions_free(&versions);
    StoreInfo info;
    if (ok && !*changed && plan->target != plan->head &&
        !store_stat(plan->store, plan->target->manifest.key, &info, error))
        ok = *changed = error->kind == ERROR_ABSENT;
    return ok && (*changed || shards_have_changed(plan, changed, error));
}

static bool look(RepairPlan *plan, Store *store, Depth depth, bool *changed, Error *error) {
    plan->witness = (Witness){{witness_run, .uri = store->uri, .location = store->location,
                               .traits = store->traits, .interrupt = store->interrupt},
                              store,
                              .set_aside = &plan->set_aside};
    plan->store = &plan->witness.base;
    plan->verify = (VerifyContext){plan->store, .findings.trusts_all = true, .is_of_past = true};
    bool is_glance = depth == DEPTH_GLANCE;
    bool ok = survey_take(plan->store, is_glance ? CENSUS_LATEST : CENSUS_WHOLE, &plan->census,
                          &plan->findings, error);
    plan->decodes = ok && (is_glance ? is_small(&plan->census) : depth == DEPTH_ROWS);
    if (ok && !(is_glance && (!plan->decodes || plan_has_findings(plan))))
        ok = (!head_can_be_trusted(plan) || plan_parts(plan, error)) && add_the_rest(plan, error) &&
             has_changed(plan, changed, error);
    if (plan->witness.failure.kind == ERROR_NONE || (!ok && error_ends_query(error)))
        return ok;
    *error = plan->witness.failure;
    return !error_ends_query(error) &&
           fail_within(error, "a read has failed, which is no proof of damage");
}

bool plan_make(RepairPlan *plan, Store *store, Depth depth, Error *error) {
    for (int looks = 0; looks < CENSUS_MOST_LOOKS; looks++) {
        bool changed = false;
        plan_free(plan);
        if (!look(plan, store, depth, &changed, error))
            return false;
        if (!changed)
            return true;
    }
    return fail(error, "%s keeps changing while it is examined; stop its writers", store->uri);
}
