// The options and results of lance_create, lance_enable_mem_wal, lance_alter and lance_compact.
#include "sqlite/functions/maintenance.h"

#include "upkeep/alter/alter.h"
#include "upkeep/compact/compact.h"
#include "upkeep/create/create.h"
#include "util/text.h"

bool parse_catalog(const OptionValue *catalog, bool *no_catalog, Error *error) {
    *no_catalog = catalog->text != NULL;
    return !catalog->text || text_is_word(bytes_of_text(catalog->text), "none") ||
           fail(error,
                "catalog can only be none, not '%s': commits through DynamoDB or a catalog service "
                "are unsupported",
                catalog->text);
}

enum {
    SHARD_BY,
    BUCKETS,
    SETUP_CATALOG,
    STABLE_ROW_IDS,
    MEM_WAL,
    IF_NOT_EXISTS,
    KEY = STABLE_ROW_IDS,
    FORCE
};

#define SETUP_OPTIONS                                                                              \
    [SHARD_BY] = {"shard_by"}, [BUCKETS] = {"buckets", OPTION_COUNT}, [SETUP_CATALOG] = {"catalog"}

static const Option create_options[] = {
    SETUP_OPTIONS, [STABLE_ROW_IDS] = {"stable_row_ids", OPTION_BOOLEAN},
    [MEM_WAL] = {"mem_wal", OPTION_BOOLEAN, "true"},
    [IF_NOT_EXISTS] = {"if_not_exists", OPTION_BOOLEAN}};
static const Option enable_options[] = {
    SETUP_OPTIONS, [KEY] = {"key"}, [FORCE] = {"force", OPTION_BOOLEAN}};

static ShardingChoice sharding_choice(const OptionValue *options) {
    return (ShardingChoice){options[SHARD_BY].text, options[BUCKETS].number};
}

static void report_setup(const MaintenanceCall *call, uint64_t version, JsonWriter *result) {
    ShardingChoice choice = sharding_choice(call->options);
    json_put_unsigned(result, "version", version);
    json_put_text(result, "sharding",
                  choice.buckets  ? "bucket"
                  : choice.column ? "identity"
                                  : "unsharded");
}

// A new table needs no word on catalogs, but a script may pass the same option to every call.
static bool create(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    CreateRequest request = {call->operand, sharding_choice(call->options),
                             call->options[STABLE_ROW_IDS].number, call->options[MEM_WAL].number,
                             call->options[IF_NOT_EXISTS].number};
    Committed committed;
    bool no_catalog;
    if (!parse_catalog(&call->options[SETUP_CATALOG], &no_catalog, error) ||
        !table_create(call->store, &request, &committed, error))
        return false;
    if (committed.is_new && request.with_mem_wal)
        report_setup(call, committed.version, result);
    else
        json_put_unsigned(result, "version", committed.version);
    if (request.if_not_exists)
        json_put_bool(result, "created", committed.is_new);
    return true;
}

static bool enable(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    EnableRequest request = {call->options[KEY].text, sharding_choice(call->options),
                             .show_values = power_is_granted(POWER_ROWS),
                             .force = call->options[FORCE].number};
    uint64_t version;
    if (!parse_catalog(&call->options[SETUP_CATALOG], &request.no_catalog, error) ||
        !mem_wal_enable(call->store, &request, &version, error))
        return false;
    report_setup(call, version, result);
    return true;
}

const Maintenance lance_create = {
    .name = "lance_create",
    .power = POWER_COMMIT,
    .operand = "columns",
    MAINTENANCE_OPTIONS(create_options),
    .beside_backup = true,
    .run = create,
};

const Maintenance lance_enable_mem_wal = {
    .name = "lance_enable_mem_wal",
    .power = POWER_COMMIT,
    MAINTENANCE_OPTIONS(enable_options),
    .run = enable,
};

static const Option alter_options[] = {{"catalog"}};

static bool alter(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    AlterRequest request = {call->operand};
    uint64_t version;
    if (!parse_catalog(&call->options[0], &request.no_catalog, error) ||
        !table_alter(call->store, &request, &version, error))
        return false;
    json_put_unsigned(result, "version", version);
    return true;
}

const Maintenance lance_alter = {
    .name = "lance_alter",
    .power = POWER_COMMIT,
    .operand = "change",
    MAINTENANCE_OPTIONS(alter_options),
    .run = alter,
};

enum {
    MAX_BYTES,
    SHARD,
    PREFER,
    ACCEPT_GAP,
    CATALOG
};

static const Option compact_options[] = {
    [MAX_BYTES] = {"max_bytes", OPTION_SIZE, "256MiB"},
    [SHARD] = {"shard"},
    [PREFER] = {"prefer"},
    [ACCEPT_GAP] = {"accept_gap", OPTION_BOOLEAN},
    [CATALOG] = {"catalog"},
};

// `*given` is `id`, or NULL without the option.
static bool parse_shard(const MaintenanceCall *call, size_t option, ShardId *id,
                        const ShardId **given, Error *error) {
    const char *text = call->options[option].text;
    *given = text ? id : NULL;
    return !text || shard_id_parse(bytes_of_text(text), id) ||
           fail(error, "%s is a shard id, not '%s'", compact_options[option].name, text);
}

void put_compact(JsonWriter *result, const CompactResult *done) {
    json_put_unsigned(result, "version", done->version);
    json_put_unsigned(result, "sstables", done->sstables);
    json_put_unsigned(result, "rows_written", done->rows_written);
    json_put_unsigned(result, "rows_removed", done->rows_removed);
    json_put_unsigned(result, "passes", done->passes);
}

static bool run_compact(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    CompactRequest request = {.max_bytes = call->options[MAX_BYTES].number,
                              .accept_gap = call->options[ACCEPT_GAP].number,
                              .show_values = power_is_granted(POWER_ROWS)};
    ShardId only, preferred;
    CompactResult done;
    if (!parse_shard(call, SHARD, &only, &request.only, error) ||
        !parse_shard(call, PREFER, &preferred, &request.preferred, error) ||
        !parse_catalog(&call->options[CATALOG], &request.no_catalog, error))
        return false;
    // Without MemWAL nothing is pending.
    if (!compact(call->store, &request, &done, error) &&
        (error->kind != ERROR_NO_MEM_WAL || done.passes > 0))
        return false;
    put_compact(result, &done);
    return true;
}

const Maintenance lance_compact = {
    .name = "lance_compact",
    .power = POWER_COMMIT,
    MAINTENANCE_OPTIONS(compact_options),
    .takes_directory = true,
    .run = run_compact,
};
