// Reads the record of an earlier backup, and shows a store as that left it.
#include "memwal/backup/earlier.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/manifest.h"
#include "table/history/schema_log.h"
#include "table/versions.h"
#include "util/message.h"
#include "util/text.h"

enum {
    MOST_TRIES = 16
};

bool backup_check_finished(Store *store, Error *error) {
    StoreInfo info;
    if (!store_stat(store, EARLIER_BACKUP_KEY, &info, error))
        return error->kind == ERROR_ABSENT;
    return fail_as(error, ERROR_BACKUP_UNFINISHED,
                   "%s: a backup to this place was stopped or is running, so it can only be read",
                   store->uri);
}

bool earlier_backup_remove(Store *store, Error *error) {
    return store_run_all(store, &(StoreRequest){STORE_DELETE, EARLIER_BACKUP_KEY}, 1, error) &&
           store_run_all(store, &(StoreRequest){STORE_SYNC, BACKUP_DIRECTORY}, 1, error);
}

// ---- The veil

static ShardId id_of(const Pb__EarlierShard *shard) {
    ShardId id;
    memcpy(id.bytes, shard->id->uuid.data, sizeof id.bytes);
    return id;
}

static int compare_id(const void *id, const void *shard) {
    return shard_id_compare(*(const ShardId *)id, id_of(*(Pb__EarlierShard *const *)shard));
}

const Pb__EarlierShard *earlier_backup_shard(const EarlierBackup *earlier, ShardId id) {
    const Pb__EarlierBackup *record = earlier->record;
    Pb__EarlierShard *const *found =
        record->n_shards
            ? bsearch(&id, record->shards, record->n_shards, sizeof(Pb__EarlierShard *), compare_id)
            : NULL;
    return found ? *found : NULL;
}

static bool take_prefix(const char **path, const char *prefix) {
    bool has = text_starts_with(*path, prefix);
    *path += has ? strlen(prefix) : 0;
    return has;
}

static bool hides(const Veil *veil, const char *key) {
    const EarlierBackup *earlier = (const EarlierBackup *)veil;
    const Pb__EarlierBackup *record = earlier->record;
    bool is_record = strcmp(key, EARLIER_BACKUP_KEY) == 0;
    if (!record || is_record)
        return is_record;
    Version version;
    if (take_prefix(&key, VERSIONS_DIRECTORY))
        return version_name_parse(key, &version) && version.number > record->version;
    ShardId id;
    if (!take_prefix(&key, record->directory) || !take_prefix(&key, "/") ||
        !shard_id_parse((Bytes){(const uint8_t *)key, strcspn(key, "/")}, &id))
        return false;
    const Pb__EarlierShard *shard = earlier_backup_shard(earlier, id);
    uint64_t number;
    key += strcspn(key, "/");
    if (!shard)
        return true;
    if (take_prefix(&key, "/" SHARD_MANIFEST_DIRECTORY "/"))
        return shard_manifest_name_parse(key, &number) && number > shard->manifest;
    return take_prefix(&key, "/" SHARD_WAL_DIRECTORY "/") && wal_entry_name_parse(key, &number) &&
           number > shard->wal_end;
}

// ---- The record

static const Pb__EarlierBackup *decode(Bytes bytes, Arena *arena, Error *error) {
    const Pb__EarlierBackup *record =
        message_decode(&pb__earlier_backup__descriptor, bytes, arena, error);
    bool is_sound = record && record->version;
    ShardId id;
    for (size_t i = 0; is_sound && i < record->n_shards; i++)
        is_sound = shard_id_from_message(record->shards[i]->id, &id) &&
                   (!i || compare_id(&id, &record->shards[i - 1]) > 0);
    if (record && !is_sound)
        fail(error, "damaged: it lacks its version or the order of its shards");
    return is_sound ? record : NULL;
}

bool earlier_backup_read(EarlierBackup *earlier, Store *store, Error *error) {
    StoreRequest read = {STORE_READ, EARLIER_BACKUP_KEY, .limit = LIMIT_MESSAGE_BYTES};
    bool ok = store_run_all(store, &read, 1, error);
    *earlier = (EarlierBackup){{hides}, ok, read.info};
    if (ok && !(earlier->record = decode(buffer_bytes(&read.data), &earlier->memory, error)))
        ok = fail_in_object(error, store, EARLIER_BACKUP_KEY);
    store_request_free(&read);
    if (!earlier->exists)
        return error->kind == ERROR_ABSENT;
    MemWalIndex *index = &earlier->mem_wal;
    ok = ok && snapshot_open(store, NULL, TABLE_READ, &earlier->latest, error) &&
         mem_wal_index_read(&earlier->latest->manifest, index, error);
    if (ok && !(index->details && same_text(index->directory.name, earlier->record->directory)))
        earlier->record = NULL;
    return ok;
}

void earlier_backup_free(EarlierBackup *earlier) {
    snapshot_release(earlier->latest);
    snapshot_release(earlier->version);
    arena_free(&earlier->memory);
    *earlier = (EarlierBackup){0};
}

// ---- Whether it still holds

static bool fail_as_written(Error *error) {
    return fail_as(error, ERROR_CONFLICT, "another program has written there since");
}

// A repair that was killed has restored the earlier version.
static bool check_latest(const Pb__EarlierBackup *record, Snapshot *latest, Error *error) {
    StoreInfo info;
    if (store_stat(latest->store, backup_stamp_of(&latest->manifest).text, &info, error))
        return true;
    bool is_restored;
    return error->kind == ERROR_ABSENT &&
           schema_log_base_restores(&latest->manifest, record->version, &is_restored, error) &&
           (is_restored || fail_as_written(error));
}

static bool check_shards_untouched(Store *store, MemWalDirectory directory, Error *error) {
    ShardList shards = {0};
    Arena memory = {0};
    bool ok = shard_list(store, directory, &shards, error);
    ShardManifestRead *reads = ARENA_ARRAY(&memory, ShardManifestRead, shards.count + 1);
    ok = ok && (reads || fail_no_memory(error));
    for (size_t i = 0; ok && i < shards.count; i++)
        reads[i].manifest = (ShardManifest){shards.items[i], SHARD_MANIFEST_LATEST};
    if (ok)
        shard_manifests_read(store, reads, shards.count, &memory);
    for (size_t i = 0; ok && i < shards.count; i++) {
        const Pb__ShardManifest *latest = reads[i].manifest.message;
        if (!(ok = reads[i].error.kind == ERROR_NONE))
            *error = reads[i].error;
        ok = ok && (!latest || shard_is_untouched_backup(latest) || fail_as_written(error));
    }
    arena_free(&memory);
    VECTOR_FREE(&shards);
    return ok;
}

// Without its last files, a shard would pass for an older one.
static bool check_ends_exist(const Pb__EarlierBackup *record, Store *store,
                             MemWalDirectory directory, Error *error) {
    Arena memory = {0};
    ShardKey *keys = ARENA_ARRAY(&memory, ShardKey, 2 * record->n_shards + 1);
    StoreRequest *stats = ARENA_ARRAY(&memory, StoreRequest, 2 * record->n_shards + 1);
    size_t count = 0;
    for (size_t i = 0; keys && stats && i < record->n_shards; i++) {
        const Pb__EarlierShard *ends = record->shards[i];
        Shard shard = {directory, id_of(ends)};
        keys[count++] = shard_manifest_key(shard, ends->manifest);
        if (ends->wal_end > ends->cursor)
            keys[count++] = wal_entry_key(shard, ends->wal_end);
    }
    for (size_t i = 0; i < count; i++)
        stats[i] = (StoreRequest){STORE_STAT, keys[i].text};
    bool ok = keys && stats ? store_run_all(store, stats, count, error) : fail_no_memory(error);
    arena_free(&memory);
    return ok;
}

bool earlier_backup_check(EarlierBackup *earlier, Store *store, Error *error) {
    const Pb__EarlierBackup *record = earlier->record;
    MemWalDirectory directory = earlier->mem_wal.directory;
    bool ok = !record ||
              (check_latest(record, earlier->latest, error) &&
               check_shards_untouched(store, directory, error) &&
               check_ends_exist(record, store, directory, error) &&
               snapshot_open_version(store, record->version, TABLE_READ, &earlier->version, error));
    return ok || ((error->kind == ERROR_CONFLICT || error->kind == ERROR_ABSENT) &&
                  fail(error,
                       "%s: a backup to this place was stopped, and the one before cannot take its "
                       "place: %s. To take the table as it is, which may lack rows, delete %s",
                       store->uri, error->message, EARLIER_BACKUP_KEY));
}

// ---- Reading

bool earlier_backup_has_gone(const EarlierBackup *earlier, Store *store, bool *gone, Error *error) {
    StoreInfo info;
    Error failure;
    bool is_there = store_stat(store, EARLIER_BACKUP_KEY, &info, &failure);
    *gone = !is_there || !store_info_equal(info, earlier->info);
    if (is_there || failure.kind == ERROR_ABSENT)
        return true;
    *error = failure;
    return false;
}

bool read_between_backups(Store *store, bool (*read)(void *context, Error *error), void *context,
                          Error *error) {
    for (int tries = 1; !read(context, error); tries++) {
        if (error_ends_query(error) || tries == MOST_TRIES)
            return false;
        const Error first = *error;
        EarlierBackup earlier;
        bool ok = earlier_backup_read(&earlier, store, error), exists = earlier.exists, gone = true;
        if (exists && (ok = ok && earlier_backup_check(&earlier, store, error))) {
            store->veil = &earlier.veil;
            ok = read(context, error);
            store->veil = NULL;
        }
        bool is_known = exists ? earlier_backup_has_gone(&earlier, store, &gone, error) : ok;
        earlier_backup_free(&earlier);
        if (!exists && first.kind != ERROR_BACKUP_UNFINISHED) {
            *error = first;
            return false;
        }
        if (!is_known || !gone)
            return is_known && ok;
    }
    return true;
}
