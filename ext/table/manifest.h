// One manifest file. Opening decodes everything but the fragments; those, the indices and the
// transaction are read when asked for. Nothing here looks at feature flags. Errors name the file.
#pragma once

#include "columnar/schema.h"
#include "mem_wal.pb-c.h"
#include "table.pb-c.h"
#include "table/wire_window.h"

#define MEM_WAL_INDEX_NAME "__lance_mem_wal"
#define FRAGMENT_REUSE_INDEX_NAME "__lance_frag_reuse"

typedef struct {
    const char *key;
    Pb__Manifest *message; // its `fragments` is always empty: see fragments.h
    uint64_t fragment_count;
    Window file; // file.info has its size and time
    Arena memory;

    uint64_t fragments_start, fragments_end;
    Buffer other_fields;
    const Pb__IndexSection *indices;
    struct SchemaLog *schema_log; // see history/schema_log.h
} Manifest;

// `manifest` is zeroed or was in use before, and the caller closes it whatever the outcome. The
// store must outlive it. A missing file is ERROR_ABSENT.
MUST_USE bool manifest_open(Store *store, const char *key, Manifest *manifest, Error *error);
// The same for one of a batch: `request` was set up by window_request and has run.
MUST_USE bool manifest_open_from(Store *store, StoreRequest *request, Manifest *manifest,
                                 Error *error);
void manifest_close(Manifest *manifest);

#define fail_in_manifest(error, manifest)                                                          \
    fail_in_object(error, (manifest)->file.store, (manifest)->key)

// Fails if the version inside is not the one in the file's name. Detached manifests pass.
MUST_USE bool manifest_check_version(const Manifest *manifest, Error *error);

// The schema lives as long as the manifest.
MUST_USE bool manifest_schema(Manifest *manifest, Schema *schema, Error *error);

// Results live as long as the manifest. Without indices the section is empty, never NULL.
MUST_USE bool manifest_indices(Manifest *manifest, const Pb__IndexSection **section, Error *error);
// The first of that name, or NULL.
MUST_USE bool manifest_find_index(Manifest *manifest, const char *name, const Pb__Index **index,
                                  Error *error);

// NULL when MemWAL is off. The unrelated design that Lance had before 2.0 is an error.
MUST_USE bool manifest_mem_wal(Manifest *manifest, const Pb__MemWalDetails **details, Error *error);
// True for a MemWAL index of that older design.
bool index_is_legacy_mem_wal(const Pb__Index *index);

typedef struct {
    uint64_t start, end;
} FileSpan;

// Where a version's transaction lies, inline or in a file of its own.
typedef struct {
    Window *file; // NULL if it is in neither place
    FileSpan whole;
    uint64_t operation; // its field number, or 0
    FileSpan content;   // of the operation
    Window own_file;
} StoredTransaction;

// `transaction` starts zeroed, and the caller closes its `own_file` whatever the outcome.
MUST_USE bool manifest_transaction(Manifest *manifest, StoredTransaction *transaction,
                                   Error *error);

enum {
    OPERATION_APPEND = 100,
    OPERATION_DELETE = 101,
    OPERATION_OVERWRITE = 102,
    OPERATION_CREATE_INDEX = 103,
    OPERATION_REWRITE = 104,
    OPERATION_RESTORE = 106,
    OPERATION_RESERVE = 107,
    OPERATION_UPDATE = 108,
    OPERATION_UPDATE_CONFIG = 110,
    OPERATION_CLONE = 113
};

// The field number of the operation that made this version, from the inline transaction or its
// file; 0 if neither is there.
MUST_USE bool manifest_operation(Manifest *manifest, uint64_t *operation, Error *error);
// Lance's name for it, or NULL.
const char *operation_name(uint64_t operation);
