// Whether the stable row ids in a manifest fit their fragments, and are unique.
#include "doctor/checks/checks.h"

#include "doctor/checks/base/id_runs.h"
#include "format/roaring.h"
#include "table/flags.h"
#include "table/fragments.h"
#include "table/rows/row_ids.h"
#include "util/message.h"

typedef struct {
    Findings *findings;
    const Manifest *manifest;
    IdRuns ids;
    uint64_t listed; // deleted rows that were stepped over one by one

    // Of the sequence that is being read.
    bool keeps_ids;
    Roaring deleted; // the offsets that the manifest itself lists
    Count count;
    uint64_t highest;
} RowIdCheck;

// Leaves out the rows that are known to be deleted.
static void keep_ids(RowIdCheck *check, uint64_t offset, uint64_t first, uint64_t count) {
    uint64_t done = 0;
    for (uint32_t gone;
         roaring_next(&check->deleted, offset + done, &gone) && gone - offset < count;
         done = gone - offset + 1)
        if (gone - offset > done)
            id_runs_add(&check->ids, first + done, first + (gone - offset - 1));
    if (done < count)
        id_runs_add(&check->ids, first + done, first + (count - 1));
}

static void add_run(void *context, uint64_t first, uint64_t count) {
    RowIdCheck *check = context;
    uint64_t offset = check->count.value;
    count_add(&check->count, (Count){count});
    check->highest = size_max(check->highest, first + (count - 1));
    if (check->keeps_ids && !check->count.unknown)
        keep_ids(check, offset, first, count);
}

static void start_sequence(RowIdCheck *check, bool keeps_ids) {
    check->keeps_ids = keeps_ids;
    check->count = (Count){0};
    check->highest = 0;
}

static bool judge_count(RowIdCheck *check, const Pb__Fragment *fragment, bool decoded,
                        const char *what, Error *error) {
    if (!decoded && error_ends_query(error))
        return false;
    if (!decoded || check->count.unknown)
        return report(error, check->findings, CODE_ROW_IDS_INVALID, check->manifest->key,
                      "the %s of fragment %" PRIu64 " cannot be decoded", what, fragment->id);
    return check->count.value == fragment->physical_rows ||
           report(error, check->findings, CODE_ROW_IDS_INVALID, check->manifest->key,
                  "fragment %" PRIu64 " has %" PRIu64 " rows, but %" PRIu64 " %s", fragment->id,
                  fragment->physical_rows, check->count.value, what);
}

// False if nothing says how many rows are deleted. A damaged bitmap is reported elsewhere.
static bool start_fragment(RowIdCheck *check, const Pb__Fragment *fragment) {
    const Pb__DeletionFile *file = fragment->deletion_file;
    Error damage;
    Roaring offsets = {0};
    bool is_listed =
        !file || (file->has_inline_bitmap &&
                  roaring_open(message_bytes(file->inline_bitmap), &offsets, &damage) &&
                  offsets.cardinality <= LIMIT_ROW_ID_RUNS - check->listed);
    check->deleted = is_listed ? offsets : (Roaring){0};
    check->listed += check->deleted.cardinality;
    id_runs_start_fragment(&check->ids, fragment->id, is_listed ? 0 : file->deleted_rows);
    return is_listed || file->deleted_rows;
}

static bool check_ids(RowIdCheck *check, const Pb__Fragment *fragment, Error *error) {
    uint64_t next_id = check->manifest->message->next_row_id;
    if (!fragment->has_row_ids)
        return fragment->has_spilled_row_ids ||
               report(error, check->findings, CODE_ROW_IDS_INVALID, check->manifest->key,
                      "the table has stable row ids, but fragment %" PRIu64 " has none",
                      fragment->id);
    start_sequence(check, start_fragment(check, fragment));
    bool decoded = row_ids_visit(fragment->row_ids, add_run, check, error);
    return judge_count(check, fragment, decoded, "row ids", error) &&
           (!check->count.value || check->highest < next_id ||
            report(error, check->findings, CODE_ROW_IDS_INVALID, check->manifest->key,
                   "the next new row gets the id %" PRIu64 ", but fragment %" PRIu64
                   " already has %" PRIu64,
                   next_id, fragment->id, check->highest));
}

static bool check_versions_of_rows(RowIdCheck *check, const Pb__Fragment *fragment,
                                   ProtobufCBinaryData encoded, Error *error) {
    start_sequence(check, false);
    bool decoded = row_versions_visit(encoded, add_run, check, error);
    return judge_count(check, fragment, decoded, "row versions", error);
}

static bool check_fragment(void *check, const Pb__Fragment *fragment, Error *error) {
    return check_ids(check, fragment, error) &&
           (!fragment->has_created_at_versions ||
            check_versions_of_rows(check, fragment, fragment->created_at_versions, error)) &&
           (!fragment->has_updated_at_versions ||
            check_versions_of_rows(check, fragment, fragment->updated_at_versions, error));
}

bool check_row_ids(Findings *findings, Manifest *manifest, Error *error) {
    if (!(manifest->message->reader_flags & FLAG_STABLE_ROW_IDS))
        return true;
    RowIdCheck check = {findings, manifest};
    bool ok = fragments_visit(manifest, check_fragment, &check, error) &&
              (id_runs_check_unique(&check.ids, error) ||
               report_error(findings, CODE_ROW_IDS_INVALID, manifest->key, error));
    id_runs_free(&check.ids);
    return ok;
}
