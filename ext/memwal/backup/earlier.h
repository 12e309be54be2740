// No write changes two shards, so a backup that brings several up to date passes through states
// that the source never had, in which a key that has moved is in neither. Until it has published
// them all it only adds files, and a record says where the backup before ends. Meanwhile we read
// that one, through a veil over all that is newer, and write nothing. Removing the record switches
// all shards at once.
#pragma once

#include "backup.pb-c.h"
#include "memwal/backup/records.h"
#include "memwal/mem_wal_index.h"

// Fails with ERROR_BACKUP_UNFINISHED while there is a record.
MUST_USE bool backup_check_finished(Store *store, Error *error);

// Calls `read`, which starts afresh each time and fails as above rather than mix two backups. Where
// it fails beside a record, it is called again under the veil.
MUST_USE bool read_between_backups(Store *store, bool (*read)(void *context, Error *error),
                                   void *context, Error *error);

// Zeroed, it is empty.
typedef struct {
    Veil veil; // which hides the record too
    bool exists;
    StoreInfo info;
    const Pb__EarlierBackup *record; // NULL if it is damaged, or of no more use
    Snapshot *latest;                // of the table, without the veil
    MemWalIndex mem_wal;             // of that version
    Snapshot *version;               // the one that the record names
    Arena memory;
} EarlierBackup;

// It is no failure if there is no record. One is of no more use once the table has another MemWAL
// or none, since a single commit has brought that.
MUST_USE bool earlier_backup_read(EarlierBackup *earlier, Store *store, Error *error);
// Refuses a table whose veil would hide another writer's work, or that lacks a part of that backup.
MUST_USE bool earlier_backup_check(EarlierBackup *earlier, Store *store, Error *error);
// Once the record has gone or is another, files may be replaced and deleted.
MUST_USE bool earlier_backup_has_gone(const EarlierBackup *earlier, Store *store, bool *gone,
                                      Error *error);
// NULL for a shard that has come since.
const Pb__EarlierShard *earlier_backup_shard(const EarlierBackup *earlier, ShardId id);
void earlier_backup_free(EarlierBackup *earlier);

// Durably, since the files of the earlier backup may go next.
MUST_USE bool earlier_backup_remove(Store *store, Error *error);
