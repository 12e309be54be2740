// What a destination holds, and the keeping of its records.
#include "upkeep/backup/parts.h"

#include "upkeep/vacuum/key_batch.h"
#include "util/text.h"

#include <stdio.h>

static const char *last_part(const char *key) {
    return strrchr(key, '/') ? strrchr(key, '/') + 1 : key;
}

// Without times, a backup may itself be moved.
static RecordKey done_key(const StoreListing *listing, Fingerprint both) {
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (!text_starts_with(entry->name, BACKUP_DIRECTORY) && last_part(entry->name)[0] != '.')
            fingerprint_add(&both, entry->name,
                            (Bytes){(const uint8_t *)&entry->info.size, sizeof entry->info.size});
    }
    return backup_record_key(BACKUP_DONE_PREFIX, both);
}

static bool list_all(Store *store, StoreListing *listing, Error *error) {
    StoreRequest list = {STORE_LIST, "", .recursive = true, .details = true};
    bool ok = store_run_all(store, &list, 1, error);
    *listing = list.listing;
    buffer_free(&list.data);
    return ok;
}

static bool lock(Store *store, Error *error) {
    store_unlock(store);
    return store_lock(store, STORE_LOCK_EXCLUSIVE, (Patience){0}, error);
}

bool destination_look(Destination *to, Fingerprint source, bool *is_current, Error *error) {
    bool ok = lock(to->store, error) && list_all(to->store, &to->listing, error);
    for (size_t i = 0; ok && i < to->listing.count; i++) {
        StoreEntry *entry = &to->listing.entries[i];
        to->was_finished |= text_starts_with(entry->name, BACKUP_DONE_PREFIX);
        ok = destination_find(to, entry->name) ||
             name_map_add(&to->files, entry->name, &entry->info, error);
    }
    *is_current = ok && destination_find(to, done_key(&to->listing, source).text);
    return ok;
}

bool destination_fail_as_unrelated(const Destination *to, Error *error) {
    return fail(error,
                "%s is the backup of a table that has since been replaced, or has lost what it "
                "had. Keep it, and back up to a new place",
                to->store->uri);
}

bool destination_fail_as_changed(const Destination *to, Error *error) {
    return fail(error,
                "%s has been written to since it was a backup, and those changes would be lost. "
                "Back up to a new place",
                to->store->uri);
}

static bool may_be_ours(const char *key) {
    static const char *const directories[] = {
        DATA_DIRECTORY,     DELETIONS_DIRECTORY,    INDICES_DIRECTORY,
        VERSIONS_DIRECTORY, TRANSACTIONS_DIRECTORY, BLOBS_DIRECTORY,
        TAGS_DIRECTORY,     REUSE_DIRECTORY,        BACKUP_DIRECTORY};
    char top[sizeof(MemWalDirectory)];
    MemWalDirectory parsed;
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (text_starts_with(key, directories[i]))
            return true;
    snprintf(top, sizeof top, "%.*s", (int)strcspn(key, "/"), key);
    return mem_wal_directory_name_parse(top, &parsed);
}

// These are left by a write that was killed, by the test of a bucket, and by macOS.
static bool is_litter(const char *key) {
    const char *name = last_part(key);
    return text_starts_with(name, ".tmp") || text_starts_with(name, "._") ||
           strcmp(name, STORE_MARKER_NAME) == 0 || strcmp(name, ".DS_Store") == 0;
}

static bool check_holds_no_other(const Destination *to, Error *error) {
    bool is_backup = destination_find(to, BACKUP_SOURCE_KEY);
    for (size_t i = 0; i < to->listing.count; i++) {
        const StoreEntry *entry = &to->listing.entries[i];
        if (entry->is_link || !(is_litter(entry->name) || (is_backup && may_be_ours(entry->name))))
            return fail(error,
                        "%s holds '%s', which no backup of this table put there. Name an "
                        "empty or new place",
                        to->store->uri, entry->name);
    }
    return true;
}

static bool record_source(Destination *to, const Store *source, Error *error) {
    Rope content = {0};
    rope_borrow(&content, bytes_of_text(source->location));
    StoreRequest create = {STORE_CREATE, BACKUP_SOURCE_KEY, .content = &content,
                           .makes_root = true};
    bool ok = rope_check(&content, error) && store_run_all(to->store, &create, 1, error) &&
              lock(to->store, error);
    rope_free(&content);
    return ok;
}

static bool check_source(const Destination *to, const Store *source, Error *error) {
    Buffer recorded = {0};
    bool ok = store_read(to->store, BACKUP_SOURCE_KEY, LIMIT_SMALL_FILE_BYTES, &recorded, error);
    const char *location = buffer_text(&recorded);
    ok = ok && (location || fail_no_memory(error)) &&
         (strcmp(location, source->location) == 0 ||
          fail(error, "%s is a backup of another table, %s", to->store->uri, location));
    buffer_free(&recorded);
    return ok;
}

static bool check_same_in(Destination *to, Store *store, const Manifest *version, Error *error) {
    Manifest same = {0};
    bool ok = manifest_open(store, version->key, &same, error)
                  ? strcmp(backup_stamp_of(&same).text, backup_stamp_of(version).text) == 0 ||
                        destination_fail_as_unrelated(to, error)
                  : error->kind == ERROR_ABSENT;
    manifest_close(&same);
    return ok;
}

bool destination_check_same(Destination *to, const Manifest *version, Error *error) {
    return check_same_in(to, to->store, version, error);
}

// Where a cleanup has taken the version that was copied last, only the location speaks for it.
static bool check_descent(Destination *to, Snapshot *latest, Error *error) {
    const Manifest *held = &to->latest->manifest;
    Version ours, theirs;
    if (!destination_find(to, backup_stamp_of(held).text))
        return destination_fail_as_changed(to, error);
    if (!version_name_parse(last_part(held->key), &ours) ||
        !version_name_parse(last_part(latest->manifest.key), &theirs) ||
        theirs.number < ours.number || theirs.old_naming != ours.old_naming)
        return destination_fail_as_unrelated(to, error);
    return check_same_in(to, latest->store, held, error);
}

static bool open_latest(Destination *to, Snapshot *latest, Error *error) {
    VersionList versions = {0};
    bool ok = versions_list(to->store, NULL, VERSIONS_NEWEST, &versions, error) &&
              (!versions.count || (snapshot_open(to->store, NULL, TABLE_READ, &to->latest, error) &&
                                   mem_wal_index_read(&to->latest->manifest, &to->mem_wal, error) &&
                                   check_descent(to, latest, error)));
    versions_free(&versions);
    return ok;
}

// A call that was killed may have left names that are not durable, and files that are half written.
static bool reopen(Destination *to, Error *error) {
    KeyBatch deletes = {to->store, STORE_DELETE}, syncs = {to->store, STORE_SYNC};
    bool ok = true, needs_sync = to->store->traits.needs_sync;
    for (size_t i = 0; ok && i < to->listing.count; i++) {
        const char *key = to->listing.entries[i].name;
        if (text_starts_with(key, BACKUP_DONE_PREFIX) ||
            (may_be_ours(key) && text_starts_with(last_part(key), ".tmp")))
            ok = key_batch_add(&deletes, key, error);
        else if (needs_sync && !to->was_finished)
            ok = key_batch_add(&syncs, key, error);
    }
    ok = ok && key_batch_run(&deletes, error) &&
         (!to->was_finished || key_batch_add(&syncs, BACKUP_DIRECTORY, error)) &&
         key_batch_run(&syncs, error);
    key_batch_free(&deletes);
    key_batch_free(&syncs);
    return ok;
}

bool destination_claim(Destination *to, Snapshot *latest, Error *error) {
    snapshot_release(to->latest);
    to->latest = NULL;
    return check_holds_no_other(to, error) &&
           (destination_find(to, BACKUP_SOURCE_KEY)
                ? check_source(to, latest->store, error) && open_latest(to, latest, error)
                : record_source(to, latest->store, error)) &&
           reopen(to, error);
}

bool destination_stamp(Destination *to, const Manifest *version, Error *error) {
    RecordKey key = backup_stamp_of(version);
    return destination_find(to, key.text) ||
           store_put(to->store, STORE_CREATE, key.text, (Bytes){0}, error);
}

static RecordKey tag_record(const char *key) {
    Fingerprint name = {0};
    fingerprint_add(&name, key, (Bytes){0});
    return backup_record_key(BACKUP_TAG_PREFIX, name);
}

bool destination_has_published_tag(const Destination *to, const char *key) {
    return destination_find(to, tag_record(key).text);
}

bool destination_record_tag(Destination *to, const char *key, bool is_published, Error *error) {
    RecordKey record = tag_record(key);
    return is_published == destination_has_published_tag(to, key) ||
           (is_published
                ? store_put(to->store, STORE_CREATE, record.text, (Bytes){0}, error)
                : store_run_all(to->store, &(StoreRequest){STORE_DELETE, record.text}, 1, error));
}

bool destination_finish(Destination *to, const Manifest *version, Fingerprint source,
                        Error *error) {
    StoreListing now = {0};
    KeyBatch deletes = {to->store, STORE_DELETE};
    RecordKey stamp = backup_stamp_of(version);
    bool ok = list_all(to->store, &now, error);
    for (size_t i = 0; ok && i < now.count; i++) {
        const char *key = now.entries[i].name;
        if (text_starts_with(key, BACKUP_VERSION_PREFIX) && strcmp(key, stamp.text) != 0)
            ok = key_batch_add(&deletes, key, error);
    }
    ok = ok && key_batch_run(&deletes, error) &&
         store_put(to->store, STORE_WRITE, done_key(&now, source).text, (Bytes){0}, error);
    key_batch_free(&deletes);
    store_listing_free(&now);
    return ok;
}

void destination_free(Destination *to) {
    snapshot_release(to->latest);
    name_map_free(&to->files);
    store_listing_free(&to->listing);
    arena_free(&to->memory);
}
