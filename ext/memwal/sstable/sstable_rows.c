// Reads an SSTable's one fragment under its table's schema, with _tombstone set apart.
#include "memwal/sstable/sstable_rows.h"

#include "memwal/layout.h"
#include "memwal/wal/schema.h"
#include "table/flags.h"
#include "table/history/reused_ids.h"
#include "table/manifest_write.h"
#include "table/paths.h"
#include "table/rows/table_rows.h"
#include "table/versions.h"

static const char *manifest_key_in(const char *directory, bool old_naming, Arena *arena) {
    return arena_printf(arena, "%s/%s", directory,
                        version_key(NULL, (Version){1, old_naming}).text);
}

static bool open_manifest(Store *store, const char *directory, Manifest *manifest, Error *error) {
    Arena memory = {0};
    Error first_error = {0};
    bool ok = false;
    for (int old_naming = 0; !ok && old_naming <= 1; old_naming++) {
        const char *key = manifest_key_in(directory, old_naming, &memory);
        ok = key ? manifest_open(store, key, manifest, error) : fail_no_memory(error);
        if (ok || error->kind != ERROR_ABSENT)
            break;
        if (old_naming)
            *error = first_error;
        first_error = *error;
    }
    arena_free(&memory);
    return ok;
}

static const Field *find_tombstone(const Schema *stored) {
    for (size_t i = 0; i < stored->field_count; i++)
        if (strcmp(stored->fields[i].name, TOMBSTONE_COLUMN) == 0)
            return &stored->fields[i];
    return NULL;
}

// We replay the WAL before a flush under a new schema. Lance flushes what it has gathered since its
// shard's last manifest, in the schema that it began with.
static bool find_beginning(Manifest *manifest, RowOrigin *origin, Error *error) {
    const Pb__WriterVersion *writer = manifest->message->writer_version;
    Bytes shard = manifest_key_root(manifest->key);
    if ((writer && strcmp(writer->library, OUR_LIBRARY_NAME) == 0) || !shard.size)
        return true;
    do
        shard.size--;
    while (shard.size && shard.data[shard.size - 1] != '/');
    origin->begun_in = arena_printf(&manifest->memory, "%.*s" SHARD_MANIFEST_DIRECTORY,
                                    (int)shard.size, (const char *)shard.data);
    return origin->begun_in || fail_no_memory(error);
}

static bool find_reused_ids(OpenSstable *sstable, const Field *tombstone, Error *error) {
    Manifest *manifest = &sstable->manifest;
    sstable->first_reused_id = NO_REUSED_ID;
    if (!sstable->base)
        return true;
    FieldName *fields =
        ARENA_ARRAY(&manifest->memory, FieldName, sstable->stored.message_count + 1);
    if (!fields)
        return fail_no_memory(error);
    RowOrigin origin = {fields, .written = manifest_commit_time(manifest->message)};
    for (size_t i = 0; i < sstable->stored.message_count; i++) {
        const Field *field = sstable->stored.by_id[i];
        if (field != tombstone)
            fields[origin.field_count++] = (FieldName){field->id, bytes_of_text(field->name)};
    }
    return find_beginning(manifest, &origin, error) &&
           reused_ids_find(sstable->base, manifest->file.store, &origin, &sstable->first_reused_id,
                           error);
}

// Whether the SSTable holds something under that id which is not the table's field: a dropped
// column, or _tombstone, whose id a column that was added after the flush often has.
static bool is_taken(const OpenSstable *sstable, const Field *tombstone, int32_t id) {
    const Field *own = schema_find_by_id(&sstable->stored, id);
    return own && (own == tombstone || id >= sstable->first_reused_id);
}

// Only damage explains another type, or a reused id whose history is gone.
static bool check_type(const Field *field, const Schema *stored, Error *error) {
    const Field *own = field->message ? schema_find_by_id(stored, field->id) : NULL;
    if (own && own->type.kind != TYPE_LIST &&
        (own->type.kind != field->type.kind || own->type.width != field->type.width ||
         own->type.unit != field->type.unit || own->type.scale != field->type.scale))
        return fail(error, "column \"%s\" has type %s, but the SSTable holds %s under its id",
                    field->name, field->logical_type, own->logical_type);
    for (size_t i = 0; i < field->child_count; i++)
        if (!check_type(&field->children[i], stored, error))
            return false;
    return true;
}

static bool check_fields(const OpenSstable *sstable, const Field *tombstone, Error *error) {
    const Schema *table = sstable->table;
    if (tombstone && tombstone->type.kind != TYPE_BOOL)
        return fail(error, "damaged: " TOMBSTONE_COLUMN " has type %s", tombstone->logical_type);
    for (size_t i = 0; i < table->key_count; i++) {
        int32_t id = table->key[i]->id;
        if (!schema_find_by_id(&sstable->stored, id) || is_taken(sstable, tombstone, id))
            return fail(error, "the SSTable lacks the key column \"%s\"", table->key[i]->name);
        if (!check_type(table->key[i], &sstable->stored, error))
            return false;
    }
    return true;
}

// Gives each field whose id is taken one that the SSTable lacks, so that it reads as NULL.
static void give_spare_ids(const OpenSstable *sstable, const Field *tombstone, Pb__Field *fields,
                           size_t count) {
    int32_t spare = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        if (!is_taken(sstable, tombstone, fields[i].id))
            continue;
        while (schema_find_by_id(sstable->table, spare) ||
               schema_find_by_id(&sstable->stored, spare))
            spare--;
        for (size_t under = i + 1; under < count && fields[under].parent_id != -1; under++)
            if (fields[under].parent_id == fields[i].id)
                fields[under].parent_id = spare;
        fields[i].id = spare--;
    }
}

static bool derive_schema(OpenSstable *sstable, const Field *tombstone, Error *error) {
    const Schema *table = sstable->table;
    Arena *arena = &sstable->manifest.memory;
    size_t count = table->message_count;
    Pb__Field *fields = ARENA_ARRAY(arena, Pb__Field, count);
    Pb__Field **messages = ARENA_ARRAY(arena, Pb__Field *, count + 1);
    if (!fields || !messages)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        Pb__Field *field = messages[i] = &fields[i];
        *field = *table->messages[i];
        field->nullable |= field->parent_id == -1 && !field->primary_key;
    }
    give_spare_ids(sstable, tombstone, fields, count);
    if (tombstone)
        messages[count++] = (Pb__Field *)tombstone->message;
    return schema_build(messages, count, NULL, 0, arena, &sstable->schema, error);
}

static bool fit_to_table(OpenSstable *sstable, const Schema *schema, Error *error) {
    Manifest *manifest = &sstable->manifest;
    sstable->table = schema;
    if (!flags_check_reader(manifest, error) || !manifest_schema(manifest, &sstable->stored, error))
        return false;
    const Field *tombstone = find_tombstone(&sstable->stored);
    sstable->is_open =
        (manifest->fragment_count == 1 || fail(error, "damaged: an SSTable has one fragment")) &&
        find_reused_ids(sstable, tombstone, error) && check_fields(sstable, tombstone, error) &&
        derive_schema(sstable, tombstone, error);
    return sstable->is_open || fail_in_manifest(error, manifest);
}

bool sstable_open(Store *store, const char *directory, const Schema *schema, OpenSstable *sstable,
                  Error *error) {
    return open_manifest(store, directory, &sstable->manifest, error) &&
           fit_to_table(sstable, schema, error);
}

bool sstable_request(const Store *store, const char *directory, Arena *arena, StoreRequest *request,
                     Error *error) {
    const char *key = manifest_key_in(directory, false, arena);
    if (key)
        window_request(store, key, request);
    return key || fail_no_memory(error);
}

bool sstable_open_from(Store *store, StoreRequest *request, const Schema *schema,
                       OpenSstable *sstable, Error *error) {
    return manifest_open_from(store, request, &sstable->manifest, error) &&
           fit_to_table(sstable, schema, error);
}

void sstable_close(OpenSstable *sstable) {
    manifest_close(&sstable->manifest);
    *sstable = (OpenSstable){0};
}

typedef struct {
    RowSource base;
    const OpenSstable *sstable;
    RowSource *stored;
    Batch batch; // the stored batch without its last column
    Buffer no_tombstones;
    OpenSstable owned;
} SstableRows;

static bool next(RowSource *source, SourceBatch *batch, Error *error) {
    SstableRows *rows = (SstableRows *)source;
    const Schema *table = rows->sstable->table;
    if (!row_source_next(rows->stored, batch, error))
        return false;
    if (!batch->batch)
        return true;
    rows->batch = (Batch){table, batch->batch->columns, batch->batch->row_count};
    batch->batch = &rows->batch;
    if (rows->sstable->schema.field_count == table->field_count) {
        buffer_truncate(&rows->no_tombstones, 0);
        batch->tombstones =
            buffer_extend_zeroed(&rows->no_tombstones, bitmap_size(rows->batch.row_count));
        return buffer_check(&rows->no_tombstones, error);
    }
    const Column *flags = &rows->batch.columns[table->field_count];
    batch->tombstones = flags->values.data;
    if (!flags->null_count)
        return true;
    fail(error, "damaged: " TOMBSTONE_COLUMN " holds a NULL");
    return fail_in_manifest(error, &rows->sstable->manifest);
}

static bool choose(RowSource *source, const RowRange *ranges, size_t count, Error *error) {
    return row_source_choose(((SstableRows *)source)->stored, ranges, count, error);
}

static void close_rows(RowSource *source) {
    SstableRows *rows = (SstableRows *)source;
    row_source_close(rows->stored);
    buffer_free(&rows->no_tombstones);
    sstable_close(&rows->owned);
    free(rows);
}

static bool start(SstableRows *rows, OpenSstable *sstable, const bool *wanted, Error *error) {
    rows->sstable = sstable;
    size_t count = sstable->table->field_count;
    for (size_t i = 0; i < count; i++)
        if ((!wanted || wanted[i]) &&
            !check_type(&sstable->schema.fields[i], &sstable->stored, error))
            return fail_in_manifest(error, &sstable->manifest);
    bool *stored_wanted = malloc((count + 1) * sizeof *stored_wanted);
    if (!stored_wanted)
        return fail_no_memory(error);
    for (size_t i = 0; i <= count; i++)
        stored_wanted[i] = i == count || !wanted || wanted[i];
    bool ok =
        table_rows_open(&sstable->manifest, &sstable->schema, stored_wanted, &rows->stored, error);
    free(stored_wanted);
    return ok;
}

static SstableRows *create(Error *error) {
    SstableRows *rows = calloc(1, sizeof *rows);
    if (rows)
        rows->base = (RowSource){next, close_rows, choose};
    else
        fail_no_memory(error);
    return rows;
}

static bool hand_over(SstableRows *rows, bool ok, RowSource **source) {
    *source = ok ? &rows->base : NULL;
    if (!ok)
        close_rows(&rows->base);
    return ok;
}

bool sstable_source(OpenSstable *sstable, const bool *wanted, RowSource **source, Error *error) {
    SstableRows *rows = create(error);
    return rows && hand_over(rows, start(rows, sstable, wanted, error), source);
}

bool sstable_rows_open(Store *store, const char *directory, const Schema *schema,
                       const bool *wanted, RowSource **source, Error *error) {
    SstableRows *rows = create(error);
    return rows && hand_over(rows,
                             sstable_open(store, directory, schema, &rows->owned, error) &&
                                 start(rows, &rows->owned, wanted, error),
                             source);
}
