// What lance_check and lance_verify report. The codes are a promise to users, and
// docs/operations.md lists them.
#pragma once

#include "util/arena.h"
#include "util/name_map.h"
#include "util/vector.h"

#include <inttypes.h>

typedef enum {
    CODE_TABLE_MISSING,
    CODE_TABLE_UNREADABLE,
    CODE_MANIFEST_UNREADABLE,
    CODE_MANIFEST_NAMES_MIXED,
    CODE_MANIFEST_VERSION_WRONG,
    CODE_SCHEMA_INVALID,
    CODE_TYPE_UNKNOWN,
    CODE_FRAGMENT_ID_WRONG,
    CODE_FRAGMENT_INVALID,
    CODE_DATA_FORMAT_WRONG,
    CODE_ROW_IDS_INVALID,
    CODE_INDEX_INVALID,
    CODE_INDEX_STALE,
    CODE_KEY_REPEATED,
    CODE_VERSION_HINT_WRONG,
    CODE_TRANSACTION_MISSING,
    CODE_READER_FLAG_UNSUPPORTED,
    CODE_WRITER_FLAG_UNSUPPORTED,
    CODE_FLAG_HALF_SET,
    CODE_STABLE_ROW_IDS_WITH_FRAGMENT_REUSE,
    CODE_REF_UNREADABLE,
    CODE_REF_DANGLING,
    CODE_BRANCH_ORPHAN,
    CODE_REFERENCE_INVALID,
    CODE_BASE_PATH_UNREACHABLE,
    CODE_DATA_FILE_MISSING,
    CODE_DELETION_FILE_MISSING,
    CODE_INDEX_FILE_MISSING,
    CODE_OLD_VERSION_INCOMPLETE,
    CODE_FILE_UNREADABLE,
    CODE_FILE_SIZE_WRONG,
    CODE_DELETION_FILE_UNREADABLE,
    CODE_DELETION_COUNT_WRONG,
    CODE_DATA_FILE_UNREADABLE,
    CODE_BLOB_UNREADABLE,
    CODE_NOT_VERIFIED,
    CODE_MEM_WAL_INDEX_UNREADABLE,
    CODE_MEM_WAL_ABANDONED,
    CODE_MEM_WAL_CUT_OFF,
    CODE_MEM_WAL_NOT_WRITABLE,
    CODE_SHARDS_ON_UNSHARDED_TABLE,
    CODE_SHARD_ID_FOREIGN,
    CODE_SHARD_MANIFEST_MISSING,
    CODE_SHARD_MANIFEST_UNREADABLE,
    CODE_SHARD_MANIFEST_UNREACHABLE,
    CODE_SHARD_HINT_WRONG,
    CODE_SHARD_NOT_WRITABLE,
    CODE_WAL_GAP,
    CODE_WAL_ENTRY_UNREADABLE,
    CODE_WAL_OVER_LIMIT,
    CODE_WAL_EPOCH_AHEAD,
    CODE_WAL_BATCH_EMPTY,
    CODE_WAL_NEEDS_LANCE,
    CODE_GENERATION_GAP,
    CODE_GENERATION_DISORDER,
    CODE_COMPACTION_MARK_AHEAD,
    CODE_SSTABLE_HIDDEN,
    CODE_SSTABLE_MISSING,
    CODE_SSTABLE_UNREADABLE,
    CODE_SSTABLE_FILE_MISSING,
    CODE_PK_INDEX_MISSING,
    CODE_SSTABLE_ROWS_WRONG,
    CODE_KEY_IN_TWO_SHARDS,
    CODE_SSTABLE_ORPHAN,
    CODE_BACKUP_UNFINISHED,
} Code;

const char *code_name(Code code);
bool code_is_error(Code code); // otherwise it is a warning

// What was found, for those who act on it. Two are the same if all of this is.
typedef struct {
    Code code;
    const char *path; // NULL for the table as a whole
    // Zero for a code that has none of these.
    union {
        struct {
            uint64_t version;   // of an unreadable manifest, or that a dangling tag names
            uint64_t last_good; // before that manifest, or 0
        };
        struct {
            uint64_t first, last; // of a gap among WAL entries or generations
        };
        struct {
            uint64_t recorded, actual; // by a hint, or by an SSTable's entry or a shard's mark
        };
    };
} Finding;

typedef struct {
    Finding finding;
    const char *message; // for people alone
} Problem;

typedef VECTOR(Problem) Problems;

// Storage is not read in one instant, so a writer or a cleanup can make a healthy table look as if
// it lacked a file. A finding of such a code counts only if the pass before this one had it too.
// A zeroed Findings is empty.
typedef struct {
    Problems problems; // of this pass
    bool unconfirmed;  // this pass found something that the one before did not
    bool trusts_all;   // the caller rules out races by other means
    unsigned pass;
    NameMap last_seen; // from a finding's identity to the pass that last had it
    Arena memory;
} Findings;

void findings_free(Findings *findings);
void findings_start_pass(Findings *findings);
// Errors first, then by code and path.
void findings_sort(Findings *findings);

// Records a problem, once in a pass. Fails only for lack of memory.
MUST_USE bool report_finding(Error *error, Findings *findings, Finding finding, const char *format,
                             ...) PRINTF_LIKE(4);
// The same for a finding without numbers.
#define report(error, findings, code, path, ...)                                                   \
    report_finding(error, findings, (Finding){code, path}, __VA_ARGS__)
// Reports the failure in `error`, unless it ends the query.
MUST_USE bool report_error(Findings *findings, Code code, const char *path, Error *error);
// The same for a failure to open the table.
MUST_USE bool report_table_error(Findings *findings, Error *error);
