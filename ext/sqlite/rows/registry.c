#include "sqlite/rows/registry.h"

#include "sqlite/host.h"

#include <stdlib.h>

static size_t writer_count(const Registry *registry) {
    return BUFFER_COUNT(&registry->writers, Writer *);
}

static Writer *writer_at(const Registry *registry, size_t index) {
    return BUFFER_ITEMS(&registry->writers, Writer *)[index];
}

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
    for (size_t i = 0; i < writer_count(registry); i++) {
        writer_free(writer_at(registry, i));
        free(writer_at(registry, i));
    }
    buffer_free(&registry->writers);
    free(registry);
}

Writer *registry_writer(Registry *registry, const char *uri, Error *error) {
    Store *store;
    if (!store_open(uri, host_interrupt(registry->db), &store, error))
        return NULL;
    for (size_t i = 0; i < writer_count(registry); i++) {
        if (strcmp(writer_at(registry, i)->store->location, store->location) == 0) {
            store_close(store);
            return writer_at(registry, i);
        }
    }
    Writer *writer = malloc(sizeof *writer);
    if (!writer || !buffer_reserve(&registry->writers, sizeof writer)) {
        buffer_truncate(&registry->writers, registry->writers.size);
        free(writer);
        store_close(store);
        fail_no_memory(error);
        return NULL;
    }
    writer_init(writer, store);
    buffer_append(&registry->writers, &writer, sizeof writer);
    return writer;
}

bool registry_has_pending_rows(const Registry *registry) {
    for (size_t i = 0; i < writer_count(registry); i++)
        if (writer_at(registry, i)->pending_rows > 0)
            return true;
    return false;
}
