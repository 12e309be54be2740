// A connection's writer and cache for each Lance table. SQLite tears virtual tables down and
// connects them again at will, even in a transaction, so claims and pending rows live here instead.
#pragma once

#include "memwal/view/cache.h"
#include "memwal/writer/writer.h"
#include "sqlite/api.h"

typedef struct RowTable RowTable;

typedef struct {
    Writer *writer;
    ViewCache *cache; // of the latest version; it uses the writer's store
} RegisteredTable;

typedef struct {
    sqlite3 *db;
    size_t references;
    VECTOR(RegisteredTable) tables;
    RowTable *planned;   // the one that SQLite planned last, which is how lance_flush finds it
    RowTable *inserting; // the table whose schema and options its writer last took up
    bool wrote;          // rows of the open transaction may be in some table's WAL
} Registry;

// Has one reference, or is NULL.
Registry *registry_create(sqlite3 *db);
Registry *registry_retain(Registry *registry);
void registry_release(void *registry);

// Uses no network.
MUST_USE Writer *registry_writer(Registry *registry, const char *uri, Error *error);
// The writer of the store's table, or NULL if the connection has none.
Writer *registry_find_writer(const Registry *registry, const Store *store);
// For one of the registry's writers. The place is valid until a writer is added.
ViewCache **registry_view_cache(Registry *registry, const Writer *writer);
bool registry_has_pending_rows(const Registry *registry);
