// Runs the doctor for the planner, and picks out what concerns one shard.
#include "sqlite/tables/doctor/faults.h"

static bool find_fault(void *context, ShardId shard, const char **fault, Error *error) {
    TableFaults *faults = context;
    if (!faults->is_checked) {
        faulty_shards_free(&faults->found);
        if (!survey_faulty_shards(faults->store, &faults->found, error))
            return false;
        faults->is_checked = true;
    }
    *fault = faults->found.table_fault;
    for (size_t i = 0; !*fault && i < faults->found.shards.count; i++)
        if (shard_id_equal(faults->found.shards.items[i].id, shard))
            *fault = faults->found.shards.items[i].reason;
    return true;
}

FaultFinder table_faults_finder(TableFaults *faults) {
    return (FaultFinder){find_fault, faults};
}
