// The frame of the functions that maintain a table:
//
//     SELECT lance_compact('docs.lance', 'max_bytes=64MiB');
//
// It checks where the call runs and the host's powers, reads the options, opens the store, goes
// through a directory of tables if asked to, and returns a JSON object.
#pragma once

#include "sqlite/options.h"
#include "sqlite/powers.h"
#include "sqlite/rows/registry.h"
#include "store/store.h"
#include "upkeep/maintain/maintain.h"
#include "util/json_writer.h"

typedef struct {
    Store *store;
    const char *operand;        // the second argument, in a function that has one
    const OptionValue *options; // one for each of the function's
    Clones *clones;             // of the directory in a recursive call, and otherwise NULL
    Registry *registry;         // of the connection
} MaintenanceCall;

typedef struct {
    const char *name;
    Power power;
    bool also_deletes;   // so it needs that power too
    const char *operand; // what the second argument is, such as "columns"; NULL without one
    const Option *options;
    size_t option_count;
    // It also takes `recursive=true`, and then runs for each table with MemWAL on under the uri.
    bool takes_directory;
    bool any_table;     // and for those without MemWAL too
    bool beside_backup; // it may run in a copy while a backup to there is unfinished
    // Puts the members of the result into an open object. Those of a failed call are dropped.
    bool (*run)(const MaintenanceCall *call, JsonWriter *result, Error *error);
} Maintenance;

#define MAINTENANCE_OPTIONS(array) .options = (array), .option_count = COUNT_OF(array)

// Returns an SQLite code.
int maintenance_register(Registry *registry, const Maintenance *function);

// Only in a bare SELECT outside a transaction, and never with query_only on or a read-only main
// database. SQLITE_DIRECTONLY, which these functions also need, keeps them out of stored objects.
MUST_USE bool function_check_may_write(const Registry *registry, const char *function,
                                       Error *error);

// The option `catalog`, of each function that commits.
MUST_USE bool parse_catalog(const OptionValue *catalog, bool *no_catalog, Error *error);

extern const Maintenance lance_create_index, lance_drop_index, lance_cleanup, lance_repair;
extern const Maintenance lance_tag, lance_untag, lance_restore, lance_backup, lance_disable_mem_wal;
extern const Maintenance lance_create, lance_import, lance_alter, lance_enable_mem_wal,
    lance_compact, lance_optimize, lance_vacuum, lance_maintain;

// The members of the results that lance_maintain has too.
void put_compact(JsonWriter *result, const CompactResult *done);
void put_optimize(JsonWriter *result, const OptimizeResult *merged);
void put_index(JsonWriter *result, const IndexResult *done);
void put_cleanup(JsonWriter *result, const CleanupPlan *plan, CleanupTotals done);
void put_vacuum(JsonWriter *result, const VacuumTotals *totals);

// These give a connection lance_flush, and all the others. They return an SQLite code.
int flush_register(Registry *registry);
int maintenance_register_all(Registry *registry);
