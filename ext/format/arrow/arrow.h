// Arrow IPC: streams, which WAL entries are, and files, which some deletion files are.
#pragma once

#include "columnar/column.h"
#include "util/limits.h"
#include "util/rope.h"

typedef struct {
    const char *key;
    const char *value;
} ArrowMetadata;

// A stream of one record batch, or of none when `batch` is NULL. `extra` is added to the schema's
// metadata, replacing equal keys. Each field carries its own metadata and `lance:field_id`, except
// that a marker and the item of a FIXED_LIST have no id. `out` borrows the batch's
// buffers. A batch without rows is left out, since Lance cannot replay one.
MUST_USE bool arrow_write_stream(const Schema *schema, const ArrowMetadata *extra,
                                 size_t extra_count, const Batch *batch, Rope *out, Error *error);

typedef struct ArrowReader ArrowReader;

// Both read the schema, and borrow `bytes` until the reader is closed.
MUST_USE bool arrow_open_stream(Bytes bytes, ArrowReader **reader, Error *error);
MUST_USE bool arrow_open_file(Bytes bytes, ArrowReader **reader, Error *error);
void arrow_close(ArrowReader *reader); // takes NULL too

// Looks a key up in the schema's metadata.
bool arrow_metadata(const ArrowReader *reader, const char *key, Bytes *value);

// Gives each stored field, at any depth, with its `lance:field_id` or -1. Stops if `visit` fails.
typedef bool ArrowFieldVisitor(void *context, int32_t id, Bytes name, bool top_level);
MUST_USE bool arrow_visit_fields(const ArrowReader *reader, ArrowFieldVisitor *visit,
                                 void *context);

// From now on, a field of the batch's schema with this id or a higher one counts as not stored.
void arrow_pass_over_ids_from(ArrowReader *reader, int32_t id);

// Moves to the next record batch, or clears `found` at the end. It checks that the batch's bytes
// are all there but decodes none, so it works whatever the column types are.
MUST_USE bool arrow_next_batch(ArrowReader *reader, bool *found, size_t *row_count, Error *error);

// The first field at or under `field` that arrow_decode_batch cannot fill, or NULL. That is a blob,
// or one of a type that we cannot read at all.
const Field *arrow_find_undecodable(const Field *field);

// Decodes the current batch, fully validated, into an empty `batch`, fitting it to that batch's
// schema as Lance does on replay. At every level, fields are matched by `lance:field_id`, or by
// name when the stream has no ids; a marker always by name. A field that the
// stream lacks becomes null (a marker false), and one that the schema lacks is passed over. A
// different type is an error, as is a missing or null value in a field that is not nullable.
// Where only some fields have ids, the others go by name. After a failure, only free the batch.
MUST_USE bool arrow_decode_batch(ArrowReader *reader, Batch *batch, Error *error);
