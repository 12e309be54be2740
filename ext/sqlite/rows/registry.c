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
    for (size_t i = 0; i < registry->writers.count; i++)
        writer_free(registry->writers.items[i]);
    VECTOR_FREE(&registry->writers);
    free(registry);
}

Writer *registry_writer(Registry *registry, const char *uri, Error *error) {
    Store *store;
    if (!store_open(uri, host_interrupt(registry->db), &store, error))
        return NULL;
    for (size_t i = 0; i < registry->writers.count; i++) {
        if (strcmp(writer_store(registry->writers.items[i])->location, store->location) == 0) {
            store_close(store);
            return registry->writers.items[i];
        }
    }
    Writer *writer = writer_create(store);
    if (writer && VECTOR_APPEND(&registry->writers, writer))
        return writer;
    if (writer)
        writer_free(writer);
    fail_no_memory(error);
    return NULL;
}

bool registry_has_pending_rows(const Registry *registry) {
    for (size_t i = 0; i < registry->writers.count; i++)
        if (writer_has_pending_rows(registry->writers.items[i]))
            return true;
    return false;
}
