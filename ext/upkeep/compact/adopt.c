// Makes the data file of an SSTable a fragment of the base table without decoding its values.
#include "upkeep/compact/pass.h"

#include "memwal/sstable/sstable_rows.h"
#include "memwal/wal/schema.h"
#include "table/fragments.h"
#include "table/paths.h"

typedef struct {
    Store *store;
    const Schema *table;
    const ListedSstable *listed;
    OpenSstable sstable;
    const Pb__DataFile *file;
    uint64_t rows;
    Error flaw; // why the file cannot be adopted, which matters only if one of its rows wins
} Adoption;

const Field *schema_find_unwritable(const Schema *schema) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (field_find_unsupported(&schema->fields[i]))
            return &schema->fields[i];
    return NULL;
}

// A blob's bytes may lie in other files, and a type that we do not know might be like that.
static const Field *find_unadoptable(const Field *field) {
    const Field *found =
        field->storage == STORAGE_BLOB || field->type.kind == TYPE_UNSUPPORTED ? field : NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = find_unadoptable(&field->children[i]);
    return found;
}

bool adopt_check_schema(const Schema *schema, Error *error) {
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *odd = find_unadoptable(&schema->fields[i]);
        if (odd)
            return fail(error, "column '%s' has an unsupported type, which cannot be compacted: %s",
                        schema->fields[i].name,
                        odd->storage == STORAGE_BLOB ? "a blob" : odd->logical_type);
    }
    return true;
}

static bool find_file(Adoption *adoption, Error *error) {
    Manifest *manifest = &adoption->sstable.manifest;
    Fragment fragment;
    bool found;
    if (!fragments_next(manifest, &(FragmentPosition){0}, &fragment, &found, error))
        return false;
    const Pb__Fragment *message =
        found ? fragment_decode(manifest, &fragment, &manifest->memory, error) : NULL;
    if (found && !message)
        return false;
    if (message && message->n_files == 1 && !message->files[0]->has_base_id &&
        message->files[0]->n_column_indices == message->files[0]->n_fields &&
        file_place_is_valid(data_file_place(message->files[0])))
        adoption->file = message->files[0];
    else
        fail(&adoption->flaw, "it does not have exactly one data file of its own");
    return true;
}

// The SSTable's field with this id, unless a later column has taken that from it or _tombstone.
static const Field *stored_field(const Adoption *adoption, int32_t id) {
    if (id >= adoption->sstable.first_reused_id)
        return NULL;
    const Field *field = schema_find_by_id(&adoption->sstable.stored, id);
    return field && field->message->parent_id == -1 && strcmp(field->name, TOMBSTONE_COLUMN) == 0
               ? NULL
               : field;
}

static bool same_shape(const Field *a, const Field *b) {
    if (a->id != b->id || a->child_count != b->child_count || a->storage != b->storage ||
        strcmp(a->logical_type, b->logical_type) != 0)
        return false;
    for (size_t i = 0; i < a->child_count; i++)
        if (!same_shape(&a->children[i], &b->children[i]))
            return false;
    return true;
}

// Keeps the file's columns that the table still has.
static bool describe_file(Adoption *adoption, DataFileVersion version, Arena *arena,
                          Pb__DataFile **described, Error *error) {
    const Pb__DataFile *old = adoption->file;
    Pb__DataFile *file = *described = ARENA_ARRAY(arena, Pb__DataFile, 1);
    int32_t *numbers = ARENA_ARRAY(arena, int32_t, 2 * old->n_fields + 1);
    if (!file || !numbers)
        return fail_no_memory(error);
    pb__data_file__init(file);
    file->has_major_version = file->has_minor_version = file->has_size_bytes = true;
    file->major_version = old->major_version;
    file->minor_version = old->minor_version;
    file->fields = numbers;
    file->column_indices = numbers + old->n_fields;
    for (size_t i = 0; i < old->n_fields; i++) {
        if (!stored_field(adoption, old->fields[i]) ||
            !schema_find_by_id(adoption->table, old->fields[i]))
            continue;
        file->fields[file->n_fields++] = old->fields[i];
        file->column_indices[file->n_column_indices++] = old->column_indices[i];
    }
    if (old->major_version != 2 || old->minor_version != version)
        fail(&adoption->flaw, "its data file is not in the table's format, %s",
             data_file_version_name(version));
    for (size_t i = 0; i < adoption->table->field_count; i++) {
        const Field *column = &adoption->table->fields[i],
                    *own = stored_field(adoption, column->id);
        if (own && !same_shape(own, column))
            fail(&adoption->flaw, "column '%s' has changed since the flush", column->name);
    }
    return true;
}

static bool has_required_field(const Field *field) {
    bool found = !field->nullable;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field->children[i].message && has_required_field(&field->children[i]);
    return found;
}

// Lance's own compaction stumbles over such a NULL even in a masked row, as a tombstone is.
static void look_for_nulls(Adoption *adoption, const Batch *batch, const bool *wanted) {
    for (size_t i = 0; i < adoption->table->field_count; i++) {
        const Field *field = &adoption->table->fields[i];
        if (wanted[i] && find_forbidden_null(field, &batch->columns[i], 0, batch->row_count))
            fail(&adoption->flaw, "column '%s' is NOT NULL, and tombstones or other rows lack it",
                 field->name);
    }
}

static bool judge_rows(Adoption *adoption, Winners *winners, Error *error) {
    const Schema *table = adoption->table;
    bool *wanted = ARENA_ARRAY(&adoption->sstable.manifest.memory, bool, table->field_count);
    if (!wanted)
        return fail_no_memory(error);
    for (size_t i = 0; i < table->field_count; i++)
        wanted[i] = has_required_field(&table->fields[i]) || table->fields[i].message->primary_key;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = sstable_source(&adoption->sstable, wanted, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch) {
        look_for_nulls(adoption, rows.batch, wanted);
        ok = interrupt_check(adoption->store->interrupt, error) &&
             winners_judge(winners, adoption->listed, &rows, true, error);
        adoption->rows += rows.batch->row_count;
    }
    row_source_close(source);
    return ok;
}

static bool copy_file(Adoption *adoption, Pb__DataFile *described, FragmentWriter *writer,
                      Error *error) {
    Manifest *manifest = &adoption->sstable.manifest;
    const char *key = file_place_key(manifest_key_root(manifest->key),
                                     data_file_place(adoption->file), &manifest->memory);
    Buffer bytes = {0};
    Rope content = {0};
    bool ok = key ? store_read(adoption->store, key, LIMIT_UNFLUSHED_BYTES, &bytes, error)
                  : fail_no_memory(error);
    described->size_bytes = bytes.size;
    rope_adopt(&content, &bytes);
    ok = ok && fragment_writer_add_file(writer, described, adoption->rows, &content, error);
    rope_free(&content);
    return ok;
}

static bool adopt(Adoption *adoption, Winners *winners, FragmentWriter *writer, Error *error) {
    size_t masked_before = winners->masked.count;
    if (!find_file(adoption, error) || !judge_rows(adoption, winners, error))
        return false;
    if (winners->masked.count - masked_before == adoption->rows) {
        winners->place_count -= adoption->rows;
        winners->masked.count = masked_before;
        return true;
    }
    Pb__DataFile *described = NULL;
    if (adoption->file &&
        !describe_file(adoption, writer->version, &writer->memory, &described, error))
        return false;
    if (described && adoption->flaw.kind == ERROR_NONE)
        return copy_file(adoption, described, writer, error);
    fail(error,
         "column '%s' has a type that cannot be written, and the SSTable cannot be copied as "
         "it is: %s",
         schema_find_unwritable(adoption->table)->name, adoption->flaw.message);
    return fail_in_object(error, adoption->store, adoption->listed->directory);
}

bool adopt_sstable(Pass *pass, const ListedSstable *sstable, Error *error) {
    Snapshot *base = pass->origin;
    Store *store = base->store;
    const Schema *schema = &base->schema;
    Adoption adoption = {store, schema, sstable, {.base = &base->manifest}};
    bool ok = sstable_open(store, sstable->directory, schema, &adoption.sstable, error) &&
              adopt(&adoption, &pass->winners, &pass->writer, error);
    sstable_close(&adoption.sstable);
    return ok;
}
