// Sends a row to the shard of its sharding value, unless the table has shards of other ids.
#include "memwal/writer/router.h"

enum {
    // Listing this many shards costs about as much as claiming one.
    LISTED_PER_NEW_SHARD = 64
};

void router_reset(Router *router) {
    batch_free(&router->scratch);
    VECTOR_FREE(&router->buckets);
    foreign_shards_free(&router->foreign);
}

// Converts one value on its own, before we know which shard's batch the row joins.
static const Column *convert(Router *router, size_t index, const Value *value, Error *error) {
    Batch *scratch = &router->scratch;
    if (!scratch->columns && !batch_init(scratch, &router->shards->rules->schema->stored, error))
        return NULL;
    Column *column = &scratch->columns[index];
    column_truncate(column, 0);
    return value_append(column, value, true, error) ? column : NULL;
}

static bool read_tombstone(Router *router, const Schema *table, Row *row, Error *error) {
    const Value *value = &row->values[table->field_count + 1];
    if (value->kind == VALUE_NULL)
        return true;
    const Column *flag = convert(router, table->field_count, value, error);
    if (!flag)
        return false;
    row->is_tombstone = !column_is_null(flag, 0) && column_integer(flag, 0);
    return !row->is_tombstone || table->key_count > 0 ||
           fail(error, "the table has no primary key, so a tombstone would delete nothing");
}

static bool read_shard_id(const Value *value, const ShardId *only, Row *row, Error *error) {
    row->names_shard = only || value->kind != VALUE_NULL;
    if (only)
        row->shard = *only;
    if (value->kind == VALUE_NULL)
        return true;
    if (value->kind != VALUE_TEXT || !shard_id_parse(value->bytes, &row->shard))
        return fail(error, SHARD_ID_COLUMN " must be a hyphenated UUID");
    return !only || shard_id_equal(row->shard, *only) ||
           fail(error, SHARD_ID_COLUMN " %s is not the shard that this table was created for",
                shard_id_format(row->shard).text);
}

bool router_read_row(Router *router, const Value *values, const ShardId *only, Row *row,
                     Error *error) {
    const Schema *table = &router->shards->rules->schema->table;
    *row = (Row){.values = values};
    return read_tombstone(router, table, row, error) &&
           read_shard_id(&values[table->field_count], only, row, error);
}

// At most once in a transaction.
static bool look_for_foreign(Router *router, Error *error) {
    if (router->foreign.has_looked && router->looked_in_revision == router->shards->revision)
        return true;
    router->looked_in_revision = router->shards->revision;
    router->new_shards = 0;
    return foreign_shards_find(&router->foreign, router->shards->rules, error);
}

// Looks before the first row, and again before a shard is claimed. Among many shards it does so
// less often, so that a new shard costs the same however many there are.
static bool review_foreign(Router *router, ShardId id, Error *error) {
    const ForeignShards *foreign = &router->foreign;
    bool is_due = !shard_set_holds(router->shards, id) &&
                  ++router->new_shards * LISTED_PER_NEW_SHARD >= foreign->listed;
    return (foreign->has_looked && !is_due) || look_for_foreign(router, error);
}

static bool is_keyed(const Router *router) {
    return router->shards->rules->schema->table.key_count > 0;
}

// The id of an unsharded table's one shard, as far as we know.
static ShardId sole_shard(const Router *router) {
    return is_keyed(router) && router->foreign.count == 1 && !router->foreign.has_usual_one
               ? router->foreign.first
               : sharding_unsharded_id();
}

static bool check_no_choice(Router *router, Error *error) {
    const ForeignShards *foreign = &router->foreign;
    if (foreign->count > 0 && !look_for_foreign(router, error))
        return false;
    const char *uri = router->shards->store->uri;
    if (router->shards->rules->sharding.kind == SHARDING_UNSHARDED)
        return foreign->count + foreign->has_usual_one <= 1 ||
               fail_as(error, ERROR_NEEDS_SHARD,
                       "%s is unsharded but has several shards, and a key must stay in one", uri);
    return foreign->count == 0 ||
           fail_as(error, ERROR_NEEDS_SHARD,
                   "%s: the id of shard %s matches no sharding value, so we cannot tell which "
                   "keys belong to it",
                   uri, shard_id_format(foreign->first).text);
}

static OpenShard *route_unsharded(Router *router, Error *error) {
    bool adopts = !shard_id_equal(sole_shard(router), sharding_unsharded_id());
    if (is_keyed(router) && !(adopts && shard_set_holds(router->shards, sole_shard(router))) &&
        (!review_foreign(router, sole_shard(router), error) || !check_no_choice(router, error)))
        return NULL;
    return shard_set_touch(router->shards, sole_shard(router), error);
}

static OpenShard *route_to_derived(Router *router, ShardId id, Error *error) {
    if (is_keyed(router) && (!review_foreign(router, id, error) || !check_no_choice(router, error)))
        return NULL;
    return shard_set_touch(router->shards, id, error);
}

// Deriving an id takes a SHA-1, so it is done once for each bucket. An unsharded table has one.
static OpenShard *route_to_bucket(Router *router, uint32_t bucket, Error *error) {
    while (router->buckets.count <= bucket) {
        if (!VECTOR_PUSH(&router->buckets)) {
            fail_no_memory(error);
            return NULL;
        }
    }
    BucketRoute *route = &router->buckets.items[bucket];
    if (route->shard && route->revision == router->shards->revision)
        return route->shard;
    route->revision = router->shards->revision;
    route->shard = router->shards->rules->sharding.kind == SHARDING_UNSHARDED
                       ? route_unsharded(router, error)
                       : route_to_derived(router, sharding_bucket_id(bucket), error);
    return route->shard;
}

// NULL unless the row gives enough of a value to decide its shard.
static const Column *sharding_value(Router *router, const Row *row, Error *error) {
    const WriteRules *rules = router->shards->rules;
    const Column *source =
        convert(router, rules->sharding_column, &row->values[rules->sharding_column], error);
    bool takes_null =
        rules->sharding.kind == SHARDING_BUCKET && (!row->is_tombstone || row->names_shard);
    if (!source || takes_null || !column_is_null(source, 0))
        return source;
    fail(error, "column '%s' decides the shard, so %s must give it", source->field->name,
         row->is_tombstone ? "a tombstone" : "every row");
    return NULL;
}

static OpenShard *route_by_value(Router *router, const Row *row, Error *error) {
    const Sharding *sharding = &router->shards->rules->sharding;
    const Column *source = sharding_value(router, row, error);
    ShardId id;
    if (!source)
        return NULL;
    if (sharding->kind == SHARDING_BUCKET)
        return route_to_bucket(router, sharding_bucket(sharding, source, 0), error);
    return sharding_identity_id(source, 0, &id, error) ? route_to_derived(router, id, error) : NULL;
}

static bool check_value_gives_named(Router *router, const Row *row, Error *error) {
    const Sharding *sharding = &router->shards->rules->sharding;
    const Column *source = sharding_value(router, row, error);
    ShardId id;
    if (!source)
        return false;
    if (sharding->kind == SHARDING_BUCKET)
        id = sharding_bucket_id(sharding_bucket(sharding, source, 0));
    else if (!sharding_identity_id(source, 0, &id, error))
        return false;
    return shard_id_equal(row->shard, id) ||
           fail(error, "the row belongs in shard %s by its '%s', not in %s",
                shard_id_format(id).text, source->field->name, shard_id_format(row->shard).text);
}

// Once a table has foreign shards, only the user knows where a row belongs.
static bool check_named_by_value(Router *router, const Row *row, Error *error) {
    Error mismatch;
    if (router->foreign.count > 0 || check_value_gives_named(router, row, &mismatch))
        return true;
    if (!error_ends_query(&mismatch) && !look_for_foreign(router, error))
        return false;
    *error = mismatch;
    return router->foreign.count > 0;
}

// A new shard beside one that exists would split the keys.
static OpenShard *route_named_unsharded(Router *router, ShardId id, Error *error) {
    OpenShard *shard = shard_set_touch(router->shards, id, error);
    if (!shard || shard->writer.claim != CLAIM_NONE || shard->pending.row_count > 0)
        return shard;
    bool is_usual = shard_id_equal(id, sharding_unsharded_id());
    if (is_usual && is_keyed(router) && !look_for_foreign(router, error))
        return NULL;
    shard->writer.must_exist = !is_usual || (is_keyed(router) && router->foreign.count > 0);
    return shard;
}

OpenShard *router_route(Router *router, const Row *row, Error *error) {
    ShardingKind kind = router->shards->rules->sharding.kind;
    if (kind == SHARDING_UNSHARDED)
        return row->names_shard ? route_named_unsharded(router, row->shard, error)
                                : route_to_bucket(router, 0, error);
    if (row->names_shard)
        return kind == SHARDING_MANUAL || check_named_by_value(router, row, error)
                   ? shard_set_touch(router->shards, row->shard, error)
                   : NULL;
    if (kind != SHARDING_MANUAL)
        return route_by_value(router, row, error);
    fail_as(error, ERROR_NEEDS_SHARD, "%s is sharded manually", router->shards->store->uri);
    return NULL;
}

bool router_check_choosable(Router *router, Error *error) {
    const WriteRules *rules = router->shards->rules;
    ShardingKind kind = rules->sharding.kind;
    if (kind == SHARDING_MANUAL || kind == SHARDING_UNSHARDED)
        return true;
    return foreign_shards_find(&router->foreign, rules, error) &&
           (router->foreign.count > 0 ||
            fail(error, "%s: shard= is for manual sharding, and this table routes rows by value",
                 router->shards->store->uri));
}
