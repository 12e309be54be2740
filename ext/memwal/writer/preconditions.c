// Keeps what the open transaction has read, for its commit to check.
#include "memwal/writer/state.h"

// The earliest read counts, and need not be the first to be noted.
bool writer_expect_shard(Writer *writer, ShardId shard, uint64_t wal_end, Error *error) {
    Preconditions *known = &writer->preconditions;
    size_t number;
    if (!VECTOR_RESERVE(&known->wal_ends, 1))
        return fail_no_memory(error);
    if (!key_set_add(&known->shard_ids, (Bytes){shard.bytes, sizeof shard}, &number, error))
        return false;
    if (number == known->wal_ends.count)
        known->wal_ends.items[known->wal_ends.count++] = wal_end;
    known->wal_ends.items[number] = size_min(known->wal_ends.items[number], wal_end);
    return true;
}

void writer_expect_base(Writer *writer, BaseCondition *condition) {
    BaseCondition *earlier = writer->preconditions.base;
    if (earlier && earlier != condition)
        earlier->free(earlier);
    writer->preconditions.base = condition;
}

BaseCondition *writer_base_condition(const Writer *writer) {
    return writer->preconditions.base;
}

uint64_t *preconditions_wal_end(Preconditions *preconditions, ShardId shard) {
    size_t number = key_set_find(&preconditions->shard_ids, (Bytes){shard.bytes, sizeof shard});
    return number == KEY_ABSENT ? NULL : &preconditions->wal_ends.items[number];
}

bool preconditions_exist(const Preconditions *preconditions) {
    return preconditions->base || preconditions->wal_ends.count > 0;
}

void preconditions_clear(Preconditions *preconditions) {
    if (preconditions->base)
        preconditions->base->free(preconditions->base);
    key_set_free(&preconditions->shard_ids);
    VECTOR_FREE(&preconditions->wal_ends);
    *preconditions = (Preconditions){0};
}
