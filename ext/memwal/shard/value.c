// Finds a shard's sharding value in its manifest, its id or its rows.
#include "memwal/shard/value.h"

#include "util/message.h"

static const struct {
    const char *name;
    ShardValueKind kind;
    size_t width;
} RESULT_TYPES[] = {
    {"int8", SHARD_VALUE_SIGNED, 1},      {"int16", SHARD_VALUE_SIGNED, 2},
    {"int32", SHARD_VALUE_SIGNED, 4},     {"int64", SHARD_VALUE_SIGNED, 8},
    {"uint8", SHARD_VALUE_UNSIGNED, 1},   {"uint16", SHARD_VALUE_UNSIGNED, 2},
    {"uint32", SHARD_VALUE_UNSIGNED, 4},  {"uint64", SHARD_VALUE_UNSIGNED, 8},
    {"boolean", SHARD_VALUE_UNSIGNED, 1}, {"utf8", SHARD_VALUE_TEXT, 0},
    {"large_utf8", SHARD_VALUE_TEXT, 0},
};

static bool derive_id(ShardValues *values, ShardId id, Error *error) {
    size_t number;
    return key_set_add(&values->derived, shard_id_bytes(&id), &number, error);
}

static bool build_source(ShardValues *values, Manifest *table, Error *error) {
    Pb__Field **field = table->message->fields, **end = field + table->message->n_fields;
    while (field < end && (*field)->id != values->sharding.source_id)
        field++;
    if (field == end)
        return true;
    Schema source;
    if (!schema_build(field, 1, NULL, 0, &values->memory, &source, error) ||
        !sharding_check_source(&values->sharding, &source.fields[0], error))
        return !error_ends_query(error);
    values->source = source;
    return true;
}

bool shard_values_init(ShardValues *values, Manifest *table, const Pb__MemWalDetails *details,
                       Error *error) {
    values->details = details;
    if (!sharding_parse(details, &values->sharding, error))
        return true;
    for (uint32_t bucket = 0; bucket < values->sharding.bucket_count; bucket++)
        if (!derive_id(values, sharding_bucket_id(bucket), error))
            return false;
    if (values->sharding.kind == SHARDING_UNSHARDED)
        return derive_id(values, sharding_unsharded_id(), error);
    return values->sharding.kind != SHARDING_IDENTITY || build_source(values, table, error);
}

void shard_values_free(ShardValues *values) {
    key_set_free(&values->derived);
    arena_free(&values->memory);
    buffer_free(&values->text);
    *values = (ShardValues){0};
}

static ShardValue decode_value(const char *result_type, Bytes stored) {
    for (size_t i = 0; i < COUNT_OF(RESULT_TYPES); i++) {
        ShardValue value = {.kind = RESULT_TYPES[i].kind, .text = stored};
        if (strcmp(result_type, RESULT_TYPES[i].name) != 0)
            continue;
        if (value.kind == SHARD_VALUE_TEXT)
            return value;
        if (stored.size != RESULT_TYPES[i].width)
            break;
        if (value.kind == SHARD_VALUE_SIGNED && stored.data[stored.size - 1] & 0x80)
            value.integer = UINT64_MAX;
        memcpy(&value.integer, stored.data, stored.size);
        return value;
    }
    return (ShardValue){0};
}

static ShardValue recorded_value(const Pb__MemWalDetails *details,
                                 const Pb__ShardManifest *manifest) {
    if (details->n_sharding_specs != 1 || details->sharding_specs[0]->n_fields != 1)
        return (ShardValue){0};
    const Pb__ShardingField *field = details->sharding_specs[0]->fields[0];
    for (size_t i = 0; i < manifest->n_shard_values; i++) {
        const Pb__Entry *entry = manifest->shard_values[i];
        if (strcmp(entry->key, field->field_id) == 0)
            return decode_value(field->result_type, message_bytes(entry->value));
    }
    return (ShardValue){0};
}

ShardValue shard_value_of(const ShardValues *values, const ShardManifest *manifest) {
    ShardValue recorded = recorded_value(values->details, manifest->message);
    size_t bucket = key_set_find(&values->derived, shard_id_bytes(&manifest->shard.id));
    return recorded.kind || bucket == KEY_ABSENT ? recorded
                                                 : (ShardValue){SHARD_VALUE_UNSIGNED, bucket};
}

// A row's value counts only if it gives the shard's id.
static bool take_first_row(ShardValues *values, const Column *column, ShardId shard,
                           ShardValue *value, Error *error) {
    ShardId derived;
    if (column_is_null(column, 0))
        return true;
    if (!sharding_route(&values->sharding, column, 0, &derived, error))
        return false;
    if (!shard_id_equal(derived, shard)) {
        value->contradicts_id = true;
        return true;
    }
    if (column->field->type.kind != TYPE_STRING) {
        bool is_signed = column->field->type.kind == TYPE_INT;
        value->kind = is_signed ? SHARD_VALUE_SIGNED : SHARD_VALUE_UNSIGNED;
        value->integer = column_integer(column, 0);
        return true;
    }
    Bytes text = column_bytes(column, 0);
    buffer_truncate(&values->text, 0);
    buffer_append(&values->text, text.data, text.size);
    *value = (ShardValue){.kind = SHARD_VALUE_TEXT, .text = buffer_bytes(&values->text)};
    return buffer_check(&values->text, error);
}

bool shard_value_from_entry(ShardValues *values, Bytes entry, ShardId shard, ShardValue *value,
                            Error *error) {
    MemTable rows = {0};
    WalEntry read;
    bool ok = wal_entry_read(entry, WAL_VALUES, &values->source, &rows, &read, error) &&
              (rows.row_count == 0 ||
               take_first_row(values, &rows.batches.items->columns[0], shard, value, error));
    // A change that we write stays in the shard of its key, whatever value it gives the row.
    if (ok && read.is_ours)
        value->contradicts_id = false;
    memtable_reset(&rows, 0);
    return ok;
}

bool shard_value_from_wal(ShardValues *values, const WalListing *wal, ShardValue *value,
                          Error *error) {
    enum {
        ENTRIES_TRIED = 4 // fences and deletions do not hold the value
    };
    *value = (ShardValue){0};
    Buffer entry = {0};
    bool ok = true;
    for (size_t i = 0; ok && !value->kind && i < size_min(wal->entries.count, ENTRIES_TRIED); i++) {
        uint64_t position = wal->entries.items[i].number;
        if (wal_fetch_one(wal->store, wal->shard, position, &entry, error))
            ok =
                shard_value_from_entry(values, buffer_bytes(&entry), wal->shard.id, value, error) ||
                fail_in_object(error, wal->store, wal_entry_key(wal->shard, position).text);
        else
            ok = error->kind == ERROR_ABSENT;
    }
    buffer_free(&entry);
    return ok;
}
