// Examines a whole table: all its files, versions, branches and shards.
#pragma once

#include "doctor/inventory/file_tree.h"
#include "doctor/problem.h"

typedef enum {
    SURVEY_FILES,    // refuses what is not a table, or has unsupported reader flags
    SURVEY_PROBLEMS, // reports those, and also reads hints, deletion files and the WAL
} SurveyGoal;

// A version of the table.
struct Referrer {
    const char *branch; // NULL on main
    uint64_t version;
};

typedef struct TagName {
    const char *name;
    const struct TagName *next;
} TagName;

// A list of tagged versions, which the files that they all use share.
struct Pin {
    const TagName *tags; // of one version
    Pin *next;
    Pin *latest_extension; // the last list that was made by putting a version before this one
};

typedef struct {
    Findings findings;
    FileTree tree;
    Buffer files; // for SURVEY_FILES: the Nodes to show, by path
} Survey;

// `survey` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool survey_run(Store *store, SurveyGoal goal, Survey *survey, Error *error);
// Makes a survey whose one problem is that the table cannot be examined.
MUST_USE bool survey_of_failure(const Error *cause, Survey *survey, Error *error);
void survey_free(Survey *survey);
