// The list of the maintenance functions.
#include "sqlite/functions/maintenance.h"

static const Maintenance *const functions[] = {
    &lance_create,     &lance_import,
    &lance_alter,      &lance_enable_mem_wal,
    &lance_compact,    &lance_optimize,
    &lance_vacuum,     &lance_create_index,
    &lance_drop_index, &lance_cleanup,
    &lance_maintain,   &lance_repair,
    &lance_tag,        &lance_untag,
    &lance_restore,    &lance_disable_mem_wal,
    &lance_backup,     NULL,
};

int maintenance_register_all(Registry *registry) {
    int code = SQLITE_OK;
    for (size_t i = 0; functions[i] && code == SQLITE_OK; i++)
        code = maintenance_register(registry, functions[i]);
    return code;
}
