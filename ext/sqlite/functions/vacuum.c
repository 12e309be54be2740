// lance_vacuum: reports what went and which shards were left alone.
#include "sqlite/functions/maintenance.h"

enum {
    OLDER_THAN
};

static const Option options[] = {
    [OLDER_THAN] = {"older_than", OPTION_AGE, VACUUM_DEFAULT_AGE},
};

void put_vacuum(JsonWriter *result, const VacuumTotals *totals) {
    json_put_unsigned(result, "files", totals->files);
    json_put_unsigned(result, "bytes", totals->bytes);
    json_put_unsigned(result, "sstables", totals->collected[GARBAGE_SSTABLE]);
    json_put_unsigned(result, "wal_entries", totals->collected[GARBAGE_WAL]);
    json_put_unsigned(result, "shard_manifests", totals->collected[GARBAGE_SHARD_MANIFEST]);
    json_put_unsigned(result, "leftovers", totals->collected[GARBAGE_LEFTOVER]);
    json_put_unsigned(result, "trimmed", totals->trimmed);
    json_begin_array(result, "passed_over");
    for (size_t i = 0; i < totals->passed_over.count; i++) {
        json_begin_object(result, NULL);
        json_put_text(result, "shard_id", shard_id_format(totals->passed_over.items[i].id).text);
        json_put_text(result, "reason", totals->passed_over.items[i].reason);
        json_end_object(result);
    }
    json_end_array(result);
    if (totals->emptied)
        json_put_unsigned(result, "emptied_bytes", totals->emptied_bytes);
}

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    Snapshot *snapshot = NULL;
    VacuumTotals totals = {0};
    bool ok = snapshot_open(call->store, NULL, TABLE_WRITE, &snapshot, error) &&
              vacuum_run(snapshot, call->options[OLDER_THAN].number, &totals, error);
    if (ok)
        put_vacuum(result, &totals);
    vacuum_totals_free(&totals);
    snapshot_release(snapshot);
    return ok;
}

const Maintenance lance_vacuum = {
    .name = "lance_vacuum",
    .power = POWER_DELETE,
    MAINTENANCE_OPTIONS(options),
    .takes_directory = true,
    .run = run,
};
