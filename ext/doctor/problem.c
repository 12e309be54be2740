// The table of codes, and the record of which pass had which finding.
#include "doctor/problem.h"

#include "util/limits.h"

#include <stdarg.h>
#include <stdio.h>

typedef enum {
    CERTAIN,
    MAY_BE_A_RACE
} Certainty;

static const struct {
    const char *name;
    enum {
        AN_ERROR,
        A_WARNING
    } severity;
    Certainty certainty;
} codes[] = {
    [CODE_TABLE_MISSING] = {"table_missing", AN_ERROR, CERTAIN},
    [CODE_TABLE_UNREADABLE] = {"table_unreadable", AN_ERROR, CERTAIN},
    [CODE_MANIFEST_UNREADABLE] = {"manifest_unreadable", AN_ERROR, CERTAIN},
    [CODE_MANIFEST_NAMES_MIXED] = {"manifest_names_mixed", AN_ERROR, MAY_BE_A_RACE},
    [CODE_MANIFEST_VERSION_WRONG] = {"manifest_version_wrong", AN_ERROR, CERTAIN},
    [CODE_SCHEMA_INVALID] = {"schema_invalid", AN_ERROR, CERTAIN},
    [CODE_TYPE_UNKNOWN] = {"type_unknown", A_WARNING, CERTAIN},
    [CODE_FRAGMENT_ID_WRONG] = {"fragment_id_wrong", AN_ERROR, CERTAIN},
    [CODE_FRAGMENT_INVALID] = {"fragment_invalid", AN_ERROR, CERTAIN},
    [CODE_DATA_FORMAT_WRONG] = {"data_format_wrong", AN_ERROR, CERTAIN},
    [CODE_ROW_IDS_INVALID] = {"row_ids_invalid", AN_ERROR, CERTAIN},
    [CODE_INDEX_INVALID] = {"index_invalid", AN_ERROR, CERTAIN},
    [CODE_INDEX_STALE] = {"index_stale", AN_ERROR, CERTAIN},
    [CODE_KEY_REPEATED] = {"key_repeated", A_WARNING, CERTAIN},
    [CODE_VERSION_HINT_WRONG] = {"version_hint_wrong", A_WARNING, MAY_BE_A_RACE},
    [CODE_TRANSACTION_MISSING] = {"transaction_missing", A_WARNING, MAY_BE_A_RACE},
    [CODE_READER_FLAG_UNSUPPORTED] = {"reader_flag_unsupported", AN_ERROR, CERTAIN},
    [CODE_WRITER_FLAG_UNSUPPORTED] = {"writer_flag_unsupported", A_WARNING, CERTAIN},
    [CODE_FLAG_HALF_SET] = {"flag_half_set", AN_ERROR, CERTAIN},
    [CODE_STABLE_ROW_IDS_WITH_FRAGMENT_REUSE] = {"stable_row_ids_with_fragment_reuse", AN_ERROR,
                                                 CERTAIN},
    [CODE_REF_UNREADABLE] = {"ref_unreadable", AN_ERROR, CERTAIN},
    [CODE_REF_DANGLING] = {"ref_dangling", AN_ERROR, MAY_BE_A_RACE},
    [CODE_BRANCH_ORPHAN] = {"branch_orphan", A_WARNING, MAY_BE_A_RACE},
    [CODE_REFERENCE_INVALID] = {"reference_invalid", AN_ERROR, CERTAIN},
    [CODE_BASE_PATH_UNREACHABLE] = {"base_path_unreachable", A_WARNING, CERTAIN},
    [CODE_DATA_FILE_MISSING] = {"data_file_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_DELETION_FILE_MISSING] = {"deletion_file_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_INDEX_FILE_MISSING] = {"index_file_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_OLD_VERSION_INCOMPLETE] = {"old_version_incomplete", A_WARNING, MAY_BE_A_RACE},
    [CODE_FILE_UNREADABLE] = {"file_unreadable", AN_ERROR, CERTAIN},
    [CODE_FILE_SIZE_WRONG] = {"file_size_wrong", AN_ERROR, MAY_BE_A_RACE},
    [CODE_DELETION_FILE_UNREADABLE] = {"deletion_file_unreadable", AN_ERROR, CERTAIN},
    [CODE_DELETION_COUNT_WRONG] = {"deletion_count_wrong", AN_ERROR, CERTAIN},
    [CODE_DATA_FILE_UNREADABLE] = {"data_file_unreadable", AN_ERROR, CERTAIN},
    [CODE_BLOB_UNREADABLE] = {"blob_unreadable", AN_ERROR, CERTAIN},
    [CODE_NOT_VERIFIED] = {"not_verified", A_WARNING, CERTAIN},
    [CODE_MEM_WAL_INDEX_UNREADABLE] = {"mem_wal_index_unreadable", AN_ERROR, CERTAIN},
    [CODE_MEM_WAL_ABANDONED] = {"mem_wal_abandoned", A_WARNING, MAY_BE_A_RACE},
    [CODE_MEM_WAL_CUT_OFF] = {"mem_wal_cut_off", AN_ERROR, MAY_BE_A_RACE},
    [CODE_MEM_WAL_NOT_WRITABLE] = {"mem_wal_not_writable", A_WARNING, CERTAIN},
    [CODE_SHARDS_ON_UNSHARDED_TABLE] = {"shards_on_unsharded_table", A_WARNING, CERTAIN},
    [CODE_SHARD_ID_FOREIGN] = {"shard_id_foreign", A_WARNING, CERTAIN},
    [CODE_SHARD_MANIFEST_MISSING] = {"shard_manifest_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_SHARD_MANIFEST_UNREADABLE] = {"shard_manifest_unreadable", AN_ERROR, CERTAIN},
    [CODE_SHARD_MANIFEST_UNREACHABLE] = {"shard_manifest_unreachable", AN_ERROR, MAY_BE_A_RACE},
    [CODE_SHARD_HINT_WRONG] = {"shard_hint_wrong", A_WARNING, MAY_BE_A_RACE},
    [CODE_SHARD_NOT_WRITABLE] = {"shard_not_writable", A_WARNING, CERTAIN},
    [CODE_WAL_GAP] = {"wal_gap", AN_ERROR, MAY_BE_A_RACE},
    [CODE_WAL_ENTRY_UNREADABLE] = {"wal_entry_unreadable", AN_ERROR, CERTAIN},
    [CODE_WAL_OVER_LIMIT] = {"wal_over_limit", A_WARNING, CERTAIN},
    [CODE_WAL_EPOCH_AHEAD] = {"wal_epoch_ahead", AN_ERROR, CERTAIN},
    [CODE_WAL_BATCH_EMPTY] = {"wal_batch_empty", A_WARNING, CERTAIN},
    [CODE_WAL_NEEDS_LANCE] = {"wal_needs_lance", A_WARNING, CERTAIN},
    [CODE_GENERATION_GAP] = {"generation_gap", AN_ERROR, MAY_BE_A_RACE},
    [CODE_GENERATION_DISORDER] = {"generation_disorder", AN_ERROR, CERTAIN},
    [CODE_COMPACTION_MARK_AHEAD] = {"compaction_mark_ahead", AN_ERROR, MAY_BE_A_RACE},
    [CODE_SSTABLE_HIDDEN] = {"sstable_hidden", AN_ERROR, CERTAIN},
    [CODE_SSTABLE_MISSING] = {"sstable_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_SSTABLE_UNREADABLE] = {"sstable_unreadable", AN_ERROR, CERTAIN},
    [CODE_SSTABLE_FILE_MISSING] = {"sstable_file_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_PK_INDEX_MISSING] = {"pk_index_missing", AN_ERROR, MAY_BE_A_RACE},
    [CODE_SSTABLE_ROWS_WRONG] = {"sstable_rows_wrong", AN_ERROR, CERTAIN},
    [CODE_KEY_IN_TWO_SHARDS] = {"key_in_two_shards", AN_ERROR, CERTAIN},
    [CODE_SSTABLE_ORPHAN] = {"sstable_orphan", A_WARNING, MAY_BE_A_RACE},
    [CODE_BACKUP_UNFINISHED] = {"backup_unfinished", AN_ERROR, CERTAIN},
};

const char *code_name(Code code) {
    return codes[code].name;
}

bool code_is_error(Code code) {
    return codes[code].severity == AN_ERROR;
}

void findings_free(Findings *findings) {
    VECTOR_FREE(&findings->problems);
    name_map_free(&findings->last_seen);
    arena_free(&findings->memory);
}

void findings_start_pass(Findings *findings) {
    findings->problems.count = 0;
    findings->unconfirmed = false;
    findings->pass++;
}

static bool add_problem(Findings *findings, Finding finding, const char *message, Error *error) {
    Problem problem = {finding};
    problem.message = arena_copy(&findings->memory, bytes_of_text(message));
    if (finding.path) {
        Bytes path = bytes_of_text(finding.path);
        path.size -= path.size && path.data[path.size - 1] == '/';
        problem.finding.path = arena_copy(&findings->memory, path);
    }
    return (problem.message && (!finding.path || problem.finding.path) &&
            VECTOR_APPEND(&findings->problems, problem)) ||
           fail_no_memory(error);
}

bool report_finding(Error *error, Findings *findings, Finding finding, const char *format, ...) {
    char identity[2 * LIMIT_PATH_BYTES], message[2 * sizeof error->message];
    snprintf(identity, sizeof identity, "%d %" PRIu64 " %" PRIu64 " %s", (int)finding.code,
             finding.first, finding.last, finding.path ? finding.path : "");
    unsigned *seen = name_map_find(&findings->last_seen, bytes_of_text(identity));
    if (seen && *seen == findings->pass)
        return true;
    bool counts = findings->trusts_all || codes[finding.code].certainty == CERTAIN ||
                  (seen && *seen + 1 == findings->pass);
    if (!seen) {
        const char *kept = arena_copy(&findings->memory, bytes_of_text(identity));
        seen = ARENA_ARRAY(&findings->memory, unsigned, 1);
        if (!kept || !seen)
            return fail_no_memory(error);
        if (!name_map_add(&findings->last_seen, kept, seen, error))
            return false;
    }
    *seen = findings->pass;
    findings->unconfirmed |= !counts;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return !counts || add_problem(findings, finding, message, error);
}

bool report_error(Findings *findings, Code code, const char *path, Error *error) {
    return !error_ends_query(error) && report(error, findings, code, path, "%s", error->message);
}

bool report_table_error(Findings *findings, Error *error) {
    Code code = error->kind == ERROR_ABSENT ? CODE_TABLE_MISSING : CODE_TABLE_UNREADABLE;
    return report_error(findings, code, NULL, error);
}

static int compare_problems(const void *a, const void *b) {
    const Finding *left = &((const Problem *)a)->finding, *right = &((const Problem *)b)->finding;
    int order = code_is_error(right->code) - code_is_error(left->code);
    if (!order)
        order = (int)left->code - (int)right->code;
    return order ? order : strcmp(left->path ? left->path : "", right->path ? right->path : "");
}

void findings_sort(Findings *findings) {
    VECTOR_SORT(&findings->problems, compare_problems);
}
