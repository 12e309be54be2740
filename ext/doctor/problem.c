#include "doctor/problem.h"

#include "util/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum {
    CERTAIN,
    MAY_BE_A_RACE
} Certainty;

static const struct {
    const char *name;
    const char *severity;
    Certainty certainty;
} codes[] = {
    [CODE_TABLE_MISSING] = {"table_missing", "error", CERTAIN},
    [CODE_TABLE_UNREADABLE] = {"table_unreadable", "error", CERTAIN},
    [CODE_MANIFEST_UNREADABLE] = {"manifest_unreadable", "error", CERTAIN},
    [CODE_MANIFEST_NAMES_MIXED] = {"manifest_names_mixed", "error", MAY_BE_A_RACE},
    [CODE_MANIFEST_VERSION_WRONG] = {"manifest_version_wrong", "error", CERTAIN},
    [CODE_SCHEMA_INVALID] = {"schema_invalid", "error", CERTAIN},
    [CODE_TYPE_UNKNOWN] = {"type_unknown", "warning", CERTAIN},
    [CODE_VERSION_HINT_WRONG] = {"version_hint_wrong", "warning", MAY_BE_A_RACE},
    [CODE_TRANSACTION_MISSING] = {"transaction_missing", "warning", MAY_BE_A_RACE},
    [CODE_READER_FLAG_UNSUPPORTED] = {"reader_flag_unsupported", "error", CERTAIN},
    [CODE_WRITER_FLAG_UNSUPPORTED] = {"writer_flag_unsupported", "warning", CERTAIN},
    [CODE_FLAG_HALF_SET] = {"flag_half_set", "error", CERTAIN},
    [CODE_STABLE_ROW_IDS_WITH_FRAGMENT_REUSE] = {"stable_row_ids_with_fragment_reuse", "error",
                                                 CERTAIN},
    [CODE_REF_UNREADABLE] = {"ref_unreadable", "error", CERTAIN},
    [CODE_REF_DANGLING] = {"ref_dangling", "error", MAY_BE_A_RACE},
    [CODE_BRANCH_ORPHAN] = {"branch_orphan", "warning", MAY_BE_A_RACE},
    [CODE_REFERENCE_INVALID] = {"reference_invalid", "error", CERTAIN},
    [CODE_BASE_PATH_UNREACHABLE] = {"base_path_unreachable", "warning", CERTAIN},
    [CODE_DATA_FILE_MISSING] = {"data_file_missing", "error", MAY_BE_A_RACE},
    [CODE_DELETION_FILE_MISSING] = {"deletion_file_missing", "error", MAY_BE_A_RACE},
    [CODE_INDEX_FILE_MISSING] = {"index_file_missing", "error", MAY_BE_A_RACE},
    [CODE_OLD_VERSION_INCOMPLETE] = {"old_version_incomplete", "warning", MAY_BE_A_RACE},
    [CODE_FILE_UNREADABLE] = {"file_unreadable", "error", CERTAIN},
    [CODE_FILE_SIZE_WRONG] = {"file_size_wrong", "error", MAY_BE_A_RACE},
    [CODE_DELETION_FILE_UNREADABLE] = {"deletion_file_unreadable", "error", CERTAIN},
    [CODE_DELETION_COUNT_WRONG] = {"deletion_count_wrong", "error", CERTAIN},
    [CODE_MEM_WAL_INDEX_UNREADABLE] = {"mem_wal_index_unreadable", "error", CERTAIN},
    [CODE_MEM_WAL_ABANDONED] = {"mem_wal_abandoned", "warning", MAY_BE_A_RACE},
    [CODE_SHARD_MANIFEST_MISSING] = {"shard_manifest_missing", "error", MAY_BE_A_RACE},
    [CODE_SHARD_MANIFEST_UNREADABLE] = {"shard_manifest_unreadable", "error", CERTAIN},
    [CODE_SHARD_MANIFEST_UNREACHABLE] = {"shard_manifest_unreachable", "error", MAY_BE_A_RACE},
    [CODE_SHARD_HINT_WRONG] = {"shard_hint_wrong", "warning", MAY_BE_A_RACE},
    [CODE_WAL_GAP] = {"wal_gap", "error", MAY_BE_A_RACE},
    [CODE_WAL_ENTRY_UNREADABLE] = {"wal_entry_unreadable", "error", CERTAIN},
    [CODE_GENERATION_GAP] = {"generation_gap", "warning", MAY_BE_A_RACE},
    [CODE_GENERATION_DISORDER] = {"generation_disorder", "error", CERTAIN},
    [CODE_COMPACTION_MARK_AHEAD] = {"compaction_mark_ahead", "error", MAY_BE_A_RACE},
    [CODE_SSTABLE_MISSING] = {"sstable_missing", "error", MAY_BE_A_RACE},
    [CODE_SSTABLE_UNREADABLE] = {"sstable_unreadable", "error", CERTAIN},
    [CODE_SSTABLE_FILE_MISSING] = {"sstable_file_missing", "error", MAY_BE_A_RACE},
    [CODE_PK_INDEX_MISSING] = {"pk_index_missing", "error", MAY_BE_A_RACE},
    [CODE_SSTABLE_ROWS_WRONG] = {"sstable_rows_wrong", "error", CERTAIN},
    [CODE_SSTABLE_ORPHAN] = {"sstable_orphan", "warning", MAY_BE_A_RACE},
};

const char *code_name(Code code) {
    return codes[code].name;
}

const char *code_severity(Code code) {
    return codes[code].severity;
}

typedef struct {
    unsigned look;
    bool counts;
} Sighting;

typedef struct {
    char text[2 * LIMIT_PATH_BYTES];
} Identity;

static Bytes identify(Finding finding, Identity *identity) {
    snprintf(identity->text, sizeof identity->text, "%d %" PRIu64 " %s", (int)finding.code,
             finding.evidence, finding.path ? finding.path : "");
    return bytes_of_text(identity->text);
}

void findings_free(Findings *findings) {
    buffer_free(&findings->problems);
    name_map_free(&findings->last_seen);
    arena_free(&findings->memory);
}

void findings_start_look(Findings *findings) {
    buffer_truncate(&findings->problems, 0);
    findings->unconfirmed = false;
    findings->look++;
}

static bool add_problem(Findings *findings, Finding finding, const char *message, Error *error) {
    Problem problem = {.code = finding.code};
    problem.message = arena_copy(&findings->memory, bytes_of_text(message));
    if (finding.path) {
        Bytes path = bytes_of_text(finding.path);
        path.size -= path.size && path.data[path.size - 1] == '/';
        problem.path = arena_copy(&findings->memory, path);
    }
    if (!problem.message || (finding.path && !problem.path))
        return fail_no_memory(error);
    buffer_append(&findings->problems, &problem, sizeof problem);
    return buffer_check(&findings->problems, error);
}

bool findings_add(Findings *findings, Finding finding, const char *message, Error *error) {
    Identity identity;
    Bytes name = identify(finding, &identity);
    Sighting *sighting = name_map_find(&findings->last_seen, name);
    if (sighting && sighting->look == findings->look)
        return true;
    bool counts = codes[finding.code].certainty == CERTAIN ||
                  (sighting && sighting->look + 1 == findings->look);
    if (!sighting) {
        const char *kept = arena_copy(&findings->memory, name);
        sighting = ARENA_ARRAY(&findings->memory, Sighting, 1);
        if (!kept || !sighting)
            return fail_no_memory(error);
        if (!name_map_add(&findings->last_seen, kept, sighting, error))
            return false;
    }
    *sighting = (Sighting){findings->look, counts};
    findings->unconfirmed |= !counts;
    return !counts || add_problem(findings, finding, message, error);
}

bool findings_count(const Findings *findings, Finding finding) {
    Identity identity;
    const Sighting *sighting = name_map_find(&findings->last_seen, identify(finding, &identity));
    return sighting && sighting->look == findings->look && sighting->counts;
}

static int compare_problems(const void *a, const void *b) {
    const Problem *left = a, *right = b;
    int order = strcmp(code_severity(left->code), code_severity(right->code));
    if (!order)
        order = (int)left->code - (int)right->code;
    return order ? order : strcmp(left->path ? left->path : "", right->path ? right->path : "");
}

void findings_sort(Findings *findings) {
    size_t count = BUFFER_COUNT(&findings->problems, Problem);
    if (count)
        qsort(findings->problems.data, count, sizeof(Problem), compare_problems);
}
