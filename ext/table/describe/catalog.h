// The names under which lancedb knows the tables of a directory. It keeps a table of its own there,
// the catalog, which maps each name to a directory. A table NAME.lance needs no entry.
#pragma once

#include "store/store.h"
#include "util/name_map.h"

#define CATALOG_NAME "__manifest"

// A zeroed one holds no directory's catalog.
typedef struct {
    const char *uri; // of the directory
    bool is_read;    // it has a catalog, and that could be read
    NameMap ids;     // from a table's directory to its id
    Arena memory;
} Catalog;

// Reads the catalog of a directory, unless it holds that one already. It fails only for an error
// that ends the query.
MUST_USE bool catalog_load(Catalog *catalog, const char *uri, Interrupt interrupt, Error *error);
void catalog_free(Catalog *catalog);

typedef struct {
    Bytes namespace; // its levels are joined by `$`; empty for the top one
    Bytes name;      // empty if lancedb does not know the table
} CatalogName;

// `directory` is the last part of a table's path. Where no catalog was read, the name is taken from
// that alone. The result borrows from both arguments.
CatalogName catalog_name(const Catalog *catalog, const char *directory);
