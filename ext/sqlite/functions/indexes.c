// The options and results of lance_create_index and lance_drop_index.
#include "sqlite/functions/maintenance.h"

enum {
    CATALOG,
    NAME,
    MAX_BYTES
};

static const Option create_options[] = {
    [CATALOG] = {"catalog"}, [NAME] = {"name"}, [MAX_BYTES] = {"max_bytes", OPTION_SIZE, "256MiB"}};
static const Option drop_options[] = {[CATALOG] = {"catalog"}};

void put_index(JsonWriter *result, const IndexResult *done) {
    json_put_unsigned(result, "version", done->version);
    json_put_unsigned(result, "rows_indexed", done->rows);
}

static bool create(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    IndexOptions options = {call->options[MAX_BYTES].number};
    IndexResult done;
    if (!parse_catalog(&call->options[CATALOG], &options.no_catalog, error) ||
        !index_create(call->store, call->operand, call->options[NAME].text, options, &done, error))
        return false;
    put_index(result, &done);
    return true;
}

static bool drop(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    bool no_catalog;
    IndexResult done;
    if (!parse_catalog(&call->options[CATALOG], &no_catalog, error) ||
        !index_drop(call->store, call->operand, no_catalog, &done, error))
        return false;
    json_put_unsigned(result, "version", done.version);
    json_put_unsigned(result, "segments_removed", done.segments);
    return true;
}

const Maintenance lance_create_index = {
    .name = "lance_create_index",
    .power = POWER_COMMIT,
    .operand = "column",
    MAINTENANCE_OPTIONS(create_options),
    .run = create,
};

const Maintenance lance_drop_index = {
    .name = "lance_drop_index",
    .power = POWER_COMMIT,
    .operand = "index's name",
    MAINTENANCE_OPTIONS(drop_options),
    .run = drop,
};
