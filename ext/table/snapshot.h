// One version of a table: its manifest, its schema and its MemWAL details. What it says never
// changes. Whoever keeps a pointer into it retains it, so that no refresh frees what another holds.
// Like its store, which must outlive it, it is used by one thread at a time.
#pragma once

#include "table/table.h"

typedef struct {
    Store *store;
    Manifest manifest;
    Schema schema;
    const Pb__MemWalDetails *mem_wal; // NULL when MemWAL is off
    bool has_legacy_mem_wal;          // of the design before Lance 2.0; `mem_wal` is then NULL
    size_t references;
} Snapshot;

// As table_open. The caller holds the one reference; on failure `*snapshot` is NULL.
MUST_USE bool snapshot_open(Store *store, const char *at, TableAccess access, Snapshot **snapshot,
                            Error *error);
MUST_USE bool snapshot_open_version(Store *store, uint64_t version, TableAccess access,
                                    Snapshot **snapshot, Error *error);
Snapshot *snapshot_retain(Snapshot *snapshot);
// Takes NULL too.
void snapshot_release(Snapshot *snapshot);

static inline uint64_t snapshot_version(const Snapshot *snapshot) {
    return snapshot->manifest.message->version;
}

// For those who need the shards: refuses a MemWAL of the older design.
MUST_USE bool snapshot_check_mem_wal(Snapshot *snapshot, Error *error);

// Whether both were read from the same manifest file.
bool snapshot_is_same(const Snapshot *a, const Snapshot *b);
