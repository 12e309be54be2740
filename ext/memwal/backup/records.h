// The records that a backup keeps in its copy, under `_backup/`. Most are empty, and their names
// hold a fingerprint.
#pragma once

#include "table/manifest.h"
#include "table/paths.h"

// Has the source's location.
#define BACKUP_SOURCE_KEY BACKUP_DIRECTORY "source"
// Of both sides as they were when a call came to its end.
#define BACKUP_DONE_PREFIX BACKUP_DIRECTORY "done-"
// Of the name of a tag that a backup has published.
#define BACKUP_TAG_PREFIX BACKUP_DIRECTORY "tag-"
// Of a manifest that it has published. A call that ends removes all but the latest's.
#define BACKUP_VERSION_PREFIX BACKUP_DIRECTORY "version-"
// See earlier.h. With this prefix it outlives no finished call, whatever the caller's release.
#define EARLIER_BACKUP_KEY BACKUP_VERSION_PREFIX "earlier"

// Stands for a set of names and contents, in any order. Zeroed, it is the empty set.
typedef struct {
    uint8_t bytes[16];
} Fingerprint;

void fingerprint_add(Fingerprint *set, const char *name, Bytes content);

typedef struct {
    char text[64];
} RecordKey;

RecordKey backup_record_key(const char *prefix, Fingerprint fingerprint);
// The record of a version. It differs for two commits of one number.
RecordKey backup_stamp_of(const Manifest *version);
