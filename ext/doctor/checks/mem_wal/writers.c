// Asks our writer's own rules whether it would refuse a MemWAL that is sound for Lance.
#include "doctor/checks/checks.h"
#include "memwal/writer/foreign.h"
#include "table/flags.h"

// A shard whose manifest cannot be read has been reported.
static bool check_shard_ids(Findings *findings, const WriteRules *rules, Error *error) {
    ShardingKind kind = rules->sharding.kind;
    if (!rules->schema->table.key_count || (kind != SHARDING_BUCKET && kind != SHARDING_IDENTITY))
        return true;
    ForeignShards foreign = {0};
    bool ok = foreign_shards_find(&foreign, rules, error);
    if (!ok) {
        ok = !error_ends_query(error);
    } else if (foreign.count > 0) {
        ShardKey path = shard_key((Shard){rules->index.directory, foreign.first});
        ok = report(error, findings, CODE_SHARD_ID_FOREIGN, path.text,
                    "the id of this shard%s matches no %s, so this library and lancedb cannot tell "
                    "which keys belong to it",
                    foreign.count > 1 ? ", as of at least one more," : "",
                    kind == SHARDING_BUCKET ? "bucket" : "value of its rows");
    }
    foreign_shards_free(&foreign);
    return ok;
}

// Flags, and columns that only Lance writes, have codes of their own.
static bool check_rules(Findings *findings, Snapshot *snapshot, Error *error) {
    if (!flags_check_writer(&snapshot->manifest, error))
        return !error_ends_query(error);
    if (find_column_for_lance(&snapshot->schema))
        return true;
    WriteRules rules;
    bool ok =
        write_rules_read(snapshot, &rules, error)
            ? check_shard_ids(findings, &rules, error)
            : report_error(findings, CODE_MEM_WAL_NOT_WRITABLE, snapshot->manifest.key, error);
    write_rules_free(&rules);
    return ok;
}

// We write only to main. Why it may not open has been reported.
bool check_writers(Findings *findings, const Census *census, Error *error) {
    const Dataset *main = census->datasets.items;
    if (!main->head_is_latest || !main->mem_wal.details)
        return true;
    Snapshot *snapshot;
    if (!snapshot_open(census->store, NULL, TABLE_EXPLAIN, &snapshot, error))
        return !error_ends_query(error);
    bool ok = !snapshot->mem_wal || check_rules(findings, snapshot, error);
    snapshot_release(snapshot);
    return ok;
}
