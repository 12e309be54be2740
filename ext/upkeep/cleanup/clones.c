// Gathers the names of the files that the tables of a directory use outside themselves. A table
// does not know its clones, and a base path may spell its place in any way, so only names count.
#include "upkeep/cleanup/steps.h"

#include "store/uri.h"
#include "table/describe/discovery.h"

void clones_free(Clones *clones) {
    name_map_free(&clones->names);
    arena_free(&clones->memory);
    *clones = (Clones){clones->directory};
}

// Each version carries the base paths of the one before, so the newest that is whole tells. One
// that cannot be fetched may be whole, and is a failure.
static bool has_base_paths(Store *store, bool *has, Error *error) {
    VersionList versions = {0};
    StoreRequest read = {0};
    Manifest manifest = {0};
    bool ok = versions_list(store, NULL, VERSIONS_ALL, &versions, error), is_whole = false;
    for (size_t i = versions.count; ok && !is_whole && i-- > 0;) {
        VersionKey key = version_key(NULL, versions.items[i]);
        window_request(store, key.text, &read);
        ok = store_run_all(store, &read, 1, error);
        is_whole = ok && manifest_open_from(store, &read, &manifest, error);
        ok = ok && (is_whole || !error_ends_query(error));
    }
    *has = is_whole && manifest.message->n_base_paths > 0;
    manifest_close(&manifest);
    store_request_free(&read);
    versions_free(&versions);
    return ok;
}

static bool add_names(Clones *clones, const Census *census, Error *error) {
    static const Doubt blinding[] = {DOUBT_MANIFEST_UNREADABLE, DOUBT_MANIFEST_STAGED, DOUBT_FLAG,
                                     DOUBT_REFERENCE, DOUBT_DELETION_FILE};
    for (size_t i = 0; i < COUNT_OF(blinding); i++)
        if (census->doubts[blinding[i]])
            return fail(error, "%s", doubt_reason(blinding[i]));
    if (census->overtaken)
        return fail(error, "%s", doubt_reason(DOUBT_CLEANUP_RUNNING));
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        const Node *node = census->tree.nodes.items[i];
        if (!node_is_outside(node) || name_map_find(&clones->names, bytes_of_text(node->name)))
            continue;
        const char *name = arena_copy(&clones->memory, bytes_of_text(node->name));
        if (name ? !name_map_add(&clones->names, name, clones, error) : !fail_no_memory(error))
            return false;
    }
    return true;
}

static bool add_table(Clones *clones, const char *uri, Error *error) {
    Store *store = NULL;
    Census census = {0};
    bool may_be_clone;
    bool ok =
        store_open(uri, clones->directory->interrupt, &store, error) &&
        has_base_paths(store, &may_be_clone, error) &&
        (!may_be_clone || (census_list(&census, store, CENSUS_WHOLE, error) &&
                           census_read(&census, NULL, error) && add_names(clones, &census, error)));
    census_free(&census);
    store_close(store);
    if (ok || error_ends_query(error))
        return ok;
    clones->doubt = arena_printf(&clones->memory, "%s may be a clone that uses its files: %s", uri,
                                 error->message);
    return clones->doubt || fail_no_memory(error);
}

bool clones_find(Clones *clones, Error *error) {
    if (clones->is_known)
        return true;
    Discovery discovery = {.store = clones->directory};
    const char *key;
    bool ok = true;
    while (ok && !clones->doubt && (ok = discovery_next(&discovery, &key, error)) && key) {
        const char *uri = uri_join(clones->directory->uri, key, &clones->memory);
        ok = uri ? add_table(clones, uri, error) : fail_no_memory(error);
    }
    discovery_free(&discovery);
    clones->is_known = ok;
    return ok;
}
