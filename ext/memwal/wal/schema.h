// The schema of WAL entries and SSTables: the table's, with every top-level column but the key
// nullable so that a tombstone fits, and _tombstone at the end.
#pragma once

#include "columnar/schema.h"
#include "table.pb-c.h"
#include "util/buffer.h"

#define TOMBSTONE_COLUMN "_tombstone"
#define SHARD_ID_COLUMN "_shard_id"

// Whether it is one of those two, in any case, so that we cannot write a table that has it.
bool column_name_is_hidden(const char *name);
// Whether a new column may not have it: those two, and the names of Lance's own columns.
bool column_name_is_reserved(const char *name);

typedef struct {
    Schema table;
    Schema stored;
    // The ids, names, types, nullability and key of the table's fields, as a Manifest message.
    // SQLite files hold it, so that a table can be declared without reaching its storage.
    Buffer signature;
    Arena memory;
} WalSchema;

// Keeps no pointer into the manifest. Refuses a column that we cannot write.
MUST_USE bool wal_schema_create(const Pb__Manifest *manifest, WalSchema **schema, Error *error);
// The same with any columns. See arrow_find_undecodable for those that no entry can then fill.
MUST_USE bool wal_schema_create_for_reading(const Pb__Manifest *manifest, WalSchema **schema,
                                            Error *error);
MUST_USE bool wal_schema_from_signature(Bytes signature, WalSchema **schema, Error *error);
void wal_schema_free(WalSchema *schema);

// ERROR_SCHEMA_CHANGED unless the table at `uri` still has the columns that were declared, or
// ERROR_CONFLICT where one of the two only has more.
MUST_USE bool wal_schema_check_same(const WalSchema *schema, const WalSchema *declared,
                                    const char *uri, Error *error);

// Whether rows of one fit the other. Their metadata may differ.
static inline bool wal_schema_matches(const WalSchema *schema, const WalSchema *other) {
    return bytes_equal(buffer_bytes(&schema->signature), buffer_bytes(&other->signature));
}
