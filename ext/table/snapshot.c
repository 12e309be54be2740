// Opens one version of a table, and counts who holds it.
#include "table/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool read_mem_wal(Snapshot *snapshot, Error *error) {
    const Pb__Index *index;
    if (!manifest_find_index(&snapshot->manifest, MEM_WAL_INDEX_NAME, &index, error))
        return false;
    snapshot->has_legacy_mem_wal = index && index_is_legacy_mem_wal(index);
    return snapshot->has_legacy_mem_wal ||
           manifest_mem_wal(&snapshot->manifest, &snapshot->mem_wal, error);
}

bool snapshot_open(Store *store, const char *at, TableAccess access, Snapshot **opened,
                   Error *error) {
    Snapshot *snapshot = calloc(1, sizeof *snapshot);
    *opened = NULL;
    if (!snapshot)
        return fail_no_memory(error);
    snapshot->store = store;
    snapshot->references = 1;
    if (table_open(store, at, access, &snapshot->manifest, error) &&
        manifest_schema(&snapshot->manifest, &snapshot->schema, error) &&
        read_mem_wal(snapshot, error)) {
        *opened = snapshot;
        return true;
    }
    snapshot_release(snapshot);
    return false;
}

bool snapshot_open_version(Store *store, uint64_t version, TableAccess access, Snapshot **snapshot,
                           Error *error) {
    char at[sizeof "18446744073709551615"];
    snprintf(at, sizeof at, "%" PRIu64, version);
    return snapshot_open(store, at, access, snapshot, error);
}

Snapshot *snapshot_retain(Snapshot *snapshot) {
    snapshot->references++;
    return snapshot;
}

void snapshot_release(Snapshot *snapshot) {
    if (!snapshot || --snapshot->references)
        return;
    manifest_close(&snapshot->manifest);
    free(snapshot);
}

bool snapshot_check_mem_wal(Snapshot *snapshot, Error *error) {
    const Pb__MemWalDetails *refused;
    return !snapshot->has_legacy_mem_wal || manifest_mem_wal(&snapshot->manifest, &refused, error);
}

// A table that was made again has the same names, but not the same files.
bool snapshot_is_same(const Snapshot *a, const Snapshot *b) {
    return strcmp(a->manifest.key, b->manifest.key) == 0 &&
           store_info_equal(a->manifest.file.info, b->manifest.file.info) &&
           bytes_equal(buffer_bytes(&a->manifest.other_fields),
                       buffer_bytes(&b->manifest.other_fields));
}
