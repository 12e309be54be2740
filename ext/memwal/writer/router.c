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

// For a value that is converted on its own, before we know which shard's batch the row joins.
static Column *empty_scratch(Router *router, size_t index, Error *error) {
    Batch *scratch = &router->scratch;
    if (!scratch->columns && !batch_init(scratch, &router->shards->rules->schema->stored, error))
        return NULL;
    column_truncate(&scratch->columns[index], 0);
    return &scratch->columns[index];
}

static bool read_tombstone(Router *router, const Schema *table, Row *row, Error *error) {
    const Value *value = &row->values[table->field_count + ROW_TOMBSTONE];
    if (value->kind == VALUE_NULL)
        return true;
    Column *flag = empty_scratch(router, table->field_count, error);
    if (!flag || !value_append(flag, value, true, error))
        return false;
    row->is_tombstone = !column_is_null(flag, 0) && column_integer(flag, 0);
    return !row->is_tombstone || table->key_count > 0 ||
           fail(error, "the table has no primary key, so a tombstone would delete nothing");
}

static bool read_shard_id(const Value *value, Row *row, Error *error) {
    if (value->kind == VALUE_NULL)
        return true;
    row->choice = SHARD_NAMED;
    return (value->kind == VALUE_TEXT && shard_id_parse(value->bytes, &row->shard)) ||
           fail(error, SHARD_ID_COLUMN " must be a hyphenated UUID");
}

bool router_read_row(Router *router, Row *row, Error *error) {
    const Schema *table = &router->shards->rules->schema->table;
    return read_tombstone(router, table, row, error) &&
           read_shard_id(&row->values[table->field_count + ROW_SHARD_ID], row, error);
}

// At most once in a transaction.
static bool look_for_foreign(Router *router, Error *error) {
    if (router->foreign.has_looked && router->looked_in_revision == router->shards->revision)
        return true;
    router->looked_in_revision = router->shards->revision;
    router->looked_at = instant_now();
    router->new_shards = 0;
    return foreign_shards_find(&router->foreign, router->shards->rules, error);
}

// Looks whenever a disk shows a new shard. Otherwise it does so each second, and before
// a shard is claimed; among many shards less often, so that a new one costs the same however many
// there are.
static bool review_foreign(Router *router, ShardId id, Error *error) {
    const ForeignShards *foreign = &router->foreign;
    if (foreign->has_looked && router->looked_in_revision == router->shards->revision)
        return true;
    int64_t age = instant_now().seconds - router->looked_at.seconds;
    bool is_due = !foreign->has_looked || age < 0 || age > TRUSTED_SECONDS ||
                  (foreign->listed <= LISTED_PER_NEW_SHARD &&
                   foreign_shards_may_have_come(foreign, router->shards->rules)) ||
                  (!shard_set_holds(router->shards, id) &&
                   ++router->new_shards * LISTED_PER_NEW_SHARD >= foreign->listed);
    return !is_due || look_for_foreign(router, error);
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

static bool leaves_choice(const Router *router) {
    const ForeignShards *foreign = &router->foreign;
    return router->shards->rules->sharding.kind == SHARDING_UNSHARDED
               ? foreign->count + foreign->has_usual_one > 1
               : foreign->count > 0;
}

static bool check_no_choice(Router *router, Error *error) {
    if (leaves_choice(router) && !look_for_foreign(router, error))
        return false;
    if (!leaves_choice(router))
        return true;
    const char *uri = router->shards->store->uri;
    if (router->shards->rules->sharding.kind == SHARDING_UNSHARDED)
        return fail_as(error, ERROR_NEEDS_SHARD,
                       "%s is unsharded but has several shards, and a key must stay in one", uri);
    return fail_as(error, ERROR_NEEDS_SHARD,
                   "%s: the id of shard %s matches no sharding value, so we cannot tell which "
                   "keys belong to it",
                   uri, shard_id_format(router->foreign.first).text);
}

static OpenShard *route_unsharded(Router *router, Error *error) {
    if (is_keyed(router) &&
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
    Column *source = empty_scratch(router, rules->sharding.column, error);
    Row whole = *row; // a tombstone's value counts here, although it is not stored
    whole.is_tombstone = false;
    const Schema *stored = &rules->schema->stored;
    if (!source || !row_append_value(&whole, stored, rules->sharding.column, source, error))
        return NULL;
    if (!column_is_null(source, 0) || (rules->sharding.kind == SHARDING_BUCKET &&
                                       (!row->is_tombstone || row->choice == SHARD_NAMED)))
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
    return sharding_route(sharding, source, 0, &id, error) ? route_to_derived(router, id, error)
                                                           : NULL;
}

static bool check_value_gives_named(Router *router, const Row *row, Error *error) {
    const Sharding *sharding = &router->shards->rules->sharding;
    const Column *source = sharding_value(router, row, error);
    ShardId id;
    if (!source || !sharding_route(sharding, source, 0, &id, error))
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

static OpenShard *route(Router *router, const Row *row, Error *error) {
    ShardingKind kind = router->shards->rules->sharding.kind;
    bool names_shard = row->choice == SHARD_NAMED;
    if (kind == SHARDING_UNSHARDED)
        return names_shard ? route_named_unsharded(router, row->shard, error)
                           : route_to_bucket(router, 0, error);
    if (names_shard)
        return kind == SHARDING_MANUAL || check_named_by_value(router, row, error)
                   ? shard_set_touch(router->shards, row->shard, error)
                   : NULL;
    if (kind != SHARDING_MANUAL)
        return route_by_value(router, row, error);
    fail_as(error, ERROR_NEEDS_SHARD, "%s is sharded manually", router->shards->store->uri);
    return NULL;
}

OpenShard *router_route(Router *router, const Row *row, const ShardId *only, Error *error) {
    if (row->choice == SHARD_OF_KEY)
        return shard_set_touch(router->shards, row->shard, error);
    if (!only)
        return route(router, row, error);
    if (row->choice == SHARD_NAMED && !shard_id_equal(row->shard, *only)) {
        fail(error, SHARD_ID_COLUMN " %s is not the shard that this table was created for",
             shard_id_format(row->shard).text);
        return NULL;
    }
    Row named = *row;
    named.choice = SHARD_NAMED;
    named.shard = *only;
    return route(router, &named, error);
}

bool router_check_choosable(Router *router, Error *error) {
    const WriteRules *rules = router->shards->rules;
    if (!rules->sharding.source)
        return true;
    return foreign_shards_find(&router->foreign, rules, error) &&
           (router->foreign.count > 0 ||
            fail(error, "%s: shard= is for manual sharding, and this table routes rows by value",
                 router->shards->store->uri));
}
