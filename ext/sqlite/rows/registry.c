// Counts the references to a registry, and finds or makes the writer of a uri.
#include "sqlite/rows/registry.h"

#include "sqlite/host.h"

#include <stdlib.h>

Registry *registry_create(sqlite3 *db) {
    Registry *registry = malloc(sizeof *registry);
    if (registry)
        *registry = (Registry){.db = db, .references = 1};
    return registry;
}

Registry *registry_retain(Registry *registry) {
    registry->references++;
    return registry;
}

void registry_release(void *pointer) {
    Registry *registry = pointer;
    if (--registry->references > 0)
        return;
    for (size_t i = 0; i < registry->tables.count; i++) {
        view_cache_release(registry->tables.items[i].cache);
        writer_free(registry->tables.items[i].writer);
    }
    VECTOR_FREE(&registry->tables);
    free(registry);
}

Writer *registry_find_writer(const Registry *registry, const Store *store) {
    for (size_t i = 0; i < registry->tables.count; i++) {
        Writer *writer = registry->tables.items[i].writer;
        if (strcmp(writer_store(writer)->location, store->location) == 0)
            return writer;
    }
    return NULL;
}

ViewCache **registry_view_cache(Registry *registry, const Writer *writer) {
    RegisteredTable *table = registry->tables.items;
    while (table->writer != writer)
        table++;
    return &table->cache;
}

Writer *registry_writer(Registry *registry, const char *uri, Error *error) {
    Store *store;
    if (!store_open(uri, host_interrupt(registry->db), &store, error))
        return NULL;
    Writer *writer = registry_find_writer(registry, store);
    if (writer) {
        store_close(store);
        return writer;
    }
    writer = writer_create(store);
    if (writer && VECTOR_APPEND(&registry->tables, (RegisteredTable){writer}))
        return writer;
    if (writer)
        writer_free(writer);
    fail_no_memory(error);
    return NULL;
}

bool registry_has_pending_rows(const Registry *registry) {
    for (size_t i = 0; i < registry->tables.count; i++)
        if (writer_has_pending_rows(registry->tables.items[i].writer))
            return true;
    return false;
}
