// The writer and the WAL's tail on a store in memory, without SQLite.
#include "memwal/mem_wal_index.h"
#include "memwal/shard/sharding.h"
#include "memwal/wal/tail.h"
#include "memwal/writer/writer.h"
#include "support/memory_store.h"
#include "upkeep/create/create.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

// A table of (id, value) in two buckets, and two writers of it.
typedef struct {
    MemoryBucket bucket;
    Store *store;
    WalSchema *schema;
    MemWalDirectory directory;
    Writer *ours, *theirs;
    int creates_left;
} Scene;

// Keys by the bucket that they fall in.
enum {
    A1 = 0,
    A2 = 1,
    A3 = 2,
    B1 = 3,
    B2 = 5
};
enum {
    A,
    B
};

static Error error;
#define assert_ok(call) assert_string_equal((call) ? "" : error.message, "")

static int set_up(void **state) {
    Scene *scene = *state = calloc(1, sizeof *scene);
    CreateRequest request = {
        "id INTEGER PRIMARY KEY, value INTEGER", {.buckets = 2}, .with_mem_wal = true};
    Snapshot *snapshot;
    MemWalIndex index;
    scene->store = memory_store_open(&scene->bucket);
    assert_ok(table_create(scene->store, &request, &(Committed){0}, &error));
    assert_ok(snapshot_open(scene->store, NULL, TABLE_READ, &snapshot, &error));
    assert_ok(mem_wal_require(snapshot, &index, &error));
    assert_ok(wal_schema_create(snapshot->manifest.message, &scene->schema, &error));
    scene->directory = index.directory;
    snapshot_release(snapshot);
    scene->ours = writer_create(memory_store_open(&scene->bucket));
    scene->theirs = writer_create(memory_store_open(&scene->bucket));
    return 0;
}

static int tear_down(void **state) {
    Scene *scene = *state;
    writer_free(scene->ours);
    writer_free(scene->theirs);
    wal_schema_free(scene->schema);
    store_close(scene->store);
    memory_bucket_free(&scene->bucket);
    free(scene);
    return 0;
}

static Shard shard_of(const Scene *scene, uint32_t bucket) {
    return (Shard){scene->directory, sharding_bucket_id(bucket)};
}

typedef struct {
    Value values[4];
} TestRow;

static TestRow row_of(int64_t id, bool tombstone) {
    return (TestRow){{{VALUE_INTEGER, .integer = id},
                      {VALUE_NULL},
                      {VALUE_NULL},
                      {VALUE_INTEGER, .integer = tombstone}}};
}

static void begin(const Scene *scene, Writer *writer) {
    assert_ok(writer_begin(writer, scene->schema, &(WriterOptions){0}, &error));
}

static Row read_row(Writer *writer, const TestRow *given) {
    Row row = {given->values};
    assert_ok(writer_read_row(writer, &row, &error));
    return row;
}

static void insert(const Scene *scene, Writer *writer, int64_t id) {
    begin(scene, writer);
    TestRow given = row_of(id, false);
    Row row = read_row(writer, &given);
    assert_ok(writer_insert(writer, &row, &error));
}

static void move(const Scene *scene, int64_t from, int64_t to) {
    begin(scene, scene->ours);
    TestRow given[] = {row_of(to, false), row_of(from, true)};
    Row row = read_row(scene->ours, &given[0]), tombstone = read_row(scene->ours, &given[1]);
    assert_ok(writer_move(scene->ours, &row, &tombstone, &error));
}

static bool commit_if(Writer *writer, CommitCondition *condition) {
    bool wrote = false;
    return writer_commit(writer, condition, &wrote, &error);
}

static bool commit_pending(Writer *writer) {
    return commit_if(writer, NULL);
}

static void commit_row(const Scene *scene, Writer *writer, int64_t id) {
    insert(scene, writer, id);
    assert_ok(commit_pending(writer));
}

static void flush_all(Writer *writer) {
    FlushedSstables flushed = {0};
    assert_ok(writer_flush(writer, TAKE_ALL, (ShardId){0}, &flushed, &error));
    VECTOR_FREE(&flushed);
}

// Such as "1 2|-1", for two batches of which the second holds a tombstone.
static const char *describe(MemTable *rows) {
    static char text[256];
    int length = 0;
    RowSource *source;
    SourceBatch next;
    assert_ok(memtable_source_open(rows, &source, &error));
    for (text[0] = 0; row_source_next(source, &next, &error) && next.batch;) {
        const char *separator = length ? "|" : "";
        for (size_t row = 0; row < next.batch->row_count; row++) {
            length += snprintf(text + length, sizeof text - (size_t)length, "%s%s%d", separator,
                               bitmap_get(next.tombstones, row) ? "-" : "",
                               (int)column_integer(&next.batch->columns[0], row));
            separator = " ";
        }
    }
    row_source_close(source);
    return text;
}

static bool read_tail(const Scene *scene, WalTail *tail, uint32_t bucket) {
    return wal_tail_read(tail, scene->store, shard_of(scene, bucket), &scene->schema->stored,
                         &error);
}

static const char *unflushed(const Scene *scene, uint32_t bucket) {
    WalTail tail = {0};
    assert_ok(read_tail(scene, &tail, bucket));
    const char *text = describe(&tail.rows);
    wal_tail_free(&tail);
    return text;
}

static void a_commit_is_one_entry_for_each_shard(void **state) {
    Scene *scene = *state;
    const int64_t ids[] = {A1, B1, A2, B2, A3};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        insert(scene, scene->ours, ids[i]);
    assert_int_equal(memory_bucket_count(&scene->bucket, "_mem_wal"), 0);
    assert_ok(commit_pending(scene->ours));
    assert_string_equal(unflushed(scene, A), "0 1 2");
    assert_string_equal(unflushed(scene, B), "3 5");
}

static void a_rollback_drops_the_rows_after_its_mark(void **state) {
    Scene *scene = *state;
    insert(scene, scene->ours, A1);
    uint64_t mark = writer_mark(scene->ours), revision = writer_pending_revision(scene->ours);
    insert(scene, scene->ours, B1);
    move(scene, A1, B2);
    assert_int_equal(writer_pending_revision(scene->ours), revision);
    writer_rollback_to(scene->ours, mark);
    assert_int_not_equal(writer_pending_revision(scene->ours), revision);
    assert_int_equal(writer_pending_rows(scene->ours, 0).batch->row_count, 1);
    assert_ok(commit_pending(scene->ours));
    assert_string_equal(unflushed(scene, A), "0");
    assert_int_equal(memory_bucket_count(&scene->bucket, ".binpb"), 1);
}

static void a_memtable_that_was_read_goes_on_with_the_next_entry(void **state) {
    Scene *scene = *state;
    WalTail tail = {0};
    commit_row(scene, scene->ours, A1);
    insert(scene, scene->ours, A2);
    commit_row(scene, scene->ours, A3);
    assert_ok(read_tail(scene, &tail, A));
    assert_string_equal(describe(&tail.rows), "0|1 2");
    commit_row(scene, scene->ours, A2);
    assert_ok(read_tail(scene, &tail, A));
    assert_string_equal(describe(&tail.rows), "1");
    assert_int_equal(tail.rows.row_count, 4);
    wal_tail_free(&tail);
}

// Shard A was read up to this position and no other had rows, however often it is asked.
typedef struct {
    CommitCondition base;
    uint64_t end_of_a;
} ReadTo;

static bool give_ends(CommitCondition *condition, Snapshot *latest, CommitTarget *targets,
                      size_t count, bool afresh, Error *why) {
    (void)latest, (void)afresh, (void)why;
    for (size_t i = 0; i < count; i++)
        targets[i].read_to = shard_id_equal(targets[i].id, sharding_bucket_id(A))
                                 ? ((ReadTo *)condition)->end_of_a
                                 : 0;
    return true;
}

static bool any_row_touches(void *condition, const Batch *rows) {
    (void)condition;
    return rows->row_count > 0;
}

static bool commit_having_read(const Scene *scene, uint64_t end_of_a) {
    return commit_if(scene->ours, &(ReadTo){{give_ends, any_row_touches}, end_of_a}.base);
}

static void rows_added_since_the_read_fail_the_commit_and_evict_nobody(void **state) {
    Scene *scene = *state;
    insert(scene, scene->ours, A1);
    insert(scene, scene->ours, B1);
    commit_row(scene, scene->theirs, B2);
    assert_false(commit_having_read(scene, 0));
    assert_int_equal(error.kind, ERROR_CONFLICT);
    assert_string_equal(unflushed(scene, A), "");
    commit_row(scene, scene->theirs, B1);
    commit_row(scene, scene->ours, B2);
}

static void a_flush_and_an_untouched_shard_are_no_conflict(void **state) {
    Scene *scene = *state;
    commit_row(scene, scene->theirs, A1);
    flush_all(scene->theirs);
    commit_row(scene, scene->theirs, B1);
    insert(scene, scene->ours, A2);
    assert_ok(commit_having_read(scene, 1));
    assert_string_equal(unflushed(scene, A), "1");
}

static void commit_theirs_before_a_claim(StoreRequest *request, void *context) {
    Scene *scene = context;
    if (request->operation != STORE_CREATE)
        return;
    scene->bucket.before = NULL;
    commit_row(scene, scene->theirs, A3);
}

static void rows_added_during_the_claim_fail_the_commit(void **state) {
    Scene *scene = *state;
    commit_row(scene, scene->theirs, A1);
    insert(scene, scene->ours, A2);
    scene->bucket.before = commit_theirs_before_a_claim;
    scene->bucket.context = scene;
    assert_false(commit_having_read(scene, 1));
    assert_int_equal(error.kind, ERROR_CONFLICT);
    assert_string_equal(unflushed(scene, A), "0|2");
}

static bool never_holds(CommitCondition *condition, Snapshot *latest, CommitTarget *targets,
                        size_t count, bool afresh, Error *why) {
    (void)condition, (void)targets, (void)count, (void)afresh;
    return fail_as(why, ERROR_CONFLICT, "version %d", (int)snapshot_version(latest));
}

static void the_base_condition_is_asked_before_any_write(void **state) {
    Scene *scene = *state;
    insert(scene, scene->ours, A1);
    assert_false(commit_if(scene->ours, &(CommitCondition){never_holds}));
    assert_string_equal(error.message, "version 1");
    assert_int_equal(memory_bucket_count(&scene->bucket, "_mem_wal"), 0);
}

static void crash_after_some_entries(StoreRequest *request, void *context) {
    Scene *scene = context;
    if (request->operation == STORE_CREATE && strstr(request->key, "/wal/") &&
        scene->creates_left-- <= 0)
        fail_as(&request->error, ERROR_FAILED, "crashed");
}

static bool commit_only(Scene *scene, int entries) {
    scene->creates_left = entries;
    scene->bucket.before = crash_after_some_entries;
    scene->bucket.context = scene;
    return commit_pending(scene->ours);
}

static void a_new_key_is_stored_before_the_tombstone_in_either_direction(void **state) {
    Scene *scene = *state;
    insert(scene, scene->ours, A2);
    move(scene, A1, B1);
    assert_false(commit_only(scene, 1));
    assert_string_equal(unflushed(scene, A), "");
    assert_string_equal(unflushed(scene, B), "3");
    move(scene, B2, A3);
    assert_false(commit_only(scene, 1));
    assert_string_equal(unflushed(scene, A), "2");
    assert_string_equal(unflushed(scene, B), "3");
}

static void keys_that_cross_take_two_entries_in_each_shard(void **state) {
    Scene *scene = *state;
    move(scene, A2, B1);
    move(scene, B2, A3);
    insert(scene, scene->ours, A1);
    insert(scene, scene->ours, B2);
    assert_ok(commit_pending(scene->ours));
    assert_string_equal(unflushed(scene, A), "2 0|-1");
    assert_string_equal(unflushed(scene, B), "3|-5 5");
}

static void a_key_is_reused_only_after_its_row_has_arrived_elsewhere(void **state) {
    Scene *scene = *state;
    move(scene, A2, B1);
    move(scene, B2, A2);
    assert_ok(commit_pending(scene->ours));
    assert_string_equal(unflushed(scene, A), "-1 1");
    assert_string_equal(unflushed(scene, B), "3|-5");
    move(scene, A2, B1);
    move(scene, B2, A2);
    assert_false(commit_only(scene, 2));
    assert_string_equal(unflushed(scene, A), "-1 1|-1 1");
    assert_string_equal(unflushed(scene, B), "3|-5|3");
}

enum {
    LONG_HISTORY = 150
};

static void make_long_history(const Scene *scene, WalTail *tail) {
    for (int i = 0; i < LONG_HISTORY; i++)
        commit_row(scene, scene->ours, A1);
    flush_all(scene->ours);
    assert_ok(read_tail(scene, tail, A));
}

static void delete_entry(Scene *scene, uint64_t position) {
    memory_bucket_delete(&scene->bucket, wal_entry_key(shard_of(scene, A), position).text);
}

static void a_kept_tail_lists_nothing_and_reads_only_what_is_new(void **state) {
    Scene *scene = *state;
    WalTail tail = {0};
    make_long_history(scene, &tail);
    for (size_t round = 0; round < 3; round++) {
        if (round == 2)
            flush_all(scene->ours);
        for (int i = 0; i < 20; i++)
            commit_row(scene, scene->ours, A2);
        memset(scene->bucket.requests, 0, sizeof scene->bucket.requests);
        assert_ok(read_tail(scene, &tail, A));
        assert_int_equal(scene->bucket.requests[STORE_LIST], 0);
        assert_in_range(scene->bucket.requests[STORE_READ], 20, 22);
        assert_int_equal(tail.rows.row_count, round == 1 ? 40 : 20);
    }
    wal_tail_free(&tail);
}

static void a_kept_tail_does_not_take_a_gap_for_the_end(void **state) {
    Scene *scene = *state;
    WalTail tail = {0};
    make_long_history(scene, &tail);
    for (uint64_t i = 1; i <= 20; i++) {
        commit_row(scene, scene->ours, A2);
        if (i < 12)
            delete_entry(scene, LONG_HISTORY + i);
    }
    assert_false(read_tail(scene, &tail, A));
    assert_non_null(strstr(error.message, "entry 151 is missing"));
}

static void flush_and_vacuum(Scene *scene) {
    for (int i = 0; i < 300; i++)
        commit_row(scene, scene->ours, A2);
    flush_all(scene->ours);
    for (uint64_t position = 1; position < LONG_HISTORY + 300; position++)
        delete_entry(scene, position);
    commit_row(scene, scene->ours, A3);
}

static void a_kept_tail_does_not_take_a_vacuum_for_the_end(void **state) {
    Scene *scene = *state;
    WalTail tail = {0};
    make_long_history(scene, &tail);
    flush_and_vacuum(scene);
    assert_ok(read_tail(scene, &tail, A));
    assert_string_equal(describe(&tail.rows), "2");
    wal_tail_free(&tail);
}

static void vacuum_before_a_read(StoreRequest *request, void *context) {
    Scene *scene = context;
    if (request->operation != STORE_READ || !strstr(request->key, "/wal/"))
        return;
    scene->bucket.before = NULL;
    flush_and_vacuum(scene);
}

static void entries_that_are_vacuumed_while_they_are_read_are_no_gap(void **state) {
    Scene *scene = *state;
    for (int i = 0; i < LONG_HISTORY; i++)
        commit_row(scene, scene->ours, A1);
    scene->bucket.before = vacuum_before_a_read;
    scene->bucket.context = scene;
    assert_string_equal(unflushed(scene, A), "2");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_commit_is_one_entry_for_each_shard),
        TEST(a_rollback_drops_the_rows_after_its_mark),
        TEST(a_memtable_that_was_read_goes_on_with_the_next_entry),
        TEST(rows_added_since_the_read_fail_the_commit_and_evict_nobody),
        TEST(a_flush_and_an_untouched_shard_are_no_conflict),
        TEST(rows_added_during_the_claim_fail_the_commit),
        TEST(the_base_condition_is_asked_before_any_write),
        TEST(a_new_key_is_stored_before_the_tombstone_in_either_direction),
        TEST(keys_that_cross_take_two_entries_in_each_shard),
        TEST(a_key_is_reused_only_after_its_row_has_arrived_elsewhere),
        TEST(a_kept_tail_lists_nothing_and_reads_only_what_is_new),
        TEST(a_kept_tail_does_not_take_a_gap_for_the_end),
        TEST(a_kept_tail_does_not_take_a_vacuum_for_the_end),
        TEST(entries_that_are_vacuumed_while_they_are_read_are_no_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
