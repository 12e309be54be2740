#include "memwal/writer/writer.h"
#include "util/limits.h"

#include <inttypes.h>

#define DEFAULT_TRANSACTION_BYTES GIB

// What a row says beside its columns.
typedef struct {
    const Value *values;
    bool tombstone;
    bool names_shard;
    ShardId shard;
} Row;

// Converts one value on its own, before we know which shard's batch the row joins.
static const Column *convert(Writer *writer, size_t column, const Value *value, Error *error) {
    Batch *scratch = &writer->scratch;
    if (!scratch->columns && !batch_init(scratch, &writer->target.schema->stored, error)) {
        batch_free(scratch);
        return NULL;
    }
    column_truncate(&scratch->columns[column], 0);
    return value_append(&scratch->columns[column], value, true, error) ? &scratch->columns[column]
                                                                       : NULL;
}

static bool read_tombstone(Writer *writer, Row *row, Error *error) {
    const Schema *table = &writer->target.schema->table;
    const Value *value = &row->values[table->field_count + 1];
    if (value->kind == VALUE_NULL)
        return true;
    const Column *flag = convert(writer, table->field_count, value, error);
    if (!flag)
        return false;
    row->tombstone = !column_is_null(flag, 0) && column_integer(flag, 0);
    return !row->tombstone || table->key_count > 0 ||
           fail(error, "the table has no primary key, so a tombstone would delete nothing");
}

static bool read_shard_id(const Writer *writer, Row *row, Error *error) {
    const Value *value = &row->values[writer->target.schema->table.field_count];
    row->names_shard = writer->options.has_shard;
    row->shard = writer->options.shard;
    if (value->kind == VALUE_NULL)
        return true;
    if (value->kind != VALUE_TEXT || !shard_id_parse(value->bytes, &row->shard))
        return fail(error, SHARD_ID_COLUMN " must be a hyphenated UUID");
    row->names_shard = true;
    return !writer->options.has_shard || shard_id_equal(row->shard, writer->options.shard) ||
           fail(error, SHARD_ID_COLUMN " %s is not the shard that this table was created for",
                shard_id_format(row->shard).text);
}

// Deriving an id takes a SHA-1, so it is done once for each bucket.
static ShardWriter *bucket_shard(Writer *writer, uint32_t bucket, Error *error) {
    const Sharding *sharding = &writer->target.sharding;
    Buffer *known = &writer->bucket_shards;
    if (known->size == 0) {
        buffer_truncate(known, 0);
        if (!buffer_extend_zeroed(known, MOST_BUCKETS * sizeof(ShardWriter *))) {
            fail_no_memory(error);
            return NULL;
        }
    }
    ShardWriter **slot = &BUFFER_ITEMS(known, ShardWriter *)[bucket];
    if (!*slot) {
        bool buckets = sharding->kind == SHARDING_BUCKET;
        *slot = writer_shard(writer, buckets ? sharding_bucket_id(bucket) : sharding_unsharded_id(),
                             error);
    }
    return *slot;
}

static bool route_by_value(Writer *writer, const Row *row, ShardWriter **shard, Error *error) {
    const Target *target = &writer->target;
    const Column *source =
        convert(writer, target->sharding_column, &row->values[target->sharding_column], error);
    if (!source)
        return false;
    bool buckets = target->sharding.kind == SHARDING_BUCKET;
    if (column_is_null(source, 0) && (!buckets || (row->tombstone && !row->names_shard)))
        return fail(error, "column '%s' decides the shard, so %s must give it", source->field->name,
                    row->tombstone ? "a tombstone" : "every row");
    ShardId id;
    if (buckets)
        *shard = bucket_shard(writer, sharding_bucket(&target->sharding, source, 0), error);
    else if (sharding_identity_id(source, 0, &id, error))
        *shard = writer_shard(writer, id, error);
    if (!*shard)
        return false;
    return !row->names_shard || shard_id_equal(row->shard, (*shard)->shard.id) ||
           fail(error, "the row belongs in shard %s by its '%s', not in %s",
                shard_id_format((*shard)->shard.id).text, source->field->name,
                shard_id_format(row->shard).text);
}

static bool route(Writer *writer, const Row *row, ShardWriter **shard, Error *error) {
    ShardingKind kind = writer->target.sharding.kind;
    if (kind == SHARDING_BUCKET || kind == SHARDING_IDENTITY)
        return route_by_value(writer, row, shard, error);
    if (kind == SHARDING_MANUAL && !row->names_shard)
        return fail(error,
                    "%s is sharded manually: create the table with shard='UUID', or "
                    "give " SHARD_ID_COLUMN,
                    writer->store->uri);
    ShardWriter *usual = kind == SHARDING_UNSHARDED ? bucket_shard(writer, 0, error) : NULL;
    if (kind == SHARDING_UNSHARDED && !usual)
        return false;
    *shard = row->names_shard ? writer_shard(writer, row->shard, error) : usual;
    if (*shard) // pylance lets its caller pick the one shard's id, and we may carry that shard on
        (*shard)->must_exist = usual && *shard != usual;
    return *shard != NULL;
}

static bool append_row(const WalSchema *schema, const Row *row, Batch *batch, Error *error) {
    size_t count = schema->table.field_count;
    for (size_t i = 0; i < count; i++) {
        Column *column = &batch->columns[i];
        bool is_key = !column->field->nullable;
        if (row->tombstone && !is_key
                ? !column_append_nulls(column, 1, error)
                : !value_append(column, &row->values[i], schema->table.fields[i].nullable, error))
            return false;
    }
    return column_append_bool(&batch->columns[count], row->tombstone, error);
}

static void count_pending_bytes(Writer *writer, ShardWriter *shard) {
    size_t bytes = batch_memory(&shard->pending);
    writer->pending_bytes += bytes - shard->pending_bytes;
    shard->pending_bytes = bytes;
}

static bool check_transaction_size(const Writer *writer, Error *error) {
    uint64_t limit = writer->options.max_transaction_size;
    limit = limit ? limit : DEFAULT_TRANSACTION_BYTES;
    return writer->pending_bytes <= limit ||
           fail(error,
                "the transaction is over its size limit of %" PRIu64 " bytes; commit in smaller "
                "parts, or raise max_transaction_size",
                limit);
}

static bool note_row(Writer *writer, ShardWriter *shard, Error *error) {
    size_t count = BUFFER_COUNT(&writer->runs, PendingRun);
    PendingRun *run = count ? &BUFFER_ITEMS(&writer->runs, PendingRun)[count - 1] : NULL;
    if (!run || run->shard != shard)
        run = BUFFER_PUSH(&writer->runs, PendingRun);
    if (!run) {
        buffer_truncate(&writer->runs, writer->runs.size);
        return fail_no_memory(error);
    }
    *run = (PendingRun){shard, run->row_count + 1};
    shard->pending.row_count++;
    writer->pending_rows++;
    return true;
}

bool writer_insert(Writer *writer, const Value *values, Error *error) {
    const WalSchema *schema = writer->target.schema;
    Row row = {.values = values};
    ShardWriter *shard = NULL;
    if (!read_tombstone(writer, &row, error) || !read_shard_id(writer, &row, error) ||
        !route(writer, &row, &shard, error))
        return false;
    if (shard->claim == CLAIM_LOST)
        return shard_writer_fail_fenced(shard, error);
    Batch *batch = &shard->pending;
    if (!batch->columns && !batch_init(batch, &schema->stored, error)) {
        batch_free(batch);
        return false;
    }
    bool appended = append_row(schema, &row, batch, error);
    count_pending_bytes(writer, shard);
    if (appended && check_transaction_size(writer, error) && note_row(writer, shard, error))
        return true;
    batch_truncate(batch, batch->row_count);
    count_pending_bytes(writer, shard);
    return false;
}

void writer_rollback(Writer *writer, uint64_t mark) {
    if (mark <= writer->rows_done) {
        writer_tidy(writer);
        return;
    }
    while (writer_mark(writer) > mark) {
        size_t last = BUFFER_COUNT(&writer->runs, PendingRun) - 1;
        PendingRun *run = &BUFFER_ITEMS(&writer->runs, PendingRun)[last];
        size_t dropped = size_min(run->row_count, writer_mark(writer) - mark);
        batch_truncate(&run->shard->pending, run->shard->pending.row_count - dropped);
        count_pending_bytes(writer, run->shard);
        writer->pending_rows -= dropped;
        run->row_count -= dropped;
        if (run->row_count == 0)
            buffer_truncate(&writer->runs, last * sizeof *run);
    }
}
