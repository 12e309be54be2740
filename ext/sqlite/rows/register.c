// The list of the modules that show and take rows.
#include "sqlite/rows/register.h"

#include "sqlite/rows/memtable.h"

// SQLite releases each reference that it is given, also when the call fails.
int row_tables_register(Registry *registry) {
    return sqlite3_create_module_v2(registry->db, "lance_memtable", &memtable_module,
                                    registry_retain(registry), registry_release);
}
