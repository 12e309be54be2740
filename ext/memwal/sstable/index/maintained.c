// Picks the maintained vector and full-text indexes, and finds their metrics and tokenizers.
#include "memwal/sstable/index/maintained.h"

#include "format/lance_file/read/file.h"
#include "memwal/sstable/index/text.h"
#include "memwal/sstable/index/vector.h"
#include "table/bases.h"
#include "util/json_reader.h"
#include "util/message.h"
#include "util/wire.h"

#include <strings.h>

enum {
    VECTOR_DETAILS_METRIC = WIRE_TAG(1, WIRE_VARINT)
};

// In the order of their numbers in an index's details.
static const char *const metrics[] = {"l2", "cosine", "dot"};

static bool is_maintained(const Pb__MemWalDetails *details, const char *name) {
    for (size_t i = 0; i < details->n_maintained_indexes; i++)
        if (strcmp(details->maintained_indexes[i], name) == 0)
            return true;
    return details->maintain_all_indexes;
}

static bool is_listed(const MaintainedIndexes *indexes, const char *name) {
    for (size_t i = 0; i < indexes->count; i++)
        if (strcmp(indexes->items[i].base->name, name) == 0)
            return true;
    return false;
}

static bool has_details(const Pb__Index *index, const char *message_name) {
    const char *dot = index->details ? strrchr(index->details->type_url, '.') : NULL;
    return dot && strcasecmp(dot + 1, message_name) == 0;
}

// Lance maintains a vector index only on a top-level column of float32 vectors. Old vector indexes
// have no details.
static bool find_vector_column(const Pb__Index *index, const Schema *schema, size_t *column) {
    if (index->details && !has_details(index, "VectorIndexDetails"))
        return false;
    for (*column = 0; *column < schema->field_count; ++*column) {
        const Field *field = &schema->fields[*column];
        if (field->id == index->fields[0])
            return field->type.kind == TYPE_FIXED_LIST &&
                   field->children->type.kind == TYPE_FLOAT &&
                   field->children->type.width == sizeof(float);
    }
    return false;
}

// Details without any byte say nothing, although l2 is the value of a field that is left out.
static bool find_metric(MaintainedIndex *index, Error *error) {
    const Pb__Any *details = index->base->details;
    if (!details || !details->value.len)
        return fail(error, "its details name no metric");
    uint64_t number = 0;
    for (Bytes rest = message_bytes(details->value); rest.size;) {
        WireField field;
        Bytes content;
        if (!wire_take(&rest, &field, &content))
            return fail(error, "its details are damaged");
        if (field.tag == VECTOR_DETAILS_METRIC)
            number = field.value;
    }
    index->metric = number < COUNT_OF(metrics) ? metrics[number] : NULL;
    return index->metric || fail(error, "its details name no metric that we know");
}

// The kind is reset, since callers take ERROR_ABSENT for a table that is gone.
static bool refuse(const MaintainedIndex *index, Error *error) {
    bool vector = index->kind == MAINTAINED_VECTOR;
    if (!error_ends_query(error))
        error->kind = ERROR_FAILED;
    return fail_within(error,
                       "MemWAL maintains the %s index '%s', and without its %s Lance's search "
                       "would silently miss our rows; build that index again",
                       vector ? "vector" : "full-text", index->base->name,
                       vector ? "metric" : "tokenizer");
}

bool maintained_indexes_list(Snapshot *snapshot, const Schema *schema, Arena *arena,
                             MaintainedIndexes *indexes, Error *error) {
    const Pb__IndexSection *section;
    if (!manifest_indices(&snapshot->manifest, &section, error))
        return false;
    for (size_t i = 0; snapshot->mem_wal && i < section->n_indices; i++) {
        const Pb__Index *base = section->indices[i];
        if (!base->n_fields || !schema_find_by_id(schema, base->fields[0]) ||
            !is_maintained(snapshot->mem_wal, base->name) || is_listed(indexes, base->name))
            continue;
        MaintainedIndex index = {.base = base};
        bool ok;
        (void)arena;
        if (find_vector_column(base, schema, &index.column)) {
            index.kind = MAINTAINED_VECTOR;
            ok = find_metric(&index, error);
        } else {
            continue;
        }
        if (!ok)
            return refuse(&index, error);
        if (!VECTOR_APPEND(indexes, index))
            return fail_no_memory(error);
    }
    return true;
}
