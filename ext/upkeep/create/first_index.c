// Commits a new MemWAL index, where no earlier one has left shards.
#include "upkeep/create/first_index.h"

#include "memwal/layout.h"
#include "store/store.h"
#include "table/table.h"
#include "util/message.h"

bool mem_wal_check_no_old_shards(Store *store, const Pb__MemWalDetails *details, Error *error) {
    MemWalDirectory directory;
    bool holds_files;
    return mem_wal_directory(details, &directory, error) &&
           store_holds_files(store, directory.name, &holds_files, error) &&
           (!holds_files || fail(error,
                                 "%s/%s is left from an earlier MemWAL, whose rows would come back "
                                 "and override newer ones. Move that directory away first",
                                 store->uri, directory.name));
}

static bool has_index(Manifest *manifest, const Pb__Index *ours, bool *same, Error *error) {
    const Pb__Index *found;
    if (!manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &found, error))
        return false;
    *same = found && found->uuid &&
            bytes_equal(message_bytes(found->uuid->uuid), message_bytes(ours->uuid->uuid));
    return true;
}

// Whether the latest version descends from the one in which we put that MemWAL index.
static bool find_our_index(Store *store, const Pb__Index *ours, bool *found, Error *error) {
    Manifest latest = {0};
    bool ok = table_open(store, NULL, TABLE_EXPLAIN, &latest, error) &&
              has_index(&latest, ours, found, error);
    manifest_close(&latest);
    return ok || fail_within(error, "the commit was made, but could not be confirmed");
}

bool mem_wal_commit_index(Store *store, Change *change, const Pb__Index *index, Error *error) {
    bool won;
    return commit(store, change, &won, error) &&
           (won || find_our_index(store, index, &won, error)) &&
           (won || fail_as(error, ERROR_TAKEN, "%s: another writer came first", store->uri));
}
