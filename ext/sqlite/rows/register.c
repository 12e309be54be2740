// The list of the modules that show and take rows.
#include "sqlite/rows/register.h"

#include "sqlite/rows/module/module.h"
#include "sqlite/rows/rows_function.h"
#include "sqlite/scan/module.h"

// SQLite releases each reference that it is given, also when the call fails.
int row_tables_register(Registry *registry) {
    int code = sqlite3_create_module_v2(registry->db, MEMTABLE_MODULE, &lance_module,
                                        registry_retain(registry), registry_release);
    if (code == SQLITE_OK)
        code = sqlite3_create_module_v2(registry->db, "lance", &lance_module,
                                        registry_retain(registry), registry_release);
    if (code == SQLITE_OK)
        code = scan_register_with(registry->db, &lance_rows, registry_retain(registry),
                                  registry_release);
    return code;
}
