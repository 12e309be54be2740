// For each error of the doctor, why there is no repair. Where a part of this folder has one, the
// sentence is for the cases that it leaves.
#include "upkeep/repair/plan.h"

#define GO_BACK                                                                                    \
    "the manifest is whole, so only you can say what was meant: go back with lance_restore, or "   \
    "empty the file to give up its commit"
#define IN_A_BASE                                                                                  \
    "the file lies in a base path or belongs to Lance's own index, or another error comes first: " \
    "put the file back"
#define SHARD_WAITS "the shard is judged only once the table's latest version can be trusted"

static const char *const sentences[] = {
    [CODE_TABLE_MISSING] = "there is no manifest to start from: check the uri",
    [CODE_TABLE_UNREADABLE] = "a repair cannot get at the table either",
    [CODE_MANIFEST_UNREADABLE] =
        "no earlier version is whole, or the manifest is detached, or one ends as a whole manifest "
        "does and may be of a later format: put it back, or empty it to give it up",
    [CODE_MANIFEST_NAMES_MIXED] =
        "a migration may still be running: finish it with Lance's migrate_manifest_paths_v2",
    [CODE_MANIFEST_VERSION_WRONG] =
        "the manifest is whole, and may be the only copy of the version that it holds: put the "
        "right one back, or empty it to give it up",
    [CODE_SCHEMA_INVALID] = GO_BACK,
    [CODE_FRAGMENT_ID_WRONG] = GO_BACK,
    [CODE_FRAGMENT_INVALID] = GO_BACK,
    [CODE_DATA_FORMAT_WRONG] =
        "the format may be that of a later release of Lance: use that release",
    [CODE_ROW_IDS_INVALID] = GO_BACK,
    [CODE_INDEX_INVALID] =
        "the segments contradict each other, and only you can say which index is to stay: drop one "
        "with lance_drop_index",
    [CODE_INDEX_STALE] = IN_A_BASE,
    [CODE_READER_FLAG_UNSUPPORTED] = "a flag is no damage: upgrade this library",
    [CODE_FLAG_HALF_SET] = "nothing shows which of the flags is right: put the manifest back",
    [CODE_STABLE_ROW_IDS_WITH_FRAGMENT_REUSE] = GO_BACK,
    [CODE_REF_UNREADABLE] = "the table's latest version must be readable first",
    [CODE_REF_DANGLING] = "the table's latest version must be readable first",
    [CODE_REFERENCE_INVALID] =
        "a manifest that names files outside the table is not to be trusted: go back with "
        "lance_restore",
    [CODE_DATA_FILE_MISSING] = IN_A_BASE,
    [CODE_DELETION_FILE_MISSING] = IN_A_BASE,
    [CODE_INDEX_FILE_MISSING] = IN_A_BASE,
    [CODE_FILE_UNREADABLE] =
        "what cannot be reached may well be whole: mend what the message names",
    [CODE_FILE_SIZE_WRONG] = IN_A_BASE,
    [CODE_DELETION_FILE_UNREADABLE] = IN_A_BASE,
    [CODE_DELETION_COUNT_WRONG] = IN_A_BASE,
    [CODE_DATA_FILE_UNREADABLE] = IN_A_BASE,
    [CODE_BLOB_UNREADABLE] =
        "the other values of its row are whole: put the blob's file back, or delete that row",
    [CODE_MEM_WAL_INDEX_UNREADABLE] =
        "nothing else records which SSTables are compacted: use the release that wrote it",
    [CODE_MEM_WAL_CUT_OFF] = "nothing shows whether its rows are older or newer than those of the "
                             "directory in use: move "
                             "its shards there, or out of the table",
    [CODE_SHARD_MANIFEST_MISSING] = SHARD_WAITS,
    [CODE_SHARD_MANIFEST_UNREADABLE] = SHARD_WAITS,
    [CODE_SHARD_MANIFEST_UNREACHABLE] = SHARD_WAITS,
    [CODE_WAL_GAP] = SHARD_WAITS,
    [CODE_WAL_ENTRY_UNREADABLE] = "the entry is whole, and may fit another schema or release: "
                                  "restore that, or empty the file "
                                  "to give up its rows",
    [CODE_WAL_EPOCH_AHEAD] = SHARD_WAITS,
    [CODE_GENERATION_GAP] = SHARD_WAITS,
    [CODE_GENERATION_DISORDER] = "the manifest is whole, and nothing shows which SSTable is the "
                                 "newer: empty it to go on from "
                                 "the one before",
    [CODE_COMPACTION_MARK_AHEAD] =
        "nothing shows whether the shard lost manifests or was begun anew, and so whether its rows "
        "are in the base table: put its manifests back",
    [CODE_SSTABLE_HIDDEN] = SHARD_WAITS,
    [CODE_SSTABLE_MISSING] = SHARD_WAITS,
    [CODE_SSTABLE_UNREADABLE] =
        "the SSTable may be whole, but of another schema or format, or under another path: put it "
        "back",
    [CODE_SSTABLE_FILE_MISSING] = SHARD_WAITS,
    [CODE_PK_INDEX_MISSING] = SHARD_WAITS,
    [CODE_SSTABLE_ROWS_WRONG] =
        "the SSTable is whole, and may be another one: put the right one back, or move it away to "
        "have it made again",
    [CODE_KEY_IN_TWO_SHARDS] =
        "only you can say which shard's row is to win: call lance_compact with prefer=",
    [CODE_BACKUP_UNFINISHED] = "the table's latest version must be readable first",
};

const char *code_why_not_repaired(Code code) {
    return (size_t)code < COUNT_OF(sentences) && sentences[code] ? sentences[code]
                                                                 : "no repair is known for it";
}
