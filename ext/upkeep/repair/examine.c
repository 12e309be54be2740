// Decides whether a file is damaged. What this library cannot decode, or would not within its
// limits, is not.
#include "upkeep/repair/plan.h"

#include "table/references.h"
#include "table/rows/deletions.h"

static bool blame(RepairPlan *plan, Code code, const char *path, Fault *fault, Error *error) {
    *fault = (Fault){code, plan_text(plan, "%s", path)};
    return fault->path || fail_no_memory(error);
}

const char *fault_describe(RepairPlan *plan, Fault fault) {
    bool is_gone = fault.code == CODE_DATA_FILE_MISSING ||
                   fault.code == CODE_DELETION_FILE_MISSING ||
                   fault.code == CODE_INDEX_FILE_MISSING;
    return plan_text(plan, "%s is %s", fault.path,
                     is_gone                              ? "missing"
                     : fault.code == CODE_FILE_SIZE_WRONG ? "empty or of the wrong size"
                                                          : "damaged");
}

static bool examine_file(RepairPlan *plan, const char *key, uint64_t recorded_size, Code if_gone,
                         Fault *fault, Error *error) {
    const Node *listed = file_tree_find(&plan->census.tree, plan->census.tree.root, key);
    StoreInfo info = listed ? listed->info : (StoreInfo){0};
    if (listed && info.size && (!recorded_size || recorded_size == info.size))
        return true;
    if (!store_stat(plan->store, key, &info, error))
        return error->kind == ERROR_ABSENT && blame(plan, if_gone, key, fault, error);
    bool is_right = recorded_size ? recorded_size == info.size
                                  : info.size || if_gone == CODE_INDEX_FILE_MISSING;
    return is_right || blame(plan, CODE_FILE_SIZE_WRONG, key, fault, error);
}

bool examine_manifest_end(RepairPlan *plan, const char *key, bool *is_cut, Error *error) {
    static const char magic[] = "LANC";
    StoreRequest read = {STORE_READ, key, .length = strlen(magic), .from_end = true};
    bool ok = store_run_all(plan->store, &read, 1, error);
    *is_cut = ok && !bytes_equal(buffer_bytes(&read.data), bytes_of_text(magic));
    store_request_free(&read);
    return ok || error->kind == ERROR_ABSENT;
}

// ---- Indexes

typedef struct {
    RepairPlan *plan;
    const char *name;
    Bytes root;
    Fault fault;
} IndexExam;

static bool examine_directory(IndexExam *exam, const char *key, Error *error) {
    RepairPlan *plan = exam->plan;
    StoreListing listing = {0};
    if (file_tree_find(&plan->census.tree, plan->census.tree.root, key))
        return true;
    bool ok = store_list(plan->store, key, &listing, error);
    if (ok && !listing.count)
        exam->fault = (Fault){CODE_INDEX_FILE_MISSING, key};
    store_listing_free(&listing);
    return ok;
}

static bool skip_fragment(void *context, const Fragment *fragment) {
    (void)context, (void)fragment;
    return true;
}

static bool examine_reference(void *context, const Reference *reference, Error *error) {
    IndexExam *exam = context;
    if (exam->fault.path || !reference->index ||
        (exam->name && strcmp(reference->index->name, exam->name) != 0) ||
        reference->may_be_absent || reference->place.has_base ||
        !file_place_is_valid(reference->place))
        return true;
    const char *key = file_place_key(exam->root, reference->place, &exam->plan->memory);
    if (!key)
        return fail_no_memory(error);
    return reference->kind == REFERENCE_INDEX_DIRECTORY
               ? examine_directory(exam, key, error)
               : examine_file(exam->plan, key, reference->size, CODE_INDEX_FILE_MISSING,
                              &exam->fault, error);
}

bool examine_index_files(RepairPlan *plan, Manifest *manifest, const char *name, Fault *fault,
                         Error *error) {
    IndexExam exam = {plan, name, manifest_key_root(manifest->key)};
    bool ok = references_walk_unless(manifest, skip_fragment, examine_reference, &exam, error);
    *fault = exam.fault;
    return ok;
}

// ---- Fragments

typedef struct {
    RepairPlan *plan;
    Snapshot *version;
    const Pb__Fragment *fragment;
    FragmentFaults *faults;
    Arena memory;
} Examination;

// Leaves `*key` NULL for a file that is not inside the table.
static bool find_key(Examination *exam, FilePlace place, const char **key, Error *error) {
    *key = NULL;
    if (!place.name)
        return fail_no_memory(error);
    return place.has_base || !file_place_is_valid(place) ||
           (*key = file_place_key((Bytes){0}, place, &exam->memory)) || fail_no_memory(error);
}

static bool examine_deletions(Examination *exam, Error *error) {
    const Pb__Fragment *fragment = exam->fragment;
    const Pb__DeletionFile *file = fragment->deletion_file;
    const char *key = NULL;
    if (file && !file->has_inline_bitmap && (uint32_t)file->file_type <= DELETION_FILE_ROARING &&
        !find_key(exam, deletion_file_place(fragment->id, file, &exam->memory), &key, error))
        return false;
    DeletionSet deleted = {0};
    bool is_sound = !key || fragment_deletions(&exam->version->manifest, fragment, &deleted, error);
    bool is_inside = !deleted.offsets.cardinality || !fragment->physical_rows ||
                     deleted.offsets.maximum < fragment->physical_rows;
    deletion_set_free(&deleted);
    if (is_sound && is_inside)
        return true;
    if (!is_sound && error->kind != ERROR_FAILED && error->kind != ERROR_ABSENT)
        return !error_ends_query(error);
    Code code = is_sound                      ? CODE_DELETION_COUNT_WRONG
                : error->kind == ERROR_ABSENT ? CODE_DELETION_FILE_MISSING
                                              : CODE_DELETION_FILE_UNREADABLE;
    return blame(exam->plan, code, key, &exam->faults->deletions, error);
}

static bool take_decoded(Examination *exam, const char *key, Fault *fault, Error *error) {
    const Problems *problems = &exam->plan->verify.findings.problems;
    for (size_t i = 0; i < problems->count; i++) {
        const Finding *found = &problems->items[i].finding;
        if (found->code == CODE_DATA_FILE_UNREADABLE && strcmp(found->path, key) == 0)
            return blame(exam->plan, found->code, key, fault, error);
    }
    return true;
}

static bool examine_data(Examination *exam, bool is_decoded, Error *error) {
    FragmentFaults *faults = exam->faults;
    for (size_t i = 0; i < exam->fragment->n_files; i++) {
        const Pb__DataFile *file = exam->fragment->files[i];
        const char *key;
        Fault fault = {0};
        if (!find_key(exam, data_file_place(file), &key, error) ||
            (key && !examine_file(exam->plan, key, file->size_bytes, CODE_DATA_FILE_MISSING, &fault,
                                  error)) ||
            (key && is_decoded && !fault.path && !take_decoded(exam, key, &fault, error)))
            return false;
        if (fault.path)
            *faults = (FragmentFaults){fault, faults->deletions, faults->damaged_files + 1, i};
    }
    return true;
}

// The head's errors join the doctor's, so that those without a repair are not passed over.
static bool decode(Examination *exam, Error *error) {
    RepairPlan *plan = exam->plan;
    const Problems *problems = &plan->verify.findings.problems;
    FragmentReading reading = {&exam->version->manifest, &exam->version->schema};
    findings_start_pass(&plan->verify.findings);
    bool ok = verify_fragment(&plan->verify, &reading, exam->fragment, error);
    for (size_t i = 0; ok && exam->version == plan->head && i < problems->count; i++)
        ok = report_finding(error, &plan->findings, problems->items[i].finding, "%s",
                            problems->items[i].message);
    return ok;
}

// Most fragments repeat from one version to the next.
static const char *identity_of(Examination *exam, bool decodes) {
    const Pb__Fragment *fragment = exam->fragment;
    const Pb__DeletionFile *deletions = fragment->deletion_file;
    const char *text =
        arena_printf(&exam->memory, "%d %" PRIu64 " %" PRIu64 " %" PRIu64, decodes, fragment->id,
                     deletions ? deletions->read_version : 0, deletions ? deletions->id : 0);
    for (size_t i = 0; text && i < fragment->n_files; i++)
        text = arena_printf(&exam->memory, "%s %s", text, fragment->files[i]->path);
    return text;
}

static bool examine(Examination *exam, bool decodes, Error *error) {
    RepairPlan *plan = exam->plan;
    const char *identity = identity_of(exam, decodes);
    if (!identity)
        return fail_no_memory(error);
    FragmentFaults *known = name_map_find(&plan->known_faults, bytes_of_text(identity));
    if (known) {
        *exam->faults = *known;
        return true;
    }
    if (!examine_deletions(exam, error) || (decodes && !decode(exam, error)) ||
        !examine_data(exam, decodes, error))
        return false;
    known = ARENA_ARRAY(&plan->memory, FragmentFaults, 1);
    identity = plan_text(plan, "%s", identity);
    if (!known || !identity)
        return fail_no_memory(error);
    *known = *exam->faults;
    return name_map_add(&plan->known_faults, identity, known, error);
}

bool examine_fragment(RepairPlan *plan, Snapshot *version, const Pb__Fragment *fragment,
                      bool decodes, FragmentFaults *faults, Error *error) {
    Examination exam = {plan, version, fragment, faults};
    *faults = (FragmentFaults){0};
    bool ok = examine(&exam, decodes, error);
    arena_free(&exam.memory);
    return ok;
}
