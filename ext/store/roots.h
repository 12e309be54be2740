// LANCE_SQLITE_ROOTS: the directories and prefixes of buckets that the host confines us to.
#pragma once

#include "util/arena.h"
#include "util/limits.h"
#include "util/vector.h"

typedef struct {
    bool confined;                  // the variable is set; when it is empty, nothing is allowed
    bool is_partial;                // a check that these locations fail reads the whole list
    VECTOR(const char *) locations; // in the form of Store.location
    Arena memory;
} Roots;

// Reads the environment. The caller frees `roots` whatever the outcome. Given a local path `near`,
// it leaves the roots that lie elsewhere until a check needs them: a host that lists a thousand
// tables would otherwise resolve them all to open each.
MUST_USE bool roots_load(Roots *roots, const char *near, Error *error);
void roots_free(Roots *roots);

// Says that something lies outside the roots, and is false.
bool roots_refuse(Error *error);
// `location` is in the form of Store.location.
MUST_USE bool roots_check(const Roots *roots, const char *location, Error *error);

// Refuses a ".." out of a named directory that is outside the roots, even if the path then comes
// back: whether that works would tell a confined user whether the directory exists.
MUST_USE bool roots_check_climbs(const char *path, Error *error);

// Gives the real path, whose end need not exist, and checks it.
MUST_USE bool roots_resolve(const Roots *roots, const char *path, char resolved[LIMIT_PATH_BYTES],
                            Error *error);

// Makes a path absolute and free of links, "." and "..". Its end need not exist.
MUST_USE bool path_resolve(const char *path, char resolved[LIMIT_PATH_BYTES], Error *error);
