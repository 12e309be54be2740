// Runs the checks in passes, until what they found cannot be the doing of a writer or a cleanup.
#include "doctor/survey.h"

#include "doctor/inventory/datasets.h"
#include "doctor/inventory/verdicts.h"
#include "util/text.h"

enum {
    MOST_PASSES = 4
};

static bool run_checks(Inventory *inventory, SurveyGoal goal, SurveyedShards *shards,
                       Error *error) {
    if (goal == SURVEY_LATEST ? !datasets_find_main(inventory, error)
                              : !datasets_find(inventory, error) || !check_refs(inventory, error))
        return false;
    for (size_t i = 0; i < inventory->datasets.count; i++) {
        Dataset *dataset = &inventory->datasets.items[i];
        if (!check_versions(inventory, dataset, goal, error) ||
            !check_mem_wal_directories(inventory, dataset, shards, error))
            return false;
    }
    return check_shards(inventory, shards, error) && check_presence(inventory, error) &&
           check_hints(inventory, shards, goal, error);
}

static bool wants_another_pass(const Survey *survey) {
    unsigned done = survey->findings.pass;
    return done < MOST_PASSES &&
           (survey->inventory.overtaken || (done == 1 && survey->findings.unconfirmed));
}

static bool conclude(Survey *survey, SurveyGoal goal, const SurveyedShards *shards, Error *error) {
    if (goal == SURVEY_FILES)
        return verdicts_decide(&survey->inventory, &survey->files, error);
    if (!check_deletion_files(&survey->inventory, error) ||
        !check_wal_contents(&survey->inventory, shards, error) ||
        (goal == SURVEY_PROBLEMS && !check_writers(&survey->inventory, error)))
        return false;
    findings_sort(&survey->findings);
    return true;
}

// This also keeps us from walking a large directory that is no table.
static bool require_table(Store *store, SurveyGoal goal, Error *error) {
    VersionList versions = {0};
    bool ok = versions_require(store, NULL, true, &versions, error) ||
              (goal == SURVEY_PROBLEMS && versions.mixed_naming && !error_ends_query(error));
    versions_free(&versions);
    return ok;
}

static bool run_passes(Store *store, SurveyGoal goal, Survey *survey, Error *error) {
    bool ok = true;
    for (bool again = true; again;) {
        SurveyedShards shards = {0};
        findings_start_pass(&survey->findings);
        inventory_free(&survey->inventory);
        ok = inventory_init(&survey->inventory, store, &survey->findings, error) &&
             run_checks(&survey->inventory, goal, &shards, error);
        again = ok && wants_another_pass(survey);
        ok = ok && (again || conclude(survey, goal, &shards, error));
        for (size_t i = 0; i < shards.count; i++)
            VECTOR_FREE(&shards.items[i].manifests);
        VECTOR_FREE(&shards);
    }
    return ok;
}

bool survey_run(Store *store, SurveyGoal goal, Survey *survey, Error *error) {
    if (require_table(store, goal, error) && run_passes(store, goal, survey, error))
        return true;
    Error cause = *error;
    return goal != SURVEY_FILES && survey_of_failure(&cause, survey, error);
}

bool survey_of_failure(const Error *cause, Survey *survey, Error *error) {
    if (error_ends_query(cause)) {
        *error = *cause;
        return false;
    }
    Finding finding = {cause->kind == ERROR_ABSENT ? CODE_TABLE_MISSING : CODE_TABLE_UNREADABLE};
    findings_start_pass(&survey->findings);
    return findings_add(&survey->findings, finding, cause->message, error);
}

void survey_free(Survey *survey) {
    findings_free(&survey->findings);
    inventory_free(&survey->inventory);
    VECTOR_FREE(&survey->files);
}

// The rest of a path that lies in main's MemWAL directory in use, or NULL.
static const char *path_in_mem_wal(const Dataset *main, const char *path) {
    const char *directory = main->mem_wal.directory.name;
    if (!main->mem_wal.details || !text_starts_with(path, directory))
        return NULL;
    path += strlen(directory);
    return !*path ? path : *path == '/' ? path + 1 : NULL;
}

static bool concerns_latest(const Inventory *inventory, const Problem *problem) {
    const Dataset *main = inventory->datasets.items;
    if (!main->head_is_latest || problem->code == CODE_MANIFEST_NAMES_MIXED)
        return true;
    // Once the id is erased, the marks of the shards that were cut off apply to their namesakes.
    if (problem->code == CODE_MEM_WAL_CUT_OFF)
        return main->mem_wal.details && !main->mem_wal.details->dir_id[0];
    const Node *file = name_map_find(&inventory->tree.by_path, bytes_of_text(problem->path));
    return file && file->referrer && !file->referrer->branch &&
           file->referrer->version == main->latest_number;
}

static bool add_fault(const Inventory *inventory, const Problem *problem, FaultyShards *faulty,
                      Error *error) {
    // Only Lance's readers need that index, and nothing that a vacuum deletes could restore it.
    if (problem->code == CODE_PK_INDEX_MISSING)
        return true;
    const char *inside =
        problem->path ? path_in_mem_wal(inventory->datasets.items, problem->path) : NULL;
    FaultyShard shard;
    bool in_shard =
        inside && shard_id_parse((Bytes){(const uint8_t *)inside, strcspn(inside, "/")}, &shard.id);
    for (size_t i = 0; in_shard && i < faulty->shards.count; i++)
        if (shard_id_equal(faulty->shards.items[i].id, shard.id))
            return true;
    if (!in_shard &&
        (faulty->table_fault || (problem->path && !inside && !concerns_latest(inventory, problem))))
        return true;
    shard.reason =
        arena_printf(&faulty->memory, "%s: %s", code_name(problem->code), problem->message);
    if (!in_shard)
        faulty->table_fault = shard.reason;
    return (shard.reason && (!in_shard || VECTOR_APPEND(&faulty->shards, shard))) ||
           fail_no_memory(error);
}

static bool has_no_error(const Survey *survey) {
    const Problems *problems = &survey->findings.problems;
    return !(problems->count && code_is_error(problems->items[0].code)) &&
           survey->inventory.datasets.items->head_is_latest;
}

static bool find_faults(Store *store, FaultyShards *faulty, Error *error) {
    Survey survey = {0};
    const Problems *problems = &survey.findings.problems;
    bool ok = survey_run(store, SURVEY_PROBLEMS, &survey, error);
    for (size_t i = 0; ok && i < problems->count && code_is_error(problems->items[i].code); i++)
        ok = add_fault(&survey.inventory, &problems->items[i], faulty, error);
    survey_free(&survey);
    return ok;
}

// The history is read only to judge an error, since it can show that one is harmless.
bool survey_faulty_shards(Store *store, FaultyShards *faulty, Error *error) {
    Survey latest = {0};
    bool ok = survey_run(store, SURVEY_LATEST, &latest, error);
    bool is_sound = ok && has_no_error(&latest);
    survey_free(&latest);
    return is_sound || (ok && find_faults(store, faulty, error));
}

void faulty_shards_free(FaultyShards *faulty) {
    VECTOR_FREE(&faulty->shards);
    arena_free(&faulty->memory);
}
