// The options and result of lance_disable_mem_wal.
#include "sqlite/functions/maintenance.h"

#include "upkeep/disable/disable.h"

enum {
    CATALOG,
    MAX_BYTES
};

static const Option options[] = {
    [CATALOG] = {"catalog"}, [MAX_BYTES] = {"max_bytes", OPTION_SIZE, "256MiB"}};

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    CompactRequest request = {.max_bytes = call->options[MAX_BYTES].number,
                              .show_values = power_is_granted(POWER_ROWS)};
    CompactResult done;
    if (!parse_catalog(&call->options[CATALOG], &request.no_catalog, error) ||
        !mem_wal_disable(call->store, &request, &done, error))
        return false;
    put_compact(result, &done);
    return true;
}

const Maintenance lance_disable_mem_wal = {
    .name = "lance_disable_mem_wal",
    .power = POWER_COMMIT,
    MAINTENANCE_OPTIONS(options),
    .run = run,
};
