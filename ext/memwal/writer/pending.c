// Keeps the rows of the open transaction, a batch for each shard.
#include "columnar/value/direct.h"
#include "memwal/writer/state.h"
#include "util/limits.h"

#include <inttypes.h>

// So that a small limit still lets a few shards have their batches.
#define UNCOUNTED_OVERHEAD_BYTES MIB
#define MOST_RESERVED_BYTES MIB // on a guess, which no limit counts

void pending_drop(Writer *writer) {
    shard_set_tidy(&writer->shards);
    VECTOR_FREE(&writer->pending.runs);
    VECTOR_FREE(&writer->pending.moves);
    writer->pending = (Pending){0};
}

static inline void add_bytes(Pending *pending, OpenShard *shard, size_t bytes) {
    shard->pending_bytes += bytes;
    pending->byte_count += bytes;
}

// Appends to one column of the table, and counts the bytes.
static bool convert(Writer *writer, OpenShard *shard, const Row *row, size_t index, Error *error) {
    Column *column = &shard->pending.columns[index];
    size_t before = column_memory(column);
    bool ok = row_append_value(row, &writer->rules.schema->table, index, column, error);
    add_bytes(&writer->pending, shard, column_memory(column) - before);
    return ok;
}

static inline bool append_tombstone_flag(Column *flags, bool is_tombstone, size_t *bytes,
                                         Error *error) {
    bool starts_byte = flags->length % 8 == 0;
    *bytes += starts_byte;
    if (is_tombstone || starts_byte)
        return column_append_bool(flags, is_tombstone, error);
    flags->length++; // the bits that follow a bitmap's last are clear
    return true;
}

static void count_bytes(Pending *pending, OpenShard *shard) {
    size_t bytes = batch_memory(&shard->pending);
    pending->byte_count += bytes - shard->pending_bytes;
    shard->pending_bytes = bytes;
}

// A row in each of many shards weighs far more in bookkeeping than in values.
static size_t overhead_of_batch(const Batch *batch) {
    const size_t decoded_manifest = 2 * KIB;
    return decoded_manifest + sizeof(OpenShard) + sizeof(WalTail) + sizeof(WaveEntry) +
           sizeof(Append) + memtable_batch_overhead(batch->schema);
}

bool fail_as_too_large(uint64_t limit, Error *error) {
    return fail_as(error, ERROR_TRANSACTION_FULL,
                   "the transaction is over its size limit of %" PRIu64 " bytes", limit);
}

static inline bool check_size(const Writer *writer, Error *error) {
    const Pending *pending = &writer->pending;
    uint64_t limit = transaction_size_limit(&writer->options);
    size_t overhead = pending->batch_overhead + pending->runs.count * sizeof(PendingRun) +
                      pending->moves.count * sizeof(KeyMove);
    return pending->byte_count + size_max(overhead, UNCOUNTED_OVERHEAD_BYTES) <=
               limit + UNCOUNTED_OVERHEAD_BYTES ||
           fail_as_too_large(limit, error);
}

static inline bool note_row(Pending *pending, OpenShard *shard, Error *error) {
    PendingRun *run = pending->runs.count ? &pending->runs.items[pending->runs.count - 1] : NULL;
    if (!run || run->shard != shard)
        run = VECTOR_PUSH(&pending->runs);
    if (!run)
        return fail_no_memory(error);
    *run = (PendingRun){shard, run->row_count + 1};
    shard->pending.row_count++;
    pending->row_count++;
    return true;
}

// Without memory for the copy, the batch stays as it is.
static void release_spare_memory(OpenShard *shard) {
    Batch copy, *batch = &shard->pending;
    Error ignored;
    if (batch_init(&copy, batch->schema, &ignored) &&
        batch_append_range(&copy, batch, 0, batch->row_count, &ignored)) {
        batch_free(batch);
        *batch = copy;
    } else {
        batch_free(&copy);
    }
    shard->dropped_bytes = 0;
}

// Truncating keeps the memory, so statements that fail in one shard or column after another would
// pile it up.
static void shorten(Pending *pending, OpenShard *shard, size_t row_count) {
    size_t bytes = shard->pending_bytes;
    batch_truncate(&shard->pending, row_count);
    count_bytes(pending, shard);
    shard->dropped_bytes += bytes - shard->pending_bytes;
    if (row_count == 0) {
        pending->batch_overhead -= overhead_of_batch(&shard->pending);
        batch_free(&shard->pending);
    } else if (shard->dropped_bytes > shard->pending_bytes / 2 + KIB) {
        release_spare_memory(shard);
    }
}

// Commits tend to be alike, and growing by steps would copy each one's rows again.
static bool begin_batch(Writer *writer, OpenShard *shard, Error *error) {
    const MemTable *earlier = &shard->writer.memtable;
    size_t count = memtable_batch_count(earlier);
    if (!batch_init(&shard->pending, &writer->rules.schema->stored, error))
        return false;
    const Batch *last = count ? &memtable_batches(earlier)[count - 1] : NULL;
    if (last && batch_memory(last) <= MOST_RESERVED_BYTES)
        batch_reserve_like(&shard->pending, last, 1);
    shard->dropped_bytes = 0;
    writer->pending.batch_overhead += overhead_of_batch(&shard->pending);
    return true;
}

static ALWAYS_INLINE bool close_row(Writer *writer, OpenShard *shard, bool is_whole,
                                    bool is_tombstone, size_t bytes, Error *error) {
    Pending *pending = &writer->pending;
    Batch *batch = &shard->pending;
    Column *flags = &batch->columns[batch->schema->field_count - 1];
    is_whole = is_whole && append_tombstone_flag(flags, is_tombstone, &bytes, error);
    add_bytes(pending, shard, bytes);
    if (is_whole && check_size(writer, error) && note_row(pending, shard, error))
        return true;
    shorten(pending, shard, batch->row_count);
    return false;
}

static bool add_row(Writer *writer, const Row *row, OpenShard *shard, Error *error) {
    if (!shard->pending.columns && !begin_batch(writer, shard, error))
        return false;
    Column *columns = shard->pending.columns;
    size_t count = writer->rules.schema->table.field_count, bytes = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        bool is_given = !row->is_tombstone && !row_keeps(row, i);
        size_t added = is_given ? value_append_direct(&columns[i], &row->values[i]) : 0;
        bytes += added;
        ok = added || convert(writer, shard, row, i, error);
    }
    ok = close_row(writer, shard, ok, row->is_tombstone, bytes, error);
    writer->pending.needs_sync |= ok && !writer->options.skip_sync;
    return ok;
}

bool writer_may_misplace(const Writer *writer) {
    return writer->rules.schema->table.key_count > 0 &&
           (writer->options.has_shard || !writer->rules.sharding.is_by_key);
}

bool writer_read_row(Writer *writer, Row *row, Error *error) {
    return router_read_row(&writer->router, row, error) &&
           row_check_nulls(row, &writer->rules.schema->table, error);
}

// Returns the shard that has the row now, or NULL.
static OpenShard *insert(Writer *writer, const Row *row, Error *error) {
    const WriterOptions *options = &writer->options;
    OpenShard *shard =
        router_route(&writer->router, row, options->has_shard ? &options->shard : NULL, error);
    return shard && add_row(writer, row, shard, error) ? shard : NULL;
}

bool writer_insert(Writer *writer, const Row *row, Error *error) {
    OpenShard *shard = insert(writer, row, error);
    ShardingKind kind = writer->rules.sharding.kind;
    if (row->choice == SHARD_ROUTED && (kind == SHARDING_UNSHARDED || kind == SHARDING_MANUAL) &&
        !writer_may_misplace(writer))
        writer->pending.plain_shard = shard;
    return shard != NULL;
}

// The row that chose this shard came with the same options, so it has already asked for a sync.
Column *writer_open_plain(Writer *writer) {
    const OpenShard *shard = writer->pending.plain_shard;
    return shard ? shard->pending.columns : NULL;
}

bool writer_convert_plain(Writer *writer, size_t index, const Value *value, Error *error) {
    OpenShard *shard = writer->pending.plain_shard;
    Column *column = &shard->pending.columns[index];
    size_t before = column_memory(column);
    bool ok = row_convert(value, &writer->rules.schema->table, index, column, error);
    add_bytes(&writer->pending, shard, column_memory(column) - before);
    return ok;
}

bool writer_close_plain(Writer *writer, bool is_whole, size_t bytes, Error *error) {
    return close_row(writer, writer->pending.plain_shard, is_whole, false, bytes, error);
}

bool writer_move(Writer *writer, const Row *row, const Row *tombstone, Error *error) {
    uint64_t before = writer_mark(writer);
    KeyMove move = {.to = insert(writer, row, error)};
    if (!move.to)
        return false;
    move.row = move.to->pending.row_count - 1;
    move.from = insert(writer, tombstone, error);
    if (move.from) {
        move.tombstone = move.from->pending.row_count - 1;
        move.mark = writer_mark(writer);
        if (VECTOR_APPEND(&writer->pending.moves, move))
            return true;
        fail_no_memory(error);
    }
    writer_rollback_to(writer, before);
    return false;
}

uint64_t writer_mark(const Writer *writer) {
    return writer->rows_done + writer->pending.row_count;
}

uint64_t writer_committed_mark(const Writer *writer) {
    return writer->rows_done;
}

void writer_rollback_to(Writer *writer, uint64_t mark) {
    Pending *pending = &writer->pending;
    if (mark <= writer->rows_done) {
        pending_drop(writer);
        return;
    }
    writer->rollbacks += writer_mark(writer) > mark;
    while (pending->moves.count > 0 && pending->moves.items[pending->moves.count - 1].mark > mark)
        pending->moves.count--;
    while (writer_mark(writer) > mark) {
        PendingRun *run = &pending->runs.items[pending->runs.count - 1];
        size_t dropped = size_min(run->row_count, writer_mark(writer) - mark);
        shorten(pending, run->shard, run->shard->pending.row_count - dropped);
        pending->row_count -= dropped;
        run->row_count -= dropped;
        pending->runs.count -= run->row_count == 0;
    }
}

bool writer_has_pending_rows(const Writer *writer) {
    return writer->pending.row_count > 0;
}

size_t writer_pending_shard_count(const Writer *writer) {
    return writer->shards.touched.count;
}

PendingRows writer_pending_rows(const Writer *writer, size_t index) {
    const OpenShard *shard = writer->shards.touched.items[index];
    return (PendingRows){shard->writer.shard.id, &shard->pending};
}

PendingRows writer_newest_rows(const Writer *writer) {
    const OpenShard *shard = writer->pending.runs.items[writer->pending.runs.count - 1].shard;
    return (PendingRows){shard->writer.shard.id, &shard->pending};
}

uint64_t writer_pending_revision(const Writer *writer) {
    return writer->shards.revision + writer->rollbacks;
}

bool writer_check_schema(const Writer *writer, const WalSchema *schema, Error *error) {
    return wal_schema_check_same(writer->rules.schema, schema, writer->store->uri, error);
}
