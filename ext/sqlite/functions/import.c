// The options and the result of lance_import.
#include "sqlite/functions/maintenance.h"

#include "sqlite/rows/bounds.h"
#include "upkeep/import/import.h"

#define FUNCTION "lance_import"

enum {
    REPLACE,
    TRANSACTION_SIZE,
    CATALOG
};

static const Option options[] = {
    [REPLACE] = {"replace", OPTION_BOOLEAN},
    [TRANSACTION_SIZE] = {"max_transaction_size", OPTION_SIZE, .most = LIMIT_TRANSACTION_BYTES},
    [CATALOG] = {"catalog"},
};

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    ImportRequest request = {call->operand, call->options[REPLACE].number};
    request.options.max_transaction_size = call->options[TRANSACTION_SIZE].number;
    Store *store;
    uint64_t rows;
    if (!power_require(POWER_ROWS, FUNCTION, error) ||
        !parse_catalog(&call->options[CATALOG], &request.no_catalog, error) ||
        !store_open(call->store->uri, call->store->interrupt, &store, error))
        return false;
    bounds_forget_ended(call->registry);
    Session *session = registry_session(call->registry, store, false, error);
    bool ok = session && import_file(session, &request, &rows, error);
    registry_tidy(call->registry);
    if (ok)
        json_put_unsigned(result, "rows", rows);
    return ok;
}

const Maintenance lance_import = {
    .name = FUNCTION,
    .power = POWER_COMMIT,
    .operand = "path of a file",
    MAINTENANCE_OPTIONS(options),
    .run = run,
};
