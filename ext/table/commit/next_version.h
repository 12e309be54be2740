// What a transaction makes of a version. The manifest is derived from the transaction alone, so the
// two cannot disagree: a Lance writer that lost a race to us goes by the transaction.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "table/manifest.h"
#include "transaction.pb-c.h"

typedef struct {
    Manifest *base;              // NULL for version 1, whose operation is an Overwrite
    Pb__Transaction transaction; // the caller sets its operation
    uint64_t new_row_ids;        // how many an Update hands out, from the base's next_row_id
    // What only version 1 decides.
    const char *data_version;
    bool stable_row_ids;
    Pb__Index *first_index;
} Change;

// Refuses a version with flags, fields or a data format that a commit of ours might not keep right.
MUST_USE bool next_version_check(Manifest *base, Error *error);

// The format of new data files.
MUST_USE bool next_version_data_format(const Manifest *base, DataFileVersion *version,
                                       Error *error);

// The first id that no fragment has ever had.
MUST_USE bool next_fragment_id(Manifest *base, uint64_t *id, Error *error);

// The entry of the MemWAL index with these details, under a fresh uuid, or NULL.
MUST_USE Pb__Index *mem_wal_entry_create(const Pb__MemWalDetails *details, uint64_t version,
                                         Arena *arena, Error *error);

// Appends the manifest file to `out`, which is empty. `transaction` is the change's, encoded.
MUST_USE bool next_version_write(const Change *change, const char *transaction_file,
                                 Bytes transaction, Buffer *out, Error *error);
