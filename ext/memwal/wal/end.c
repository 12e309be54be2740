// Lists or probes a WAL for its last entry, and tells the end from a gap.
#include "memwal/wal/end.h"

#include <inttypes.h>

enum {
    PROBE_ROUNDS = 64
};

// How far above the last known entry a round looks. The far ones find entries behind a wide gap.
static const uint64_t PROBE_STEPS[] = {1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 256};

bool wal_fail_at_gap(Store *store, Shard shard, uint64_t position, Error *error) {
    fail_as(error, ERROR_ABSENT,
            "there is a gap in the WAL: entry %" PRIu64 " is missing and was not flushed",
            position);
    return fail_in_object(error, store, wal_entry_key(shard, position).text);
}

static bool note_position(void *context, const StoreEntry *entry, Error *error) {
    WalPositions *positions = context;
    uint64_t position;
    return entry->is_directory || !wal_entry_name_parse(entry->name, &position) ||
           VECTOR_APPEND(positions, position) || fail_no_memory(error);
}

bool wal_list_positions(Store *store, Shard shard, WalPositions *positions, Error *error) {
    ShardKey directory = wal_directory_key(shard);
    StoreRequest list = {.operation = STORE_LIST,
                         .key = directory.text,
                         .binary_names = true,
                         .visit = note_position,
                         .visit_context = positions};
    positions->count = 0;
    bool ok = store_run_all(store, &list, 1, error);
    store_request_free(&list);
    return ok;
}

static int compare_positions(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

bool wal_follow_listing(Store *store, Shard shard, WalPositions *positions, uint64_t *last,
                        Error *error) {
    size_t above = 0;
    for (size_t i = 0; i < positions->count; i++)
        if (positions->items[i] > *last)
            positions->items[above++] = positions->items[i];
    positions->count = above;
    VECTOR_SORT(positions, compare_positions);
    for (size_t i = 0; i < above; i++) {
        for (; *last < positions->items[i]; ++*last) {
            // A listing can miss an entry that was made while it ran, and yet show a later one.
            StoreInfo info;
            uint64_t next = *last + 1;
            if (next < positions->items[i] &&
                !store_stat(store, wal_entry_key(shard, next).text, &info, error))
                return error->kind == ERROR_ABSENT && wal_fail_at_gap(store, shard, next, error);
        }
    }
    return true;
}

bool wal_find_end(Store *store, Shard shard, uint64_t *last, Error *error) {
    WalPositions positions = {0};
    bool ok = wal_list_positions(store, shard, &positions, error) &&
              wal_follow_listing(store, shard, &positions, last, error);
    VECTOR_FREE(&positions);
    return ok;
}

// Raises `last` over the entries that follow it directly, and says whether it saw any others.
static bool probe(Store *store, Shard shard, uint64_t *last, bool *saw_more, Error *error) {
    ShardKey keys[COUNT_OF(PROBE_STEPS)];
    StoreRequest stats[COUNT_OF(PROBE_STEPS)];
    uint64_t start = *last;
    for (size_t i = 0; i < COUNT_OF(PROBE_STEPS); i++) {
        keys[i] = wal_entry_key(shard, start + PROBE_STEPS[i]);
        stats[i] = (StoreRequest){.operation = STORE_STAT, .key = keys[i].text};
    }
    store_run(store, stats, COUNT_OF(stats));
    *saw_more = false;
    for (size_t i = 0; i < COUNT_OF(PROBE_STEPS); i++) {
        if (stats[i].error.kind == ERROR_ABSENT)
            continue;
        if (stats[i].error.kind != ERROR_NONE) {
            *error = stats[i].error;
            return false;
        }
        if (start + PROBE_STEPS[i] == *last + 1)
            ++*last;
        else
            *saw_more = true;
    }
    return true;
}

bool wal_probe_end(Store *store, Shard shard, uint64_t *last, bool *is_end, Error *error) {
    enum {
        CONSECUTIVE_STEPS = 8
    };
    *is_end = false;
    for (int round = 0; round < PROBE_ROUNDS; round++) {
        uint64_t start = *last;
        bool saw_more;
        if (!probe(store, shard, last, &saw_more, error))
            return false;
        bool found_free_position = *last - start < CONSECUTIVE_STEPS;
        *is_end = found_free_position && !saw_more;
        if (*is_end || *last == start)
            break;
    }
    return true;
}
