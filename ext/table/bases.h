// Base paths: the other places where a manifest's files may lie. Branches and shallow clones use
// them to point at their source. Each is opened once, and only inside LANCE_SQLITE_ROOTS.
#pragma once

#include "table/manifest.h"
#include "table/paths.h"
#include "util/name_map.h"
#include "util/vector.h"

typedef struct {
    const char *path;    // as the manifest has it
    Store *store;        // NULL if it cannot be reached
    const char *refusal; // why not
} Base;

// Zeroed, it is empty. It serves any number of manifests of one table.
typedef struct {
    VECTOR(Base *) opened; // in the order of their first use
    NameMap by_path;
    Arena memory;
} Bases;

// Closes the stores.
void bases_free(Bases *bases);

typedef struct {
    Store *store; // the manifest's own, or one that `bases` owns
    const char *key;
} StoredFile;

// Where to read a file that `manifest` names. The key is in `arena`. It fails, naming the manifest,
// if the name leads outside, or the base is undeclared or cannot be reached.
MUST_USE bool bases_locate(Bases *bases, const Manifest *manifest, FilePlace place, Arena *arena,
                           StoredFile *file, Error *error);

// The steps of bases_locate, for a caller that goes on past a base that cannot be reached.

// NULL if the manifest does not declare that id.
const Pb__BasePath *base_path_find(const Manifest *manifest, uint32_t id);
MUST_USE bool bases_open(Bases *bases, const Store *table, const char *path, const Base **base,
                         Error *error);
// The key of a place in its base. NULL without memory.
const char *base_key(const Pb__BasePath *declared, FilePlace place, Arena *arena);
