// Checks a choice of sharding against a schema, and describes it for the MemWAL index.
#include "upkeep/create/parts.h"

#include "columnar/key.h"
#include "memwal/layout.h"
#include "memwal/shard/sharding.h"
#include "memwal/wal/schema.h"
#include "table/describe/index_details.h"
#include "util/message.h"
#include "util/text.h"

#include <inttypes.h>

typedef struct {
    Pb__MemWalDetails details;
    Pb__ShardingSpec spec, *specs;
    Pb__ShardingField field, *fields;
    Pb__Entry bucket_count, *parameters;
    int32_t source_id;
} Messages;

static bool check_column_names(const Schema *schema, Error *error) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (text_is_word(bytes_of_text(schema->fields[i].name), TOMBSTONE_COLUMN))
            return fail(error, "MemWAL reserves the column name '%s'", schema->fields[i].name);
    return true;
}

static bool is_in_key(const Schema *schema, const Field *field) {
    for (size_t i = 0; i < schema->key_count; i++)
        if (schema->key[i] == field)
            return true;
    return false;
}

static bool find_source(const Schema *schema, ShardingChoice choice, Arena *arena,
                        const Field **source, Error *error) {
    const Field **fields = schema->key;
    size_t count = schema->key_count;
    if (choice.column && !column_names_parse(choice.column, schema, arena, &fields, &count, error))
        return fail_within(error, "shard_by");
    if (count != 1)
        return choice.column
                   ? fail(error, "shard_by takes one column")
                   : fail(error,
                          "buckets needs shard_by=COLUMN unless the primary key is one column");
    *source = fields[0];
    if (schema->key_count && !is_in_key(schema, *source))
        return fail(
            error,
            "shard_by: '%s' is not part of the primary key. A row whose value changed would "
            "lie in two shards, which have no order between them",
            (*source)->name);
    Sharding sharding = {choice.buckets ? SHARDING_BUCKET : SHARDING_IDENTITY};
    return sharding_check_source(&sharding, *source, error);
}

// These are Arrow's names, which for integers are Lance's too.
static const char *result_type(const Field *source) {
    if (source->type.kind == TYPE_STRING)
        return source->type.large ? "large_utf8" : "utf8";
    return source->type.kind == TYPE_BOOL ? "boolean" : source->logical_type;
}

static bool describe_sharding(Messages *messages, const Field *source, uint64_t buckets,
                              Arena *arena, Error *error) {
    Pb__ShardingField *field = &messages->field;
    messages->source_id = source->id;
    field->source_ids = &messages->source_id;
    field->n_source_ids = 1;
    field->transform = buckets ? "bucket" : "identity";
    messages->details.has_num_shards = buckets > 0;
    messages->details.num_shards = (uint32_t)buckets;
    if (!buckets) {
        field->result_type = (char *)result_type(source);
        return true;
    }
    char *count = arena_printf(arena, "%" PRIu64, buckets);
    if (!count)
        return fail_no_memory(error);
    messages->bucket_count.key = "num_buckets";
    messages->bucket_count.has_value = true;
    messages->bucket_count.value = (ProtobufCBinaryData){strlen(count), (uint8_t *)count};
    field->parameters = &messages->parameters;
    field->n_parameters = 1;
    return true;
}

static void describe_one_shard(Messages *messages) {
    *messages = (Messages){PB__MEM_WAL_DETAILS__INIT, PB__SHARDING_SPEC__INIT, &messages->spec,
                           PB__SHARDING_FIELD__INIT,  &messages->field,        PB__ENTRY__INIT,
                           &messages->bucket_count};
    messages->details.has_num_shards = messages->spec.has_spec_id = true;
    messages->details.num_shards = messages->spec.spec_id = 1;
    messages->details.has_maintain_all_indexes = messages->details.maintain_all_indexes = true;
    messages->details.sharding_specs = &messages->specs;
    messages->spec.fields = &messages->fields;
    messages->details.n_sharding_specs = messages->spec.n_fields = 1;
    messages->field.field_id = "bucket"; // whatever the transform
    messages->field.transform = "unsharded";
    messages->field.result_type = "int32";
}

static bool describe(Messages *messages, const Schema *schema, ShardingChoice choice, Arena *arena,
                     Error *error) {
    const Field *source = NULL;
    if (choice.buckets > MOST_BUCKETS)
        return fail(error, "buckets is from 1 to %d, not %" PRIu64, MOST_BUCKETS, choice.buckets);
    describe_one_shard(messages);
    return check_column_names(schema, error) && key_check_writable(schema, error) &&
           ((!choice.column && !choice.buckets) ||
            (find_source(schema, choice, arena, &source, error) &&
             describe_sharding(messages, source, choice.buckets, arena, error)));
}

Pb__MemWalDetails *mem_wal_details_create(const Schema *schema, ShardingChoice choice, Arena *arena,
                                          Error *error) {
    Messages *messages = ARENA_ARRAY(arena, Messages, 1);
    bool ok = messages ? describe(messages, schema, choice, arena, error) : fail_no_memory(error);
    return ok ? &messages->details : NULL;
}

bool mem_wal_can_name_index(const Schema *schema, const Pb__Index *index) {
    const Field *field = index->n_fields == 1 ? schema_find_by_id(schema, index->fields[0]) : NULL;
    if (!field || field->message->parent_id != -1 || field->storage == STORAGE_JSON)
        return false;
    if (index_is_kind(index, "Vector"))
        return text_starts_with(field->logical_type, "fixed_size_list:float:");
    return index_is_kind(index, "BTree") ||
           (index_is_kind(index, "Inverted") && field->type.kind == TYPE_STRING);
}

// One with an id would not be read. But once a cleanup has removed the version that gave it up, it
// looks just like one whose id an older Lance erased, and readers refuse the table.
static bool check_not_left(Store *store, const MemWalDirectory *directory, Error *error) {
    bool holds_files;
    return store_holds_files(store, directory->name, &holds_files, error) &&
           (!holds_files ||
            fail(error,
                 "%s/%s is left from an earlier MemWAL, whose rows %s. Move that directory away "
                 "first",
                 store->uri, directory->name,
                 mem_wal_directory_has_id(directory) ? "would later pass for lost"
                                                     : "would come back and override newer ones"));
}

bool mem_wal_check_no_old_shards(Store *store, Error *error) {
    StoreRequest root = {STORE_LIST, ""};
    bool ok = store_run_all(store, &root, 1, error);
    for (size_t i = 0; ok && i < root.listing.count; i++) {
        MemWalDirectory directory;
        ok = !mem_wal_directory_name_parse(root.listing.entries[i].name, &directory) ||
             check_not_left(store, &directory, error);
    }
    store_request_free(&root);
    return ok;
}

bool mem_wal_has_entry(Snapshot *snapshot, const Pb__Index *entry, bool *same, Error *error) {
    const Pb__Index *found;
    if (!manifest_find_index(&snapshot->manifest, MEM_WAL_INDEX_NAME, &found, error))
        return false;
    *same = found && found->uuid &&
            bytes_equal(message_bytes(found->uuid->uuid), message_bytes(entry->uuid->uuid));
    return true;
}
