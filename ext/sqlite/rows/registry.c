// Counts the references to a registry, and finds or makes the session of a table.
#include "sqlite/rows/registry.h"

#include "sqlite/rows/locks.h"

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
    for (size_t i = 0; i < registry->tables.count; i++)
        session_free(registry->tables.items[i].session);
    VECTOR_FREE(&registry->tables);
    free(registry);
}

// All connections lock tables in this order when they commit, so none waits for another for ever.
static int compare_places(const void *a, const void *b) {
    const RegisteredTable *left = a, *right = b;
    return strcmp(writer_store(left->session->writer)->location,
                  writer_store(right->session->writer)->location);
}

Session *registry_session(Registry *registry, Store *store, bool declares, Error *error) {
    for (size_t i = 0; i < registry->tables.count; i++) {
        RegisteredTable *table = &registry->tables.items[i];
        if (strcmp(writer_store(table->session->writer)->location, store->location) == 0) {
            store_close(store);
            table->is_declared |= declares;
            return table->session;
        }
    }
    RegisteredTable table = {session_create(store, NULL), declares};
    if (table.session && VECTOR_APPEND(&registry->tables, table)) {
        table.session->patience = (Patience){locks_busy_timeout, registry->db};
        VECTOR_SORT(&registry->tables, compare_places);
        return table.session;
    }
    session_free(table.session);
    fail_no_memory(error);
    return NULL;
}

void registry_tidy(Registry *registry) {
    size_t kept = 0;
    for (size_t i = 0; i < registry->tables.count; i++) {
        RegisteredTable table = registry->tables.items[i];
        if (table.is_declared || table.session->cursors.count > 0 ||
            guards_exist(&table.session->guards))
            registry->tables.items[kept++] = table;
        else
            session_free(table.session);
    }
    registry->tables.count = kept;
}

bool registry_has_pending_rows(const Registry *registry) {
    for (size_t i = 0; i < registry->tables.count; i++)
        if (session_has_pending_rows(registry->tables.items[i].session))
            return true;
    return false;
}
