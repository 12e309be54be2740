// Walks the directories under a root with a stack of those still to be seen.
#include "table/describe/discovery.h"

#include "store/roots.h"
#include "table/paths.h"
#include "util/text.h"

#include <stdlib.h>

static bool holds_versions(const StoreListing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        if (listing->entries[i].is_directory &&
            directory_is_named(VERSIONS_DIRECTORY, listing->entries[i].name))
            return true;
    return false;
}

static int compare_descending(const void *left, const void *right) {
    return strcmp(*(const char *const *)right, *(const char *const *)left);
}

static bool push_children(Discovery *discovery, const char *key, const StoreListing *listing,
                          Error *error) {
    size_t before = discovery->pending.count;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (!entry->is_directory || entry->name[0] == '.' || !entry->name[0])
            continue;
        const char *child =
            arena_printf(&discovery->memory, "%s%s%s", key, *key ? "/" : "", entry->name);
        if (!child || !VECTOR_APPEND(&discovery->pending, child))
            return fail_no_memory(error);
    }

    size_t added = discovery->pending.count - before;
    if (added > 1)
        qsort(discovery->pending.items + before, added, sizeof(const char *), compare_descending);
    return true;
}

// Links can form cycles.
static bool is_link(Discovery *discovery, const char *key, bool *linked, Error *error) {
    const Store *store = discovery->store;
    *linked = false;
    if (!store->traits.has_directories || !*key)
        return true;
    const char *root = strcmp(store->location, "/") == 0 ? "" : store->location;
    const char *path = arena_printf(&discovery->memory, "%s/%s", root, key);
    char resolved[LIMIT_PATH_BYTES];
    if (!path)
        return fail_no_memory(error);
    if (!path_resolve(path, resolved, error))
        return false;
    *linked = strcmp(path, resolved) != 0;
    return true;
}

// Lists a directory. If it is no table, its children wait their turn.
static bool visit(Discovery *discovery, const char *key, bool *is_table, Error *error) {
    StoreListing listing = {0};
    bool linked;
    bool ok = store_list(discovery->store, key, &listing, error);
    *is_table = ok && holds_versions(&listing);
    if (ok && !*key && !listing.exists)
        ok = fail_as(error, ERROR_ABSENT, "%s: no such directory", discovery->store->uri);
    if (ok && !*is_table)
        ok = is_link(discovery, key, &linked, error) &&
             (linked || push_children(discovery, key, &listing, error));
    store_listing_free(&listing);
    return ok;
}

bool discovery_next(Discovery *discovery, const char **key, Error *error) {
    bool is_table = false;
    if (!discovery->begun) {
        discovery->begun = true;
        *key = "";
        if (!visit(discovery, *key, &is_table, error))
            return false;
    }
    while (!is_table && discovery->pending.count) {
        *key = discovery->pending.items[--discovery->pending.count];
        is_table = text_ends_with(*key, TABLE_SUFFIX);
        if (!is_table && !visit(discovery, *key, &is_table, error)) {
            if (error_ends_query(error))
                return false;
            is_table = true;
        }
    }
    if (!is_table)
        *key = NULL;
    return true;
}

void discovery_free(Discovery *discovery) {
    VECTOR_FREE(&discovery->pending);
    arena_free(&discovery->memory);
}
