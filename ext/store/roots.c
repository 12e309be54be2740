// Resolves paths, and checks them and the prefixes of buckets against the host's list.
#include "store/roots.h"

#include "store/store.h"
#include "store/uri.h"
#include "util/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define VARIABLE "LANCE_SQLITE_ROOTS"

_Static_assert(PATH_MAX <= LIMIT_PATH_BYTES, "realpath fills up to PATH_MAX bytes");

bool path_resolve(const char *path, char resolved[LIMIT_PATH_BYTES], Error *error) {
    char existing[LIMIT_PATH_BYTES];
    size_t length = strlen(path);
    if (length >= sizeof existing)
        return fail_over_limit(error, "over the path limit of %zu bytes", LIMIT_PATH_BYTES);
    memcpy(existing, path, length + 1);
    while (!realpath(length ? existing : ".", resolved)) {
        int cause = errno;
        struct stat link;
        if (cause == ENOMEM)
            return fail_no_memory(error);
        if ((cause != ENOENT && cause != ENOTDIR) || length == 0)
            return fail(error, "%s", strerror(cause));
        if (lstat(existing, &link) == 0)
            return fail(error, "a symbolic link on the way leads nowhere");
        const char *slash = strrchr(existing, '/');
        length = !slash ? 0 : slash == existing ? 1 : (size_t)(slash - existing);
        existing[length] = 0;
    }
    const char *missing = path + length + strspn(path + length, "/");
    if (!store_key_is_safe(missing))
        return fail(error, "no such directory");
    size_t used = strlen(resolved), room = LIMIT_PATH_BYTES - used;
    const char *separator = *missing && used > 1 ? "/" : "";
    return (size_t)snprintf(resolved + used, room, "%s%s", separator, missing) < room ||
           fail_over_limit(error, "over the path limit of %zu bytes", LIMIT_PATH_BYTES);
}

static bool add_root(Roots *roots, Bytes entry, Error *error) {
    Uri uri;
    char resolved[LIMIT_PATH_BYTES];
    const char *text = arena_copy(&roots->memory, entry);
    if (!text)
        return fail_no_memory(error);
    if (!uri_parse(text, &uri, error) ||
        (!uri_is_in_bucket(uri.scheme) && !path_resolve(uri.path, resolved, error)))
        return fail_within(error, "an entry of " VARIABLE);
    const char *location = uri_is_in_bucket(uri.scheme)
                               ? uri_bucket_location(&uri, &roots->memory)
                               : arena_printf(&roots->memory, "%s", resolved);
    return (location && VECTOR_APPEND(&roots->locations, location)) || fail_no_memory(error);
}

static bool contains(const char *root, const char *location) {
    if (strcmp(root, "/") == 0)
        return location[0] == '/';
    size_t length = strlen(root);
    return text_starts_with(location, root) && (location[length] == '/' || !location[length]);
}

static bool holds(const Roots *roots, const char *location) {
    for (size_t i = 0; i < roots->locations.count; i++)
        if (contains(roots->locations.items[i], location))
            return true;
    return false;
}

static bool next_entry(const char **list, Bytes *entry) {
    *list += strspn(*list, ", ");
    *entry = (Bytes){(const uint8_t *)*list, strcspn(*list, ",")};
    *list += entry->size;
    while (entry->size && entry->data[entry->size - 1] == ' ')
        entry->size--;
    return entry->size > 0;
}

static bool is_spelled_above(Bytes entry, const char *location) {
    return strncmp(location, (const char *)entry.data, entry.size) == 0 &&
           (location[entry.size] == '/' || !location[entry.size]);
}

bool roots_load(Roots *roots, const char *near, Error *error) {
    const char *list = getenv(VARIABLE);
    char resolved[LIMIT_PATH_BYTES];
    bool is_near = list && near && path_resolve(near, resolved, &(Error){0});
    *roots = (Roots){.confined = list != NULL};
    // Only plain paths are put off, so that a malformed entry always refuses everything.
    for (Bytes entry; list && next_entry(&list, &entry);) {
        if (is_near && entry.data[0] == '/' && !is_spelled_above(entry, resolved))
            roots->is_partial = true;
        else if (!add_root(roots, entry, error))
            return false;
    }
    if (!is_near || !roots->is_partial || holds(roots, resolved))
        return true;
    roots_free(roots);
    return roots_load(roots, NULL, error);
}

void roots_free(Roots *roots) {
    VECTOR_FREE(&roots->locations);
    arena_free(&roots->memory);
}

bool roots_refuse(Error *error) {
    return fail(error, "outside " VARIABLE);
}

bool roots_check(const Roots *roots, const char *location, Error *error) {
    if (!roots->confined || holds(roots, location))
        return true;
    if (!roots->is_partial)
        return roots_refuse(error);
    Roots all;
    bool ok = roots_load(&all, NULL, error) && roots_check(&all, location, error);
    roots_free(&all);
    return ok;
}

bool roots_resolve(const Roots *roots, const char *path, char resolved[LIMIT_PATH_BYTES],
                   Error *error) {
    if (path_resolve(path, resolved, error))
        return roots_check(roots, resolved, error);
    // The cause would tell a confined user what exists outside the roots.
    return roots->confined && !error_ends_query(error) && roots_refuse(error);
}

// Finds the next ".." part at or after `from`.
static const char *find_climb(const char *path, const char *from) {
    for (; (from = strstr(from, "/..")); from++)
        if (from > path && (from[3] == '/' || !from[3]))
            break;
    return from;
}

static bool check_climbs(const Roots *roots, const char *path, const char *climb, Error *error) {
    for (; roots->confined && climb; climb = find_climb(path, climb + 1)) {
        char start[LIMIT_PATH_BYTES], resolved[LIMIT_PATH_BYTES];
        snprintf(start, sizeof start, "%.*s", (int)(climb - path), path);
        if (!roots_resolve(roots, start, resolved, error))
            return false;
    }
    return true;
}

bool roots_check_climbs(const char *path, Error *error) {
    const char *named = path;
    while (text_starts_with(named, "../") || text_starts_with(named, "./"))
        named = strchr(named, '/') + 1;
    const char *climb = find_climb(path, named);
    if (!climb)
        return true;
    Roots roots;
    bool ok = roots_load(&roots, NULL, error) && check_climbs(&roots, path, climb, error);
    roots_free(&roots);
    return ok;
}
