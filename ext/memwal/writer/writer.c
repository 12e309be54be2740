// Makes and frees a Writer, and starts and abandons its transactions.
#include "memwal/writer/state.h"

Writer *writer_create(Store *store) {
    Writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        store_close(store);
        return NULL;
    }
    writer->store = store;
    writer->shards = (ShardSet){.store = store, .rules = &writer->rules};
    writer->router.shards = &writer->shards;
    return writer;
}

void writer_free(Writer *writer) {
    writer_rollback(writer);
    shard_set_free(&writer->shards);
    router_reset(&writer->router);
    write_rules_free(&writer->rules);
    store_close(writer->store);
    free(writer);
}

Store *writer_store(const Writer *writer) {
    return writer->store;
}

Snapshot *writer_snapshot(const Writer *writer) {
    return writer->rules.snapshot;
}

const WriterOptions *writer_options(const Writer *writer) {
    return &writer->options;
}

void writer_drop_memtables(Writer *writer) {
    pending_drop(writer);
    shard_set_drop_memtables(&writer->shards);
    writer->flush_owed = false;
}

void writer_rollback(Writer *writer) {
    pending_drop(writer);
}

// Where requests are dear, the writer reads the version that it is about to need anyway.
bool writer_open_snapshot(Writer *writer, Snapshot **snapshot, Error *error) {
    if (!writer->store->traits.cheap_requests && !writer_has_pending_rows(writer)) {
        if (writer_verify(writer, NULL, 0, error)) {
            *snapshot = snapshot_retain(writer->rules.snapshot);
            return true;
        }
        if (error_ends_query(error))
            return false;
    }
    return snapshot_open(writer->store, NULL, TABLE_READ, snapshot, error);
}

// While rows are pending the writer must keep its rules, and their commit checks the table anyway.
bool writer_check(Writer *writer, const WalSchema *schema, const WriterOptions *options,
                  Error *error) {
    bool looks = !writer_has_pending_rows(writer) && writer_should_look_first(writer);
    return (!looks || writer_verify(writer, NULL, 0, error)) &&
           wal_schema_check_same(writer->rules.schema, schema, writer->store->uri, error) &&
           (!options->has_shard || router_check_choosable(&writer->router, error));
}

bool writer_begin(Writer *writer, const WalSchema *schema, const WriterOptions *options,
                  Error *error) {
    bool starts = !writer_has_pending_rows(writer);
    writer->options = *options;
    writer->pending.plain_shard = NULL;
    if (starts && writer_should_look_first(writer) && !writer_verify(writer, NULL, 0, error))
        return false;
    // The table may have been opened later than our last look.
    if (starts && !wal_schema_matches(writer->rules.schema, schema) &&
        !writer_refresh(writer, error))
        return false;
    if (starts && writer->flush_owed && !writer_flush_excess(writer, error))
        return fail_within(error, "no rows are accepted until the automatic flush succeeds");
    // Last, since a flush too may take up a newer version.
    return wal_schema_check_same(writer->rules.schema, schema, writer->store->uri, error);
}
