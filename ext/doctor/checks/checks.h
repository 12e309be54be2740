// The checks of lance_check. Each fails only for an error that ends the query, and reports what it
// finds wrong. lance_verify shares those that it needs.
//
// Old, untagged versions are checked only for missing files, and not at all once their transaction
// is gone, which Lance's cleanup deletes first. A stable row id that is used twice goes unseen
// where ids lie in a data file, or where deleted rows, which keep their ids, could explain every
// repeat.
#pragma once

#include "census/census.h"
#include "doctor/problem.h"
#include "memwal/shard/manifest.h"
#include "memwal/view/base_table.h"
#include "memwal/wal/entry.h"

// Of one open manifest, while the census reads it. They also fail if it is damaged.
bool check_manifest(void *findings, const Node *file, Manifest *manifest, bool is_head,
                    Error *error);
MUST_USE bool check_flags(Findings *findings, Manifest *manifest, Error *error);
// Leaves `schema` without fields after reporting one that cannot be built.
MUST_USE bool check_schema(Findings *findings, Manifest *manifest, bool is_head, Schema *schema,
                           Error *error);
// What Lance's `validate` rejects, or what stops its next commit.
MUST_USE bool check_fragments(Findings *findings, Manifest *manifest, const Schema *schema,
                              Error *error);
MUST_USE bool check_row_ids(Findings *findings, Manifest *manifest, Error *error);
MUST_USE bool check_indexes(Findings *findings, Manifest *manifest, Error *error);
MUST_USE bool check_inline_deletions(Findings *findings, const Manifest *manifest,
                                     const Pb__Fragment *fragment, Error *error);

// Of a census, in each pass.
MUST_USE bool check_versions(Findings *findings, const Census *census, Error *error);
MUST_USE bool check_mem_wal_directories(Findings *findings, const Census *census, Error *error);
MUST_USE bool check_shards(Findings *findings, const Census *census, Error *error);
MUST_USE bool check_presence(Findings *findings, const Census *census, Error *error);
MUST_USE bool check_hints(Findings *findings, const Census *census, Error *error);

// No race can mislead these, so they run once, after the last pass.
MUST_USE bool check_deletion_files(Findings *findings, const Census *census, Error *error);
MUST_USE bool check_wal_contents(Findings *findings, const Census *census, Error *error);
MUST_USE bool check_writers(Findings *findings, const Census *census, Error *error);

// Of one shard or SSTable.
MUST_USE bool check_sstables(Findings *findings, const Census *census, const CensusShard *shard,
                             Error *error);
MUST_USE bool check_sstable_rows(Findings *findings, const char *directory,
                                 const Pb__Sstable *entry, uint64_t rows, Error *error);

// Finds the gaps in a shard's unflushed WAL. Set `root`, the path of its dataset, `shard` and
// `reached`, the replay cursor. Then give it each position that is there, rising, and at the end
// the one after the last that the shard has seen.
typedef struct {
    const char *root;
    Shard shard;
    uint64_t reached;
} WalGaps;

MUST_USE bool check_wal_reaches(Findings *findings, WalGaps *gaps, uint64_t position, Error *error);

// Whether a shard's unflushed entries can be replayed, as our reader and writer do it, but without
// keeping their rows. Set `base` and zero the rest for each shard.
typedef struct {
    const BaseTable *base; // NULL if the table's schema is not known: then no value is looked at
    size_t bytes;          // that a replay would hold by now
    bool is_over_limit, needs_lance; // each is reported once
} ReplayCheck;

// Takes the next entry. False with `code` and the error set if it has a problem, or if the error
// ends the query.
MUST_USE bool replay_check_entry(ReplayCheck *check, Bytes bytes, WalEntry *entry, Code *code,
                                 Error *error);
// The first column of a type that only Lance writes, or NULL.
const Field *find_column_for_lance(const Schema *schema);
