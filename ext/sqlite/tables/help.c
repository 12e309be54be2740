// lance_help: one row for each table and function of this library.
#include "sqlite/tables/base/common.h"

enum {
    NAME,
    KIND,
    SIGNATURE,
    SUMMARY
};

static const ScanColumn columns[] = {
    [NAME] = {"name", "TEXT"},
    [KIND] = {"kind", "TEXT"},
    [SIGNATURE] = {"signature", "TEXT"},
    [SUMMARY] = {"summary", "TEXT"},
};

// A `table` stands after FROM, and a `module` after CREATE VIRTUAL TABLE ... USING.
#define ENTRY(kind, name, arguments, summary)                                                      \
    { name, kind, name arguments, summary }

// By name.
static const char *const entries[][COUNT_OF(columns)] = {
    ENTRY(
        "module", "lance",
        "(uri [, at = ...] [, view = ...] [, vectors = 'blob'] [, the options of lance_memtable])",
        "The rows of a table, flushed or not, to read and to write"),
    ENTRY("table", "lance_advice", "(uri [, older_than])",
          "The upkeep that a table needs, what it would free, and the SQL for it"),
    ENTRY("function", "lance_alter", "(uri, change [, 'name=value', ...])",
          "Adds, drops or renames a column"),
    ENTRY("function", "lance_backup", "(uri, destination [, 'name=value', ...])",
          "Copies one consistent state of a table, or what is new since the last copy"),
    ENTRY("table", "lance_branches", "(uri)", "The branches other than main"),
    ENTRY("table", "lance_check", "(uri)", "What is wrong with a table's metadata and files"),
    ENTRY("function", "lance_cleanup", "(uri [, 'name=value', ...])",
          "Removes old versions, and the files that only they need"),
    ENTRY("function", "lance_compact", "(uri [, 'name=value', ...])",
          "Merges pending SSTables into the base table"),
    ENTRY("table", "lance_config", "(uri [, at])", "The settings of a table and of its MemWAL"),
    ENTRY("function", "lance_create", "(uri, columns [, 'name=value', ...])",
          "Makes an empty table, by default with MemWAL on"),
    ENTRY("function", "lance_create_index", "(uri, column [, 'name=value', ...])",
          "Builds a B-tree on a column, or brings it up to date"),
    ENTRY("function", "lance_disable_mem_wal", "(uri [, 'name=value', ...])",
          "Moves all pending rows into the base table, and turns MemWAL off"),
    ENTRY("function", "lance_drop_index", "(uri, name [, 'name=value', ...])",
          "Drops an index of any kind"),
    ENTRY("function", "lance_enable_mem_wal", "(uri [, 'name=value', ...])",
          "Turns MemWAL on for an existing table"),
    ENTRY("table", "lance_feature_flags", "(uri [, at])",
          "Each feature flag, whether it is set, and whether this library supports it"),
    ENTRY("table", "lance_files", "(uri)", "Every file of a table, and who needs it"),
    ENTRY("function", "lance_flush", "(name [, shard_id])",
          "Writes the unflushed rows of a virtual table's shards as SSTables"),
    ENTRY("table", "lance_fragments", "(uri [, at])",
          "The fragments of a version, with their rows and sizes"),
    ENTRY("table", "lance_garbage", "(uri [, older_than])",
          "What lance_vacuum would delete, and why it would keep the rest"),
    ENTRY("table", "lance_help", "", "This list"),
    ENTRY("function", "lance_import", "(uri, path [, 'name=value', ...])",
          "Inserts the rows of a CSV, TSV or JSON Lines file, all or none"),
    ENTRY("table", "lance_indexes", "(uri [, at])",
          "The index segments of a version, and the rows that they cover"),
    ENTRY("function", "lance_maintain", "(uri [, 'name=value', ...])",
          "Does all the upkeep that a table needs"),
    ENTRY("module", "lance_memtable",
          "(uri [, shard = ...] [, max_memtable_rows = ...] [, max_memtable_size = ...] [, "
          "max_transaction_size = ...])",
          "Writes to a table's MemWAL, and shows the rows that are not flushed yet"),
    ENTRY("function", "lance_optimize", "(uri [, 'name=value', ...])",
          "Merges small fragments, drops deleted rows, and brings B-trees up to date"),
    ENTRY("function", "lance_repair", "(uri [, 'name=value', ...])",
          "Mends what lance_check and lance_verify find"),
    ENTRY("function", "lance_restore", "(uri, at [, 'name=value', ...])",
          "Makes an earlier version the newest"),
    ENTRY("table", "lance_rows", "(uri [, at])", "The rows of a table as JSON objects"),
    ENTRY("table", "lance_schema", "(uri [, at])",
          "The fields of a version, and the space that each takes"),
    ENTRY("table", "lance_shards", "(uri [, manifest])", "The MemWAL shards and their backlogs"),
    ENTRY("table", "lance_sstables", "(uri [, manifest])",
          "The SSTables that the shards list, with their sizes"),
    ENTRY("table", "lance_tables", "(uri)", "The tables under a directory or prefix"),
    ENTRY("function", "lance_tag", "(uri, name [, 'name=value', ...])",
          "Names a version, and so keeps it from being cleaned up"),
    ENTRY("table", "lance_tags", "(uri)", "The tags, and the versions that they name"),
    ENTRY("function", "lance_untag", "(uri, name [, 'name=value', ...])", "Removes a tag"),
    ENTRY("function", "lance_vacuum", "(uri [, 'name=value', ...])",
          "Deletes the MemWAL files that nothing can need"),
    ENTRY("table", "lance_verify", "(uri)",
          "Decodes all that the latest version and the shards need, and lists what is damaged"),
    ENTRY("function", "lance_version", "()", "The version of this library"),
    ENTRY("table", "lance_versions", "(uri [, at])",
          "The history of a branch, and what each version did"),
    ENTRY("table", "lance_wal", "(uri)", "The WAL entries of each shard"),
};

static bool start(void *rows_seen, const Scan *scan, Error *error) {
    (void)scan;
    (void)error;
    *(size_t *)rows_seen = 0;
    return true;
}

static bool next(void *rows_seen, bool *found, Error *error) {
    (void)error;
    *found = (*(size_t *)rows_seen)++ < COUNT_OF(entries);
    return true;
}

static bool column(void *rows_seen, int index, Cell *cell, Error *error) {
    (void)error;
    return cell_text(cell, entries[*(size_t *)rows_seen - 1][index]);
}

const ScanTable lance_help = {
    .name = "lance_help",
    SCAN_COLUMNS(columns),
    .takes_no_uri = true,
    .state_size = sizeof(size_t),
    .start = start,
    .next = next,
    .column = column,
};
