// Picks the maintained vector and full-text indexes, and finds their metrics and tokenizers.
#include "memwal/sstable/index/maintained.h"

#include "format/lance_file/read/file.h"
#include "memwal/mem_wal_index.h"
#include "table/bases.h"
#include "table/describe/index_details.h"
#include "util/message.h"

static bool is_listed(const MaintainedIndexes *indexes, const char *name) {
    for (size_t i = 0; i < indexes->count; i++)
        if (strcmp(indexes->items[i].base->name, name) == 0)
            return true;
    return false;
}

// Lance maintains a vector index only on a top-level column of float32 vectors. Old vector indexes
// have no details.
static bool find_vector_column(const Pb__Index *index, const Schema *schema, size_t *column) {
    if (index->details && !index_is_kind(index, "Vector"))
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

static bool copy_setting(LanceFile *file, const char *key, Arena *arena, const char **value,
                         Error *error) {
    const Schema *schema;
    if (!lance_file_schema(file, &schema, error))
        return false;
    for (size_t i = 0; i < schema->metadata_count; i++)
        if (strcmp(schema->metadata[i]->key, key) == 0) {
            *value = arena_copy(arena, message_bytes(schema->metadata[i]->value));
            return *value || fail_no_memory(error);
        }
    return fail(error, "its file has no setting \"%s\"", key);
}

static bool find_tokenizer(Snapshot *snapshot, MaintainedIndex *index, Arena *arena, Error *error) {
    Bases bases = {0};
    StoredFile stored;
    LanceFile *file = NULL;
    FilePlace place = index_file_place(index->base, TEXT_INDEX_FILE, arena);
    bool ok = bases_locate(&bases, &snapshot->manifest, place, arena, &stored, error) &&
              lance_file_open(stored.store, stored.key, &file, error) &&
              copy_setting(file, TEXT_INDEX_SETTING, arena, &index->tokenizer, error);
    lance_file_close(file);
    bases_free(&bases);
    return ok;
}

// The fourth metric, hamming, is for vectors of bytes.
static bool find_metric(Snapshot *snapshot, MaintainedIndex *index, Arena *arena, Error *error) {
    IndexDescription description;
    if (!index_describe(&snapshot->manifest, index->base, arena, &description, error))
        return false;
    index->metric = description.metric;
    return (index->metric && strcmp(index->metric, "hamming") != 0) ||
           fail(error, "it names none that we know for floats");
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
            !mem_wal_maintains(snapshot->mem_wal, base->name) || is_listed(indexes, base->name))
            continue;
        MaintainedIndex index = {.base = base};
        bool ok;
        if (index_is_kind(base, "Inverted")) {
            index.kind = MAINTAINED_TEXT;
            ok = find_tokenizer(snapshot, &index, arena, error);
        } else if (find_vector_column(base, schema, &index.column)) {
            index.kind = MAINTAINED_VECTOR;
            ok = find_metric(snapshot, &index, arena, error);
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
