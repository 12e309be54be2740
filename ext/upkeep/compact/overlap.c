// Gathers the keys of a pass, and probes them with all else that is not in the base table yet.
#include "upkeep/compact/overlap.h"

#include "columnar/key_set.h"
#include "columnar/key_text.h"
#include "memwal/wal/tail.h"
#include "table/rows/key_scan.h"
#include "upkeep/compact/sstable_queue.h"

// Where one key was seen.
typedef struct {
    const ListedSstable *first; // of the pass
    const ListedShard *other;   // a second shard, or NULL
    bool in_preferred;
    bool preferred_too_soon; // its row would land in this pass, and another shard's in a later one
} Sightings;

typedef struct {
    Crew *crew;
    const Schema *schema;
    uint64_t ahead_bytes;
    const ListedSstable *reading;
    KeySet keys;
    VECTOR(Sightings) sightings; // numbered like `keys`
    size_t culprit;
    Buffer culprit_text;
} Overlap;

static void note(Sightings *sightings, const ListedShard *shard) {
    sightings->in_preferred |= shard->is_preferred;
    if (shard != sightings->first->shard)
        sightings->other = shard;
}

static bool visit_taken(void *context, const KeyedRow *row, Error *error) {
    Overlap *overlap = context;
    size_t number;
    if (!key_set_add(&overlap->keys, row->key, &number, error))
        return false;
    if (number == overlap->sightings.count &&
        !VECTOR_APPEND(&overlap->sightings, (Sightings){overlap->reading}))
        return fail_no_memory(error);
    note(&overlap->sightings.items[number], overlap->reading->shard);
    return true;
}

static bool visit_left(void *context, const KeyedRow *row, Error *error) {
    (void)error;
    Overlap *overlap = context;
    Sightings *sightings = &overlap->sightings.items[row->member];
    const ListedShard *shard = overlap->reading->shard;
    sightings->preferred_too_soon |= sightings->first->shard->is_preferred && !shard->is_preferred;
    note(sightings, shard);
    return true;
}

static bool visit_culprit(void *context, const KeyedRow *row, Error *error) {
    Overlap *overlap = context;
    if (!overlap->culprit_text.size && row->member == overlap->culprit) {
        buffer_append_text(&overlap->culprit_text, "the key ");
        key_describe(row->batch, row->row, &overlap->culprit_text);
    }
    return buffer_check(&overlap->culprit_text, error);
}

static bool scan(Overlap *overlap, const SstableList *sstables, KeyVisitor visitor, Error *error) {
    bool *wanted = key_columns_wanted(overlap->schema);
    SstableQueue queue = {overlap->crew, overlap->schema, wanted, sstables,
                          .ahead_bytes = overlap->ahead_bytes};
    SourceBatch rows;
    bool ok = wanted || fail_no_memory(error);
    while (ok && (ok = sstable_queue_next(&queue, &rows, &overlap->reading, error)) && rows.batch)
        ok = batch_scan_keys(&rows, visitor, error);
    sstable_queue_free(&queue);
    free(wanted);
    return ok;
}

// Those that the shard has flushed since the backlog was listed.
static bool scan_newer_sstables(Overlap *overlap, const ListedShard *shard,
                                const Pb__ShardManifest *manifest, Arena *arena, Error *error) {
    for (size_t i = 0; manifest && i < manifest->n_sstables; i++) {
        const Pb__Sstable *entry = manifest->sstables[i];
        if (entry->generation <= shard->last_generation)
            continue;
        const ListedSstable *newer =
            &(ListedSstable){shard, entry->generation,
                             sstable_directory_key(shard->shard, entry->path, arena, error)};
        if (!newer->directory || !scan(overlap, &(SstableList){&newer, 1, 1},
                                       (KeyVisitor){visit_left, overlap, &overlap->keys}, error))
            return false;
    }
    return true;
}

static bool scan_unflushed(Overlap *overlap, const ListedShard *shard, const Schema *key_schema,
                           Error *error) {
    WalTail tail = {.only_read = true};
    Arena arena = {0};
    bool ok = wal_tail_read(&tail, overlap->crew->table, shard->shard, key_schema, error) &&
              scan_newer_sstables(overlap, shard, tail.manifest.message, &arena, error);
    const ListedSstable log = {shard};
    overlap->reading = &log;
    for (size_t i = 0; ok && i < memtable_batch_count(&tail.rows); i++)
        ok = batch_scan_keys(&(SourceBatch){&memtable_batches(&tail.rows)[i]},
                             (KeyVisitor){visit_left, overlap, &overlap->keys}, error);
    overlap->reading = NULL;
    arena_free(&arena);
    wal_tail_free(&tail);
    return ok;
}

// An unflushed row or tombstone would hide the row that another shard's SSTable puts in the base.
static bool scan_all_unflushed(Overlap *overlap, const Backlog *backlog, const PassPlan *plan,
                               Error *error) {
    const Schema *table = overlap->schema;
    Arena arena = {0};
    Schema key_schema;
    Pb__Field **messages = ARENA_ARRAY(&arena, Pb__Field *, table->key_count);
    for (size_t i = 0; messages && i < table->key_count; i++)
        messages[i] = (Pb__Field *)table->key[i]->message;
    bool ok = messages
                  ? schema_build(messages, table->key_count, NULL, 0, &arena, &key_schema, error)
                  : fail_no_memory(error);
    for (size_t i = 0; ok && i < backlog->shards.count; i++) {
        const ListedShard *shard = backlog->shards.items[i];
        bool is_alone = plan->marks.count == 1 && plan->marks.items[0].shard == shard;
        ok = is_alone || scan_unflushed(overlap, shard, &key_schema, error);
    }
    arena_free(&arena);
    return ok;
}

static bool refuse(Overlap *overlap, const CompactRequest *request, Error *error) {
    Sightings *sightings = &overlap->sightings.items[overlap->culprit];
    SstableList holder = {&sightings->first, 1, 1};
    if (request->show_values &&
        !scan(overlap, &holder, (KeyVisitor){visit_culprit, overlap, &overlap->keys}, error))
        return false;
    const char *key = overlap->culprit_text.size ? buffer_text(&overlap->culprit_text) : "a key";
    return fail(
        error, "%s: %s lies in two shards, %s and %s, which have no order between them. %s",
        overlap->crew->table->uri, key ? key : "a key",
        shard_id_format(sightings->first->shard->shard.id).text,
        shard_id_format(sightings->other->shard.id).text,
        sightings->preferred_too_soon
            ? "The preferred shard has to be compacted last, so flush the other, and leave out "
              "the option shard"
            : "Say whose row wins with the option prefer=UUID");
}

bool overlap_check(Crew *crew, const Schema *schema, const Backlog *backlog, const PassPlan *plan,
                   const CompactRequest *request, Error *error) {
    if (!schema->key_count || !plan->taken.count || backlog->shards.count < 2)
        return true;
    Overlap overlap = {crew, schema, request->max_bytes / 2};
    bool ok =
        scan(&overlap, &plan->taken, (KeyVisitor){visit_taken, &overlap}, error) &&
        scan(&overlap, &plan->left, (KeyVisitor){visit_left, &overlap, &overlap.keys}, error) &&
        scan_all_unflushed(&overlap, backlog, plan, error);
    for (; ok && overlap.culprit < overlap.sightings.count; overlap.culprit++) {
        const Sightings *sightings = &overlap.sightings.items[overlap.culprit];
        if (sightings->other && (!sightings->in_preferred || sightings->preferred_too_soon))
            ok = refuse(&overlap, request, error);
    }
    key_set_free(&overlap.keys);
    VECTOR_FREE(&overlap.sightings);
    buffer_free(&overlap.culprit_text);
    return ok;
}
