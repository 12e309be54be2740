// Finds the WAL entries from which an SSTable was flushed.
#include "upkeep/repair/shard/shard.h"

static Run measure_run(const Log *log, uint64_t generation, uint64_t first, uint64_t last) {
    Run run = {first, last};
    for (size_t i = log_above(log, first - 1);
         i < log->entries.count && log->entries.items[i].position <= last; i++) {
        const LogEntry *entry = &log->entries.items[i];
        run.rows += entry->rows;
        run.has_holes |= entry->state != LOG_SOUND;
        run.has_misfits |= entry->state == LOG_MISFIT;
        run.is_mixed |= !entry->is_ours && entry->generation && entry->generation != generation;
    }
    return run;
}

// By the cursors of the manifest that first listed it, and of the one before.
static bool find_by_cursors(ShardRepair *shard, uint64_t generation, Run *run, Error *error) {
    const Pb__ShardManifest *newer = &shard->state, *older;
    for (size_t place = 0; newer->current_generation > generation; place++, newer = older) {
        if (!shard_history(shard, place, &older, error))
            return false;
        if (!older)
            return true;
        if (newer->current_generation != generation + 1 ||
            older->current_generation != generation || older->replay_after >= newer->replay_after)
            continue;
        if (!log_read(shard, older->replay_after, error))
            return false;
        *run = measure_run(&shard->log, generation, older->replay_after + 1, newer->replay_after);
    }
    return true;
}

static bool find_by_names(ShardRepair *shard, uint64_t generation, Run *run, Error *error) {
    uint64_t first = 0, last = 0;
    if (!log_read(shard, 0, error))
        return false;
    for (size_t i = 0; i < shard->log.entries.count; i++) {
        const LogEntry *entry = &shard->log.entries.items[i];
        if (entry->generation == generation && entry->rows) {
            first = first ? first : entry->position;
            last = entry->position;
        }
    }
    *run = first ? measure_run(&shard->log, generation, first, last) : (Run){0};
    return true;
}

// Lance's cursor can trail its SSTable, so the count of rows has to bear a run out.
bool run_is_whole(const Run *run, const Pb__Sstable *entry) {
    return run->rows && !run->is_mixed && !run->has_misfits &&
           (entry->physical_rows ? run->rows == entry->physical_rows : !run->has_holes);
}

bool run_find(ShardRepair *shard, const Pb__Sstable *entry, Run *run, Error *error) {
    Run named = {0};
    *run = (Run){0};
    if (shard->no_sstables || shard->renumbers)
        return true;
    if (!find_by_cursors(shard, entry->generation, run, error) ||
        (!run_is_whole(run, entry) && entry->physical_rows &&
         !find_by_names(shard, entry->generation, &named, error)))
        return false;
    if (run_is_whole(&named, entry))
        *run = named;
    else if (!run_is_whole(run, entry) &&
             (run->is_mixed || !run->has_holes || run->rows > entry->physical_rows))
        *run = (Run){.has_misfits = run->has_misfits};
    return true;
}
