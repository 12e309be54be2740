// Reads a shard's WAL, and plans to step over the unflushed entries that are cut or gone.
#include "upkeep/repair/shard/shard.h"

#include "memwal/wal/entry.h"
#include "util/order.h"

static bool judge(const ShardRepair *shard, const StoreRequest *read, LogEntry *found,
                  Error *error) {
    const BaseTable *base = &shard->plan->verify.base;
    Bytes bytes = buffer_bytes(&read->data);
    WalEntry entry;
    if (!wal_entry_read(bytes, WAL_FRAMING, NULL, NULL, &entry, error)) {
        found->state = error->kind == ERROR_FAILED ? LOG_CUT : LOG_MISFIT;
        return !error_ends_query(error);
    }
    *found = (LogEntry){found->position, found->last, entry.is_emptied ? LOG_EMPTIED : LOG_SOUND,
                        entry.row_count, entry.epoch, entry.generation,
                        entry.is_ours};
    if (entry.is_emptied ||
        wal_entry_read_rows(bytes, read->info.modified, &base->snapshot->manifest,
                            &base->wal_schema->stored, NULL, &entry, error))
        return true;
    found->state = LOG_MISFIT;
    return !error_ends_query(error);
}

static uint64_t next_listed(const ShardRepair *shard, uint64_t position) {
    const NumberedNodes *listed = &shard->files->wal;
    size_t place =
        count_below_u64(listed->items, listed->count, sizeof *listed->items, position + 1);
    return place < listed->count ? listed->items[place].number : shard->log.end + 1;
}

// Each position is asked for, since a listing beside a writer can miss an entry.
bool log_read(ShardRepair *shard, uint64_t after, Error *error) {
    Log *log = &shard->log;
    if (log->entries.count && log->after <= after)
        return true;
    log->entries.count = 0;
    log->after = after;
    log->end = size_max(highest_numbered(&shard->files->wal).number,
                        size_max(shard->state.last_seen, shard->state.replay_after));
    StoreRequest read = {STORE_READ, .limit = LIMIT_WAL_ENTRY_BYTES};
    bool ok = log->end < INT64_MAX ||
              fail(error, "shard %s has a WAL position that is implausibly large", shard->id.text);
    for (uint64_t position = after; ok && position++ < log->end;) {
        ShardKey key = wal_entry_key(shard->shard, position);
        LogEntry entry = {position, position, LOG_MISFIT};
        read.key = key.text;
        if (store_run_all(shard->plan->store, &read, 1, error))
            ok = judge(shard, &read, &entry, error);
        else if (error->kind == ERROR_ABSENT)
            entry = (LogEntry){position, next_listed(shard, position) - 1, LOG_GONE};
        else
            ok = error->kind == ERROR_OVER_LIMIT;
        position = entry.last;
        ok = ok && (VECTOR_APPEND(&log->entries, entry) || fail_no_memory(error));
    }
    store_request_free(&read);
    return ok;
}

size_t log_above(const Log *log, uint64_t position) {
    size_t place = count_below_u64(log->entries.items, log->entries.count,
                                   sizeof *log->entries.items, position + 1);
    return place - (place && log->entries.items[place - 1].last > position);
}

bool log_plan(ShardRepair *shard, Error *error) {
    const Log *log = &shard->log;
    uint64_t cursor = shard->state.replay_after, lost = 0, rows = 0;
    const LogEntry *first = NULL;
    bool has_misfit = false;
    if (!log_read(shard, cursor, error))
        return false;
    for (size_t i = log_above(log, cursor); i < log->entries.count; i++) {
        const LogEntry *entry = &log->entries.items[i];
        has_misfit |= entry->state == LOG_MISFIT;
        rows += entry->rows;
        if (entry->state == LOG_SOUND || entry->state == LOG_MISFIT)
            continue;
        lost += entry->last - size_max(entry->position - 1, cursor);
        first = first ? first : entry;
    }
    shard->flushes |= first != NULL;
    const char *obstacle = has_misfit ? code_why_not_repaired(CODE_WAL_ENTRY_UNREADABLE)
                           : rows     ? shard->no_sstables
                                      : NULL;
    if (shard->flushes && !shard->obstacle)
        shard->obstacle = obstacle;
    if (!first)
        return true;
    RepairStep step = {first->state == LOG_CUT ? CODE_WAL_ENTRY_UNREADABLE : CODE_WAL_GAP,
                       .gives_up = true, .lost_rows.unknown = true};
    step.reason =
        shard_text(shard,
                   "the WAL lacks %s from position %" PRIu64
                   " on, whose files are cut or gone. Their rows are given up, and the %s "
                   "of the other entries will be flushed",
                   phrase_count(lost, "unflushed commit").text,
                   size_max(first->position, cursor + 1), phrase_count(rows, "row").text);
    return shard_add_step(shard, step, error);
}
