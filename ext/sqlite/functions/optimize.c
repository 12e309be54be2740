// The options and the result of lance_optimize.
#include "sqlite/functions/maintenance.h"

enum {
    TARGET_ROWS,
    MAX_BYTES,
    UNCOVER,
    PURGE,
    CATALOG
};

static const Option options[] = {
    [TARGET_ROWS] = {"target_rows", OPTION_COUNT, .most = UINT32_MAX},
    [MAX_BYTES] = {"max_bytes", OPTION_SIZE, "256MiB"},
    [UNCOVER] = {"uncover", OPTION_BOOLEAN},
    [PURGE] = {"purge", OPTION_BOOLEAN},
    [CATALOG] = {"catalog"},
};

void put_optimize(JsonWriter *result, const OptimizeResult *merged) {
    json_put_unsigned(result, "version", merged->version);
    json_put_unsigned(result, "fragments_removed", merged->fragments_removed);
    json_put_unsigned(result, "fragments_added", merged->fragments_added);
    json_put_unsigned(result, "rows_dropped", merged->rows_dropped);
    json_begin_array(result, "passed_over");
    if (merged->passed_over.fragments) {
        json_begin_object(result, NULL);
        json_put_unsigned(result, "fragments", merged->passed_over.fragments);
        json_put_text(result, "reason", merged->passed_over.reason);
        json_end_object(result);
    }
    json_end_array(result);
}

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    const OptionValue *values = call->options;
    OptimizeOptions asked = {values[TARGET_ROWS].number, values[MAX_BYTES].number,
                             values[UNCOVER].number, values[PURGE].number};
    OptimizeResult merged;
    IndexResult indexed = {0};
    if (!parse_catalog(&values[CATALOG], &asked.no_catalog, error) ||
        !optimize(call->store, &asked, &merged, error) ||
        (merged.btrees_lag &&
         !index_extend_all(call->store, (IndexOptions){asked.max_bytes, asked.no_catalog}, &indexed,
                           error)))
        return false;
    if (indexed.segments)
        merged.version = indexed.version;
    put_optimize(result, &merged);
    json_put_unsigned(result, "rows_indexed", indexed.rows);
    return true;
}

const Maintenance lance_optimize = {
    .name = "lance_optimize",
    .power = POWER_COMMIT,
    MAINTENANCE_OPTIONS(options),
    .takes_directory = true,
    .any_table = true,
    .run = run,
};
