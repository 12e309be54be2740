// What kind of index a segment is, and how it was built.
#pragma once

#include "table/manifest.h"
#include "util/json_writer.h"

#define VECTOR_INDEX_FILE "index.idx"
#define VECTOR_INDEX_SETTING "lance:index" // in that file's schema metadata; it names the metric

// "/lance.table.BTreeIndexDetails" gives "BTree". Empty if `details` is NULL or names no type.
Bytes index_kind(const Pb__Any *details);
bool index_is_kind(const Pb__Index *index, const char *name);

// Each is NULL where it does not apply or is not recorded.
typedef struct {
    const char *subtype; // such as IVF_PQ; for a JSON index, the kind of the index inside it
    const char *metric;  // l2, cosine, dot or hamming
    const ProtobufCMessage *parameters;
} IndexDescription;

// From the manifest. For a vector index of which that says nothing, it reads the index's file, and
// fails if that is damaged or gone. The results are in `arena`.
MUST_USE bool index_describe(const Manifest *manifest, const Pb__Index *index, Arena *arena,
                             IndexDescription *description, Error *error);

// One flat object.
void index_parameters_write(const ProtobufCMessage *parameters, JsonWriter *json);
