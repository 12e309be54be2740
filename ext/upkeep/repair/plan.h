// The inside of a repair. Each part below adds steps to the plan, and later carries them out.
#pragma once

#include "doctor/survey.h"
#include "doctor/verify/steps.h"
#include "memwal/backup/earlier.h"
#include "table/commit/next_version.h"
#include "upkeep/phrase.h"
#include "upkeep/repair/repair.h"

// A store that notes the first request to fail for another cause than an absent file. Every reader
// above it words such a failure like damage, so a plan counts only if there was none.
typedef struct {
    Store base;
    Store *inner;
    Error failure;
    // These files seem to be gone already, as they will be when the later steps read the history.
    const Nodes *set_aside;
} Witness;

// A file that is gone, cut or cannot be decoded. It has no path if there is none.
typedef struct {
    Code code;
    const char *path;
} Fault;

typedef struct {
    Fault data, deletions;
    size_t damaged_files, damaged_file; // the count of data files, and the place of the last
} FragmentFaults;

// A fragment that is to join the table under a new id.
typedef struct {
    Pb__Fragment fragment;
    uint8_t *deleted; // a bit for each row
} Piece;

// A damaged fragment leaves the table, and its pieces take its place.
typedef struct {
    uint64_t id;
    Pb__Fragment *fragment;
    FragmentFaults faults;
    Piece *pieces;
    size_t piece_count;
    bool is_settled;          // the history has no more to say
    uint64_t doubted_version; // whose deletions are used though it may be no ancestor, or 0
    uint64_t merged_version;  // that has the files of its pieces, if the head does not; or 0
    const char *outcome;
    bool gives_up;
    Count lost_rows, returned_rows;
} FragmentRepair;

typedef struct {
    const char *name;
    bool rebuilds; // otherwise it is dropped
} IndexRepair;

// The commits whose manifests are lost, by what their transaction files say.
typedef struct {
    uint64_t last; // the highest version that was ever made
    Count rows;
    uint64_t fragment_ids, row_ids; // at least as many as they used
    uint64_t next_fragment_id;      // above any that they name
    Pb__Index *mem_wal;             // the entry with which one turned MemWAL on, or NULL
    const Pb__Update *compaction;   // if that is all, and it was made for the head; or NULL
} LostCommits;

typedef struct ShardRepair ShardRepair;

// It stays in place.
typedef struct {
    Witness witness;
    Store *store; // the witness
    bool decodes; // otherwise a file of the right size counts as sound
    Census census;
    Findings findings;
    VerifyContext verify;
    VECTOR(RepairStep) steps;
    NameMap covered; // the paths whose findings the steps answer, with all that is below them
    NameMap known_faults;

    Snapshot *head;         // the newest version that can be read
    Snapshot *target;       // the one that the table goes on from: the head, or an older one
    const char *no_commits; // why we can make no version, or NULL
    LostCommits lost;
    bool restores, writes_hint;
    EarlierBackup earlier; // to go back to, if it `undoes_backup`
    bool undoes_backup;
    Nodes set_aside;
    VECTOR(FragmentRepair) fragments; // by id
    VECTOR(IndexRepair) indexes;
    VECTOR(ShardRepair *) shards;
    Arena memory;
} RepairPlan;

// The carrying out of a plan.
typedef struct {
    RepairPlan *plan;
    Store *store;
    RepairOptions options;
    RepairReport *report;
    uint64_t version; // the latest, as far as the repair has come
} Repair;

// ---- plan.c

typedef enum {
    // Reads no old manifest, and decodes the rows if they are few. It only says whether there is
    // something to repair.
    DEPTH_GLANCE,
    DEPTH_FILES,
    DEPTH_ROWS,
} Depth;

// `plan` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool plan_make(RepairPlan *plan, Store *store, Depth depth, Error *error);
// Whether the doctor has found an error or a wrong hint.
bool plan_has_findings(const RepairPlan *plan);
void plan_free(RepairPlan *plan);

#define plan_text(plan, ...) arena_printf(&(plan)->memory, __VA_ARGS__)
// The step's reason is NULL if there was no memory for it. `path` may be NULL, and is borrowed.
MUST_USE bool plan_add(RepairPlan *plan, RepairStep step, const char *path, Error *error);
MUST_USE bool plan_cover(RepairPlan *plan, const char *path, Error *error);
// Keeps the message of the failure in `error`, unless that ends the query.
MUST_USE bool plan_note(RepairPlan *plan, const char **note, Error *error);
// The doctor's first finding of that code at `path` or below it, or NULL.
const Problem *plan_find(const RepairPlan *plan, Code code, const char *path);
// Whether it has an error there.
bool plan_has_error(const RepairPlan *plan, const char *path);

static inline const Dataset *plan_main(const RepairPlan *plan) {
    return plan->census.datasets.items;
}

// ---- examine.c

// Those of the index of that name, or with NULL of all, in a version of the table or an SSTable.
MUST_USE bool examine_index_files(RepairPlan *plan, Manifest *manifest, const char *name,
                                  Fault *fault, Error *error);
// Files in base paths are not ours to judge, and count as sound.
MUST_USE bool examine_fragment(RepairPlan *plan, Snapshot *version, const Pb__Fragment *fragment,
                               bool decodes, FragmentFaults *faults, Error *error);
// A manifest that ends as a whole one does may be of a format that we do not know.
MUST_USE bool examine_manifest_end(RepairPlan *plan, const char *key, bool *is_cut, Error *error);
// Such as "data/x.lance is missing", or NULL.
const char *fault_describe(RepairPlan *plan, Fault fault);

// ---- history.c

typedef struct {
    Snapshot *snapshot;                 // NULL if the version is gone or cannot be read
    uint64_t operation;                 // 0 if its transaction cannot be read
    const Pb__Transaction *transaction; // lives as long as the snapshot; NULL likewise
    bool is_ours;
    bool is_ancestor; // of the head, as a search has shown by every version between the two
} PastVersion;

// The caller releases the snapshot whatever the outcome.
MUST_USE bool past_version_open(RepairPlan *plan, uint64_t number, PastVersion *past, Error *error);

// ---- The parts, in their order

// Clears `*goes_on` if a backup is unfinished, since all else waits for the next round.
MUST_USE bool backup_plan(RepairPlan *plan, bool *goes_on, Error *error);
MUST_USE bool backup_keep_out(Repair *repair, Error *error);
// After manifests_repair, which takes back the backup's versions.
MUST_USE bool backup_undo(Repair *repair, Error *error);

MUST_USE bool lost_commits_find(RepairPlan *plan, LostCommits *lost, Error *error);
// Keeps the plan's lost compaction only if its rows are nowhere else, and its files are whole.
MUST_USE bool redo_plan(RepairPlan *plan, Error *error);
// After next_version_as_restore.
MUST_USE bool redo_apply(const Pb__Update *compaction, NextVersion *next, Error *error);
// Clears `*goes_on` if there is no version yet to plan the other parts on.
MUST_USE bool manifests_plan(RepairPlan *plan, bool *goes_on, Error *error);
MUST_USE bool manifests_repair(Repair *repair, Error *error);

MUST_USE bool fragments_plan(RepairPlan *plan, Error *error);
MUST_USE bool fragments_repair(Repair *repair, Error *error);
// Each of these may settle a fragment by a version, and gets the newest first.
MUST_USE bool unmerge_try(RepairPlan *plan, FragmentRepair *repair, const PastVersion *past,
                          Error *error);
// With NULL the history has ended.
MUST_USE bool deletions_try(RepairPlan *plan, FragmentRepair *repair, const PastVersion *past,
                            Error *error);
// Once all fragments are settled, finds out which more rows were deleted.
MUST_USE bool deletions_complete(RepairPlan *plan, FragmentRepair *repair, Error *error);
// With the rows that `deletions`, a fragment of `version`, has lost; or with NULL, none.
MUST_USE bool piece_init(RepairPlan *plan, Piece *piece, const Pb__Fragment *fragment,
                         Snapshot *version, const Pb__Fragment *deletions, Error *error);
uint64_t piece_deleted_rows(const Piece *piece);
// Moves the plan's target to an older version, if that is better than the plan's fragments.
MUST_USE bool rollback_plan(RepairPlan *plan, Error *error);

MUST_USE bool indexes_plan(RepairPlan *plan, Error *error);
MUST_USE bool indexes_repair(Repair *repair, Error *error);

MUST_USE bool shards_plan(RepairPlan *plan, Error *error);
// Whether the SSTables that are pending in `older`, up to the marks of `newer`, all have their
// rows.
MUST_USE bool shards_can_go_back(RepairPlan *plan, Snapshot *older, const MemWalIndex *newer,
                                 bool *can, Error *error);
MUST_USE bool shards_have_changed(RepairPlan *plan, bool *changed, Error *error);
// Of the SSTables that a Restore is about to make pending again.
MUST_USE bool shards_remove_receipts(Repair *repair, Error *error);
MUST_USE bool shards_repair(Repair *repair, Error *error);
void shards_free(RepairPlan *plan);

// Why an error that no step answers has no repair.
const char *code_why_not_repaired(Code code);

// ---- pins.c

// Tags the older versions whose files the plan brings back, and sets `*has_pins` if there are any.
MUST_USE bool repair_pin(Repair *repair, bool *has_pins, Error *error);
MUST_USE bool repair_unpin(Repair *repair, Error *error);
// As a repair that was killed leaves them.
bool plan_has_pins(const RepairPlan *plan);

// ---- aside.c

// Each does nothing for a file that is gone.
MUST_USE bool aside_copy(Repair *repair, const char *key, Error *error);
MUST_USE bool aside_move(Repair *repair, const char *key, Error *error);
// These take all the files below a directory. Without `to`, the copies go aside.
MUST_USE bool directory_copy(Repair *repair, const char *from, const char *to, Error *error);
MUST_USE bool directory_remove(Repair *repair, const char *key, Error *error);
