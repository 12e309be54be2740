// Drops every segment of an index. Its files stay for older versions, until a cleanup.
#include "upkeep/index/index.h"

#include "table/commit/commit.h"

typedef struct {
    const char *name;
    IndexResult *result;
} Drop;

static bool prepare(void *context, Snapshot *base, Error *error) {
    (void)context, (void)base, (void)error;
    return true;
}

static bool apply(void *context, NextVersion *next, Error *error) {
    const Drop *drop = context;
    if (!next_version_remove_index(next, drop->name, error) ||
        !next_version_forget_catchup(next, drop->name, error))
        return false;
    drop->result->segments = next->removed_indices.count;
    return !next->removed_indices.count || next_version_as_create_index(next, error);
}

static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    const Drop *drop = context;
    const Pb__Index *index = NULL;
    bool ok = manifest_find_index(&later->manifest, drop->name, &index, error);
    *found = !index;
    return ok;
}

bool index_drop(Store *store, const char *name, bool no_catalog, IndexResult *result,
                Error *error) {
    Drop drop = {name, result};
    Operation operation = {&drop, prepare, NULL, apply, is_in, .no_catalog = no_catalog};
    Committed committed = {0};
    *result = (IndexResult){0};
    bool ok = index_check_name(name, error) && commit(store, &operation, &committed, error);
    result->version = committed.version;
    return ok;
}
