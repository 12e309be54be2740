#include "doctor/look.h"

enum {
    MOST_LOOKS = 4
};

static void look_free(Look *look) {
    for (size_t i = 0; i < BUFFER_COUNT(&look->shards, SurveyedShard); i++)
        buffer_free(&BUFFER_ITEMS(&look->shards, SurveyedShard)[i].manifests);
    bases_close(look);
    refs_free(&look->tags);
    refs_free(&look->branches);
    Buffer *buffers[] = {&look->datasets,
                         &look->shards,
                         &look->sstables,
                         &look->sstable_entries,
                         &look->deletion_claims,
                         &look->unflushed_entries,
                         &look->path};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    arena_free(&look->scratch);
}

static bool take_look(Look *look, Error *error) {
    if (!find_datasets(look, error) || !check_refs(look, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&look->datasets, Dataset); i++)
        if (!check_versions(look, &BUFFER_ITEMS(&look->datasets, Dataset)[i], error))
            return false;
    return check_shards(look, error) && check_sstable_contents(look, error) &&
           check_presence(look, error) && check_hints(look, error);
}

static bool wants_another_look(const Look *look) {
    unsigned taken = look->findings->look;
    return taken < MOST_LOOKS && (look->overtaken || (taken == 1 && look->findings->unconfirmed));
}

// The steps that no race can mislead need to run only once.
static bool conclude(Look *look, Survey *survey, Error *error) {
    if (look->goal == SURVEY_FILES)
        return verdicts_settle(look, &survey->files, error);
    if (!check_deletions(look, error) || !check_wal_contents(look, error))
        return false;
    findings_sort(look->findings);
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

static bool look_until_settled(Store *store, SurveyGoal goal, Survey *survey, Error *error) {
    bool ok = true;
    for (bool again = true; again;) {
        Look look = {store, goal, &survey->tree, &survey->findings, instant_now()};
        findings_start_look(&survey->findings);
        file_tree_free(&survey->tree);
        ok = file_tree_init(&survey->tree, store, error) && take_look(&look, error);
        again = ok && wants_another_look(&look);
        ok = ok && (again || conclude(&look, survey, error));
        look_free(&look);
    }
    return ok;
}

bool survey_run(Store *store, SurveyGoal goal, Survey *survey, Error *error) {
    if (require_table(store, goal, error) && look_until_settled(store, goal, survey, error))
        return true;
    Error cause = *error;
    return goal == SURVEY_PROBLEMS && survey_of_failure(&cause, survey, error);
}

bool survey_of_failure(const Error *cause, Survey *survey, Error *error) {
    if (error_ends_query(cause)) {
        *error = *cause;
        return false;
    }
    Finding finding = {cause->kind == ERROR_ABSENT ? CODE_TABLE_MISSING : CODE_TABLE_UNREADABLE};
    findings_start_look(&survey->findings);
    return findings_add(&survey->findings, finding, cause->message, error);
}

void survey_free(Survey *survey) {
    findings_free(&survey->findings);
    file_tree_free(&survey->tree);
    buffer_free(&survey->files);
}
