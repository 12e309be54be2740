// The steps of a verification. Each fails only for an error that ends the query. What
// it finds wrong with the table, it reports.
#pragma once

#include "doctor/problem.h"
#include "memwal/shard/manifest.h"
#include "memwal/view/base_table.h"
#include "table/bases.h"
#include "table/fragments.h"

typedef struct {
    Store *store;
    bool shows_values; // a message may hold a key, or the name of a blob
    BaseTable base;
    Bases bases;
    Findings findings; // of the current step
    bool is_of_past;   // `base` need not be the latest version, so that one excuses no missing file
} VerifyContext;

#define verify_report(error, context, ...) report(error, &(context)->findings, __VA_ARGS__)
// Reports the failure in `error`, unless it ends the query. What this library cannot decode, or
// would not within its limits, is no damage, and gets the code not_verified.
MUST_USE bool verify_report_error(VerifyContext *context, Code code, const char *path,
                                  Error *error);

// Decodes every value of one fragment, of the base table or of an SSTable. Set the first two
// members.
typedef struct {
    const Manifest *manifest;
    const Schema *schema;
    bool lacks_a_file; // which may mean that the version is no longer needed
} FragmentReading;

MUST_USE bool verify_fragment(VerifyContext *context, FragmentReading *reading,
                              const Pb__Fragment *fragment, Error *error);
// Compares a B-tree with its own directory of pages, and with the rows. Any other kind of index is
// passed over.
MUST_USE bool verify_btree(VerifyContext *context, const Pb__Index *index, Error *error);
// Decodes one pending SSTable.
MUST_USE bool verify_sstable(VerifyContext *context, const ShardManifest *manifest,
                             const Pb__Sstable *entry, Error *error);
// Decodes the unflushed entries, and looks for gaps among them.
MUST_USE bool verify_wal(VerifyContext *context, const ShardManifest *manifest, Error *error);

// These pass over what cannot be read, which other steps report. The first looks for a key that
// several rows of the base table have, and the second for one that is in two shards.
MUST_USE bool verify_base_keys(VerifyContext *context, Error *error);
MUST_USE bool verify_keys(VerifyContext *context, const ShardList *shards, Error *error);

// For a shard that is verified side by side with others, and may take findings back. It borrows the
// base table. The caller frees its findings and its bases.
VerifyContext verify_context_beside(const VerifyContext *shared);
