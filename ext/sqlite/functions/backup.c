// The options and result of lance_backup.
#include "sqlite/functions/maintenance.h"

#include "upkeep/backup/backup.h"

#define FUNCTION "lance_backup"

// It commits nothing that a catalog could own, but a script may pass the same option to every call.
static const Option options[] = {{"catalog"}};

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    Store *destination = NULL;
    BackupResult done;
    bool no_catalog;
    bool ok = power_require(POWER_ROWS, FUNCTION, error) &&
              parse_catalog(&call->options[0], &no_catalog, error) &&
              store_open(call->operand, call->store->interrupt, &destination, error) &&
              table_back_up(call->store, destination, power_is_granted(POWER_DELETE), &done, error);
    store_close(destination);
    if (!ok)
        return false;
    json_put_unsigned(result, "version", done.version);
    json_put_unsigned(result, "files", done.files);
    json_put_unsigned(result, "bytes", done.bytes);
    if (done.branches)
        json_put_unsigned(result, "branches_left_out", done.branches);
    return true;
}

const Maintenance lance_backup = {
    .name = FUNCTION,
    .power = POWER_COMMIT,
    .operand = "destination",
    MAINTENANCE_OPTIONS(options),
    .beside_backup = true,
    .run = run,
};
