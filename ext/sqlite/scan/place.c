// Tries both readings of a relative uri.
#include "sqlite/scan/place.h"

#include "store/uri.h"
#include "table/paths.h"

// `store` may be NULL.
static bool has_directory(Store *store, const char *key, bool *found, Error *error) {
    StoreRequest request = {STORE_STAT, key, .directory = true};
    Error cause = {0};
    *found = store && store_run_all(store, &request, 1, &cause);
    if (error_ends_query(&cause))
        *error = cause;
    return !error_ends_query(&cause);
}

// Leaves `store` NULL if that place is refused.
static bool open_beside(const char *uri, const char *file, Interrupt interrupt, Store **store,
                        Error *error) {
    Arena arena = {0};
    const char *path = arena_printf(&arena, "%.*s/%s", (int)(strrchr(file, '/') - file), file, uri);
    bool ok = path ? store_open(path, interrupt, store, error) || !error_ends_query(error)
                   : fail_no_memory(error);
    arena_free(&arena);
    return ok;
}

static bool choose(Store *here, Store *beside, bool *takes_beside, Error *error) {
    bool here_exists, beside_exists, here_is_table, beside_is_table;
    *takes_beside = false;
    if (!beside || (here && strcmp(here->location, beside->location) == 0))
        return true;
    if (!has_directory(here, "", &here_exists, error) ||
        !has_directory(beside, "", &beside_exists, error) ||
        !has_directory(here, VERSIONS_DIRECTORY, &here_is_table, error) ||
        !has_directory(beside, VERSIONS_DIRECTORY, &beside_is_table, error))
        return false;
    if (here && here_is_table && beside_is_table)
        return fail(error,
                    "%s may mean %s, in the working directory, or %s, beside the database file; "
                    "create the virtual table again with an absolute path",
                    here->uri, here->location, beside->location);
    *takes_beside = beside_is_table || (beside_exists && !here_exists);
    return true;
}

bool place_open(const char *uri, const char *database_file, Interrupt interrupt, Store **store,
                Error *error) {
    bool opened = store_open(uri, interrupt, store, error);
    bool is_relative = uri_scheme(uri) == URI_PATH && uri[0] && uri[0] != '/';
    if (!is_relative || !database_file || database_file[0] != '/' ||
        (!opened && error_ends_query(error)))
        return opened;
    Store *beside = NULL;
    bool takes_beside = false;
    Error cause;
    bool ok = open_beside(uri, database_file, interrupt, &beside, &cause) &&
              choose(*store, beside, &takes_beside, &cause);
    if (!ok || takes_beside) {
        store_close(*store);
        *store = ok ? beside : NULL;
    }
    if (*store != beside)
        store_close(beside);
    if (!ok)
        *error = cause;
    return *store != NULL;
}
