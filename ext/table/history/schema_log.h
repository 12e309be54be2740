// The fields that each version of a table had, read as they are asked for and kept with the
// manifest from which the search began, which is called the base.
#pragma once

#include "table/manifest.h"
#include "util/vector.h"

#include <pthread.h>

typedef struct {
    int32_t id;
    Bytes name;
} FieldName;

typedef struct {
    uint64_t version;
    bool exists; // it has not been cleaned up; the rest is zero otherwise
    Instant committed;
    uint64_t parent;         // the version that it restores, or else the one before it
    const FieldName *fields; // by rising id
    size_t field_count;
} LoggedSchema;

// A data file of the base. Lance gives out no id up to its highest while the table has it.
typedef struct {
    const char *key;
    int32_t highest_id;
    bool was_seen;
    Instant written; // the far future if it is missing
} Anchor;

typedef struct SchemaLog {
    pthread_mutex_t lock; // for those who use the log from several threads
    bool old_naming;
    VECTOR(LoggedSchema) versions; // descending
    VECTOR(Anchor) anchors;        // by rising highest id
    char *listed;                  // the directory that was last asked about
    VECTOR(Instant) listed_times;
    Arena memory;
} SchemaLog;

// The base's log, or NULL. After the first call, nothing here uses the base's store or memory.
MUST_USE SchemaLog *schema_log_of(Manifest *base, Error *error);
void schema_log_free(SchemaLog *log); // takes NULL too

// `store` is any store of the table.
MUST_USE bool schema_log_get(SchemaLog *log, Store *store, uint64_t version, LoggedSchema *schema,
                             Error *error);

// Whether the base's commit was a restore of that version.
MUST_USE bool schema_log_base_restores(Manifest *base, uint64_t version, bool *does, Error *error);

// Whether a data file has kept that id from being given out again ever since that time.
MUST_USE bool schema_log_is_anchored(SchemaLog *log, Store *store, int32_t id, Instant since,
                                     bool *anchored, Error *error);

// The time of the last file that a directory of the table got before `time`, or else `time`.
MUST_USE bool schema_log_last_file_before(SchemaLog *log, Store *store, const char *directory,
                                          Instant time, Instant *last, Error *error);

// NULL if the version has no field of that id.
const FieldName *logged_field(const LoggedSchema *schema, int32_t id);

// When the version was committed, by the clock of its writer; zero if it does not say.
static inline Instant manifest_commit_time(const Pb__Manifest *message) {
    const Pb__Timestamp *time = message->timestamp;
    return time ? (Instant){time->seconds, time->nanos} : (Instant){0};
}
