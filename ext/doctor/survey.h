// Examines a whole table: all its files, versions, branches and shards.
#pragma once

#include "doctor/checks/checks.h"

typedef struct {
    Findings findings;
    Inventory inventory; // of the last pass
    Nodes files;         // for SURVEY_FILES: those to show, by path
} Survey;

// `survey` starts zeroed and stays in place, and the caller frees it whatever the outcome.
MUST_USE bool survey_run(Store *store, SurveyGoal goal, Survey *survey, Error *error);
// Makes a survey whose one problem is that the table cannot be examined.
MUST_USE bool survey_of_failure(const Error *cause, Survey *survey, Error *error);
void survey_free(Survey *survey);

typedef struct {
    ShardId id;
    const char *reason; // the code and message of its first error
} FaultyShard;

// What lance_check's errors say about main, for those who must not delete what a repair may need.
typedef struct {
    const char *table_fault; // an error in the latest version itself, or NULL
    VECTOR(FaultyShard) shards;
    Arena memory;
} FaultyShards;

// `faulty` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool survey_faulty_shards(Store *store, FaultyShards *faulty, Error *error);
void faulty_shards_free(FaultyShards *faulty);
