// Damaged indexes. A B-tree is built again, and any other kind is dropped.
#include "upkeep/repair/plan.h"

#include "table/describe/coverage.h"
#include "upkeep/index/index.h"

#define BUILD_BYTES (256 * MIB)

typedef struct {
    RepairPlan *plan;
    const char *name;
    Fault fault;
} IndexExam;

static bool examine_content(IndexExam *exam, const Pb__Index *segment, Error *error) {
    VerifyContext *verify = &exam->plan->verify;
    findings_start_pass(&verify->findings);
    if (!segment->has_base_id && !verify_btree(verify, segment, error))
        return false;
    const Problems *problems = &verify->findings.problems;
    if (problems->count && code_is_error(problems->items->finding.code))
        exam->fault = (Fault){problems->items->finding.code, problems->items->finding.path};
    return true;
}

static bool examine(IndexExam *exam, const Pb__Index *const *segments, size_t count, Error *error) {
    Manifest *manifest = &exam->plan->target->manifest;
    bool overlap = false;
    uint32_t fragment;
    if (!coverage_find_overlap(manifest, segments, count, &overlap, &fragment, error)) {
        if (error->kind != ERROR_FAILED)
            return false;
        overlap = true;
    }
    if (overlap)
        exam->fault = (Fault){CODE_INDEX_INVALID, manifest->key};
    bool ok = overlap || examine_index_files(exam->plan, manifest, exam->name, &exam->fault, error);
    for (size_t i = 0; ok && exam->plan->decodes && !exam->fault.path && i < count; i++)
        ok = examine_content(exam, segments[i], error);
    return ok;
}

static bool cover_files(RepairPlan *plan, const Pb__Index *segment, Error *error) {
    FilePlace place = index_file_place(segment, "", &plan->memory);
    const char *key = place.name ? file_place_key((Bytes){0}, place, &plan->memory) : NULL;
    return key ? !place.name[0] || plan_cover(plan, key, error) : fail_no_memory(error);
}

static bool plan_index(RepairPlan *plan, const Pb__Index *const *segments, size_t count,
                       Error *error) {
    IndexExam exam = {plan, segments[0]->name};
    IndexRepair repair = {exam.name};
    if (!index_check_name(exam.name, error))
        return true;
    if (!examine(&exam, segments, count, error) ||
        !index_can_extend(plan->target, exam.name, &repair.rebuilds, error))
        return false;
    if (!exam.fault.path)
        return true;
    const char *damage = exam.fault.code == CODE_INDEX_STALE     ? "it can miss rows"
                         : exam.fault.code == CODE_INDEX_INVALID ? "its list of fragments is wrong"
                                                                 : fault_describe(plan, exam.fault);
    RepairStep step = {exam.fault.code, .obstacle = plan->no_commits};
    if (damage)
        step.reason = plan_text(
            plan, "The index '%s' will be %s, since %s", exam.name,
            repair.rebuilds ? "built again" : "dropped, for Lance to build again", damage);
    for (size_t i = 0; i < count; i++)
        if (!cover_files(plan, segments[i], error))
            return false;
    return plan_add(plan, step, exam.fault.path, error) &&
           (step.obstacle || VECTOR_APPEND(&plan->indexes, repair) || fail_no_memory(error));
}

// After a step back, only old versions need the head's indexes.
static bool cover_replaced(RepairPlan *plan, Error *error) {
    const Pb__IndexSection *section;
    bool ok = manifest_indices(&plan->head->manifest, &section, error);
    for (size_t i = 0; ok && i < section->n_indices; i++)
        ok = cover_files(plan, section->indices[i], error);
    return ok;
}

bool indexes_plan(RepairPlan *plan, Error *error) {
    const Pb__Index **all;
    size_t count;
    if (!coverage_sort_segments(&plan->target->manifest, &all, &count, error))
        return false;
    for (size_t at = 0, run; at < count; at += run) {
        run = coverage_segment_run(all + at, count - at);
        if (!plan_index(plan, all + at, run, error))
            return false;
    }
    return plan->target == plan->head || cover_replaced(plan, error);
}

bool indexes_repair(Repair *repair, Error *error) {
    IndexOptions options = {BUILD_BYTES, repair->options.no_catalog};
    for (size_t i = 0; i < repair->plan->indexes.count; i++) {
        const IndexRepair *index = &repair->plan->indexes.items[i];
        IndexResult done;
        if (!(index->rebuilds
                  ? index_rebuild(repair->store, index->name, options, &done, error)
                  : index_drop(repair->store, index->name, options.no_catalog, &done, error)))
            return false;
        repair->version = done.version;
    }
    return true;
}
