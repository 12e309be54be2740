// Gives each pending row the earliest wave that keeps two orders: a moved row comes before its
// tombstone, and within a shard the rows of one key stay in sequence.
#include "memwal/writer/waves.h"

#include "columnar/key.h"
#include "columnar/key_set.h"

// The pending rows of a shard that takes part in a move.
typedef struct {
    OpenShard *shard;
    bool receives;
    VECTOR(size_t) row_waves; // of the rows that have been placed
    size_t last_wave;
    KeySet late_keys; // those with a row after the first wave
    VECTOR(size_t) key_waves;
} Party;

typedef struct {
    KeySet ids; // numbers the parties
    VECTOR(Party) parties;
    Buffer key;
} Planner;

static Bytes id_of(const OpenShard *shard) {
    return (Bytes){shard->writer.shard.id.bytes, sizeof(ShardId)};
}

// Valid until the next call.
static Party *party_of(Planner *planner, OpenShard *shard, Error *error) {
    size_t number;
    if (!key_set_add(&planner->ids, id_of(shard), &number, error))
        return NULL;
    if (number == planner->parties.count && !VECTOR_APPEND(&planner->parties, (Party){shard})) {
        fail_no_memory(error);
        return NULL;
    }
    return &planner->parties.items[number];
}

static bool place_next_row(Planner *planner, Party *party, size_t wave, Error *error) {
    Bytes key;
    if (!key_of_row(&party->shard->pending, party->row_waves.count, &planner->key, &key, error))
        return false;
    size_t number = key_set_find(&party->late_keys, key);
    if (number == KEY_ABSENT && wave > 0 &&
        !(key_set_add(&party->late_keys, key, &number, error) &&
          (VECTOR_PUSH(&party->key_waves) || fail_no_memory(error))))
        return false;
    if (number != KEY_ABSENT)
        wave = party->key_waves.items[number] = size_max(wave, party->key_waves.items[number]);
    party->last_wave = size_max(party->last_wave, wave);
    return VECTOR_APPEND(&party->row_waves, wave) || fail_no_memory(error);
}

static bool place_rows_before(Planner *planner, Party *party, size_t end, Error *error) {
    while (party->row_waves.count < end)
        if (!place_next_row(planner, party, 0, error))
            return false;
    return true;
}

static bool place_move(Planner *planner, const KeyMove *move, Error *error) {
    Party *to = party_of(planner, move->to, error);
    if (!to || !place_rows_before(planner, to, move->row + 1, error))
        return false;
    bool crosses = move->to != move->from;
    to->receives |= crosses;
    size_t wave = to->row_waves.items[move->row] + crosses;
    Party *from = party_of(planner, move->from, error);
    return from && place_rows_before(planner, from, move->tombstone, error) &&
           place_next_row(planner, from, wave, error);
}

static bool copy_rows(Batch *part, const Batch *batch, size_t start, size_t count, Error *error) {
    return (part->columns || batch_init(part, batch->schema, error)) &&
           batch_append_range(part, batch, start, count, error);
}

static bool add_entry(WaveEntries *entries, OpenShard *shard, size_t wave, Error *error) {
    WaveEntry entry = {shard, wave};
    return VECTOR_APPEND(entries, entry) || fail_no_memory(error);
}

static bool split(const Party *party, WaveEntries *entries, Error *error) {
    size_t *entry_of_wave = calloc(party->last_wave + 1, sizeof(size_t)); // counted from 1
    const size_t *waves = party->row_waves.items;
    bool ok = entry_of_wave || fail_no_memory(error);
    for (size_t start = 0, end = 0; ok && start < party->row_waves.count; start = end) {
        while (end < party->row_waves.count && waves[end] == waves[start])
            end++;
        size_t *entry = &entry_of_wave[waves[start]];
        if (*entry == 0 && (ok = add_entry(entries, party->shard, waves[start], error)))
            *entry = entries->count;
        ok = ok && copy_rows(&entries->items[*entry - 1].part, &party->shard->pending, start,
                             end - start, error);
    }
    free(entry_of_wave);
    return ok;
}

// Nothing waits for a shard that receives no key, so its rows stay together.
static bool add_shard(Planner *planner, OpenShard *shard, WaveEntries *entries, Error *error) {
    size_t number = key_set_find(&planner->ids, id_of(shard));
    if (number >= planner->parties.count)
        return add_entry(entries, shard, 0, error);
    Party *party = &planner->parties.items[number];
    if (!party->receives || party->last_wave == 0)
        return add_entry(entries, shard, party->last_wave, error);
    return place_rows_before(planner, party, shard->pending.row_count, error) &&
           split(party, entries, error);
}

static int compare_entries(const void *a, const void *b) {
    const WaveEntry *left = a, *right = b;
    if (left->wave != right->wave)
        return left->wave < right->wave ? -1 : 1;
    return shard_id_compare(left->shard->writer.shard.id, right->shard->writer.shard.id);
}

bool waves_plan(const OpenShards *shards, const KeyMoves *moves, WaveEntries *entries,
                Error *error) {
    Planner planner = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < moves->count; i++)
        ok = place_move(&planner, &moves->items[i], error);
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = add_shard(&planner, shards->items[i], entries, error);
    VECTOR_SORT(entries, compare_entries);
    for (size_t i = 0; i < planner.parties.count; i++) {
        Party *party = &planner.parties.items[i];
        VECTOR_FREE(&party->row_waves);
        key_set_free(&party->late_keys);
        VECTOR_FREE(&party->key_waves);
    }
    key_set_free(&planner.ids);
    VECTOR_FREE(&planner.parties);
    buffer_free(&planner.key);
    return ok;
}

void waves_free(WaveEntries *entries) {
    for (size_t i = 0; i < entries->count; i++)
        batch_free(&entries->items[i].part);
    VECTOR_FREE(entries);
}
