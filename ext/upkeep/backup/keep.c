// Writes and removes the record of memwal/backup/earlier.h.
#include "upkeep/backup/parts.h"

#include "util/message.h"

static Pb__EarlierShard *describe_shard(State *state, ShardManifest *held) {
    Pb__EarlierShard *shard = ARENA_ARRAY(&state->memory, Pb__EarlierShard, 1);
    Pb__Uuid *id = ARENA_ARRAY(&state->memory, Pb__Uuid, 1);
    if (!shard || !id)
        return NULL;
    *id = shard_id_to_message(&held->shard.id);
    *shard = (Pb__EarlierShard)PB__EARLIER_SHARD__INIT;
    shard->id = id;
    shard->has_manifest = shard->has_cursor = shard->has_wal_end = true;
    shard->manifest = held->version;
    shard->cursor = shard->wal_end = held->message->replay_after;
    while (destination_find(state->to, wal_entry_key(held->shard, shard->wal_end + 1).text))
        shard->wal_end++;
    return shard;
}

static bool write_record(State *state, Error *error) {
    Destination *to = state->to;
    Pb__EarlierBackup record = PB__EARLIER_BACKUP__INIT;
    record.has_version = true;
    record.version = snapshot_version(to->latest);
    record.directory = to->mem_wal.directory.name;
    if (!(record.shards = ARENA_ARRAY(&state->memory, Pb__EarlierShard *, state->shards.count)))
        return fail_no_memory(error);
    for (size_t i = 0; i < state->shards.count; i++) {
        ShardManifest *held = &state->shards.items[i].held;
        if (held->message && !(record.shards[record.n_shards++] = describe_shard(state, held)))
            return fail_no_memory(error);
    }
    Buffer bytes = {0};
    message_encode(&record.base, &bytes);
    to->keeps_earlier =
        buffer_check(&bytes, error) &&
        store_put(to->store, STORE_CREATE, EARLIER_BACKUP_KEY, buffer_bytes(&bytes), error);
    buffer_free(&bytes);
    return to->keeps_earlier;
}

// The record of a call that was killed stays, even if it is damaged, since what has come after it
// is no whole backup.
static bool adopt_record(Destination *to, Error *error) {
    EarlierBackup earlier;
    bool is_read = earlier_backup_read(&earlier, to->store, error);
    bool ok = is_read || (earlier.exists && !earlier.record && !error_ends_query(error));
    to->keeps_earlier = !is_read || earlier.record;
    earlier_backup_free(&earlier);
    return ok && (to->keeps_earlier || earlier_backup_remove(to->store, error));
}

// One shard, or one without a key, goes from one whole state to the next.
bool earlier_keep(State *state, Error *error) {
    Destination *to = state->to;
    return (!destination_find(to, EARLIER_BACKUP_KEY) || adopt_record(to, error)) &&
           (to->keeps_earlier || !state_continues_mem_wal(state) || state->shards.count < 2 ||
            !state->latest->schema.key_count || write_record(state, error));
}

bool earlier_release(Destination *to, Error *error) {
    StoreInfo info;
    if (!to->keeps_earlier)
        return true;
    if (store_stat(to->store, EARLIER_BACKUP_KEY, &info, error))
        return earlier_backup_remove(to->store, error);
    return error->kind == ERROR_ABSENT &&
           fail(error,
                "%s: a repair or another backup ran there during this one. Back up to a new place",
                to->store->uri);
}
