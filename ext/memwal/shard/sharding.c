// Parses a sharding spec, hashes values as Lance does, and derives lancedb's shard ids.
#include "memwal/shard/sharding.h"

#include "util/message.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <uuid/uuid.h>

static bool parse_bucket_count(const Pb__ShardingField *field, Sharding *sharding, Error *error) {
    uint64_t count = 0;
    for (size_t i = 0; i < field->n_parameters; i++)
        if (strcmp(field->parameters[i]->key, "num_buckets") == 0 &&
            !text_to_u64(message_bytes(field->parameters[i]->value), &count))
            count = 0;
    if (count < 1 || count > MOST_BUCKETS)
        return fail(error, "unsupported sharding: num_buckets must be from 1 to %d", MOST_BUCKETS);
    sharding->bucket_count = (uint32_t)count;
    return true;
}

bool sharding_parse(const Pb__MemWalDetails *details, Sharding *sharding, Error *error) {
    *sharding = (Sharding){.kind = SHARDING_MANUAL};
    if (details->n_sharding_specs == 0)
        return true;
    const Pb__ShardingSpec *spec = details->sharding_specs[0];
    if (details->n_sharding_specs > 1 || spec->n_fields != 1)
        return fail(error, "unsupported sharding: more than one spec, or not exactly one field");
    const Pb__ShardingField *field = spec->fields[0];
    const char *transform = field->transform ? field->transform : "";
    sharding->spec_id = spec->spec_id;
    if (strcmp(transform, "unsharded") == 0) {
        sharding->kind = SHARDING_UNSHARDED;
        return true;
    }
    bool bucket = strcmp(transform, "bucket") == 0;
    if (!bucket && strcmp(transform, "identity") != 0)
        return fail(error, "unsupported sharding transform '%s'", transform);
    if (field->n_source_ids != 1)
        return fail(error, "unsupported sharding: %zu source columns", field->n_source_ids);
    if (bucket && !parse_bucket_count(field, sharding, error))
        return false;
    sharding->kind = bucket ? SHARDING_BUCKET : SHARDING_IDENTITY;
    sharding->source_id = field->source_ids[0];
    return true;
}

static bool can_shard_by(ShardingKind kind, const Type *type) {
    switch (type->kind) {
    case TYPE_BOOL:
    case TYPE_INT:
    case TYPE_UINT:
    case TYPE_STRING:
        return true;
    case TYPE_FLOAT:
        return kind == SHARDING_BUCKET && type->width >= 4;
    case TYPE_DATE:
        return kind == SHARDING_BUCKET && type->width == 4;
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
        return kind == SHARDING_BUCKET;
    default:
        return false;
    }
}

bool sharding_check_source(const Sharding *sharding, const Field *source, Error *error) {
    return (source->storage == STORAGE_PLAIN && can_shard_by(sharding->kind, &source->type)) ||
           fail(error, "unsupported sharding: by column '%s' of type %s", source->name,
                source->logical_type);
}

static bool find_source(const Schema *schema, Sharding *sharding, Error *error) {
    const Field *source = schema_find_by_id(schema, sharding->source_id);
    if (!source || source->message->parent_id != -1)
        return fail(error, "unsupported sharding: field %d is not a column",
                    (int)sharding->source_id);
    sharding->source = source;
    sharding->column = (size_t)(source - schema->fields);
    while (sharding->member < schema->key_count && schema->key[sharding->member] != source)
        sharding->member++;
    return sharding_check_source(sharding, source, error);
}

bool sharding_read(const Pb__MemWalDetails *details, const Schema *schema, Sharding *sharding,
                   Error *error) {
    bool ok = sharding_parse(details, sharding, error) &&
              (sharding->kind == SHARDING_MANUAL || sharding->kind == SHARDING_UNSHARDED ||
               find_source(schema, sharding, error));
    if (!ok)
        *sharding = (Sharding){SHARDING_MANUAL};
    sharding->is_by_key = sharding->kind != SHARDING_MANUAL && sharding->member < schema->key_count;
    return ok;
}

// The hash is 32-bit MurmurHash3 with seed 0, but for how it ends a string.
static uint32_t rotate_left(uint32_t value, int bits) {
    return value << bits | value >> (32 - bits);
}

static uint32_t mix(uint32_t hash, uint32_t word) {
    word = rotate_left(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    return rotate_left(hash ^ word, 13) * 5 + 0xe6546b64U;
}

static uint32_t finish(uint32_t hash, size_t length) {
    hash ^= (uint32_t)length;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return hash ^ hash >> 16;
}

static uint32_t hash_string(Bytes text) {
    uint32_t hash = 0;
    size_t at = 0;
    for (; text.size - at >= 4; at += 4)
        hash = mix(hash, load_u32(text.data + at));
    for (; at < text.size; at++) // unlike stock Murmur3: each a sign-extended word of its own
        hash = mix(hash, text.data[at] | (text.data[at] & 0x80 ? 0xffffff00U : 0));
    return finish(hash, text.size);
}

// Both zeros hash alike, as do all NaNs.
static uint64_t float_bits(const Column *column, size_t slot) {
    size_t width = column->field->type.width;
    const uint8_t *at = column->values.data + slot * width;
    if (width == sizeof(float)) {
        float number;
        memcpy(&number, at, sizeof number);
        return isnan(number) ? 0x7fc00000U : number == 0 ? 0 : load_u32(at);
    }
    double number;
    memcpy(&number, at, sizeof number);
    return isnan(number) ? 0x7ff8000000000000U : number == 0 ? 0 : load_u64(at);
}

uint32_t sharding_hash(const Column *column, size_t slot) {
    const Type *type = &column->field->type;
    if (column_is_null(column, slot))
        return 0;
    if (type->kind == TYPE_STRING)
        return hash_string(column_bytes(column, slot));
    uint64_t bits =
        type->kind == TYPE_FLOAT ? float_bits(column, slot) : column_integer(column, slot);
    uint32_t hash = mix(0, (uint32_t)bits);
    return type->width == 8 ? finish(mix(hash, (uint32_t)(bits >> 32)), 8) : finish(hash, 4);
}

uint32_t sharding_bucket(const Sharding *sharding, const Column *column, size_t slot) {
    return (sharding_hash(column, slot) & 0x7fffffffU) % sharding->bucket_count;
}

static ShardId id_of_name(Bytes name) {
    static const unsigned char lancedb_namespace[] = "LSMWRITE_SHARD01";
    ShardId id;
    uuid_generate_sha1(id.bytes, lancedb_namespace, (const char *)name.data, name.size);
    return id;
}

ShardId sharding_unsharded_id(void) {
    return id_of_name(bytes_of_text("unsharded"));
}

ShardId sharding_bucket_id(uint32_t bucket) {
    char name[32];
    snprintf(name, sizeof name, "bucket-%" PRIu32, bucket);
    return id_of_name(bytes_of_text(name));
}

static bool identity_id(const Column *column, size_t slot, ShardId *id, Error *error) {
    Buffer name = {0};
    buffer_append_text(&name, "identity-");
    if (column->field->type.kind == TYPE_BOOL) {
        buffer_append_u8(&name, (uint8_t)column_integer(column, slot));
    } else {
        Bytes value = column_bytes(column, slot);
        buffer_append(&name, value.data, value.size);
    }
    bool ok = buffer_check(&name, error);
    if (ok)
        *id = id_of_name(buffer_bytes(&name));
    buffer_free(&name);
    return ok;
}

bool sharding_route(const Sharding *sharding, const Column *values, size_t slot, ShardId *id,
                    Error *error) {
    if (sharding->kind == SHARDING_IDENTITY)
        return identity_id(values, slot, id, error);
    *id = sharding->kind == SHARDING_BUCKET
              ? sharding_bucket_id(sharding_bucket(sharding, values, slot))
              : sharding_unsharded_id();
    return true;
}
