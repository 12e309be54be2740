// Gathers the keys of a pass, and probes them with all else that is not in the base table yet.
#include "upkeep/compact/pass.h"

#include "memwal/wal/tail.h"
#include "table/rows/repeated_keys.h"

// The marks of a key's rows. Their holders are shards.
enum {
    IN_PREFERRED = 1,
    LEFT_IN_ANOTHER = 2, // for a later pass, in a shard that is not the preferred one
};

typedef struct {
    Crew *crew;
    const Schema *schema;
    const Backlog *backlog;
    const PassPlan *plan;
    const CompactRequest *request;
    KeySearch search;
    size_t culprit;
    Buffer culprit_text;
} Overlap;

static void start_shard(Overlap *overlap, const ListedShard *shard, bool is_taken) {
    overlap->search.holder = shard;
    overlap->search.marks = shard->is_preferred ? IN_PREFERRED : is_taken ? 0 : LEFT_IN_ANOTHER;
}

static bool visit_culprit(void *context, const KeyedRow *row, Error *error) {
    Overlap *overlap = context;
    if (!overlap->culprit_text.size && row->member == overlap->culprit)
        keyed_row_name(row, true, &overlap->culprit_text);
    return buffer_check(&overlap->culprit_text, error);
}

static bool scan(Overlap *overlap, const SstableList *sstables, KeyVisitor visitor, Error *error) {
    bool *wanted = key_columns_wanted(overlap->schema);
    SstableQueue queue = {{overlap->crew, .ahead_bytes = overlap->request->max_bytes / 2},
                          overlap->schema,
                          wanted,
                          sstables};
    SourceBatch rows;
    const ListedSstable *from;
    bool ok = wanted || fail_no_memory(error);
    while (ok && (ok = sstable_queue_next(&queue, &rows, &from, error)) && rows.batch) {
        start_shard(overlap, from->shard, sstables == &overlap->plan->taken);
        ok = batch_scan_keys(&rows, visitor, error);
    }
    sstable_queue_free(&queue);
    free(wanted);
    return ok;
}

// Those that the shard has flushed since the backlog was listed.
static bool scan_newer_sstables(Overlap *overlap, const ListedShard *shard,
                                const Pb__ShardManifest *manifest, Arena *arena, Error *error) {
    for (size_t i = 0; manifest && i < manifest->n_sstables; i++) {
        const Pb__Sstable *entry = manifest->sstables[i];
        if (entry->generation <= shard->generations.last)
            continue;
        const ListedSstable *newer =
            &(ListedSstable){shard, entry->generation,
                             sstable_directory_key(shard->shard, entry->path, arena, error)};
        if (!newer->directory || !scan(overlap, &(SstableList){&newer, 1, 1},
                                       key_search_visitor(&overlap->search, true), error))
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
    start_shard(overlap, shard, false);
    for (size_t i = 0; ok && i < memtable_batch_count(&tail.rows); i++)
        ok = batch_scan_keys(&(SourceBatch){&memtable_batches(&tail.rows)[i]},
                             key_search_visitor(&overlap->search, true), error);
    arena_free(&arena);
    wal_tail_free(&tail);
    return ok;
}

// An unflushed row or tombstone would hide the row that another shard's SSTable puts in the base.
static bool scan_all_unflushed(Overlap *overlap, Error *error) {
    const Backlog *backlog = overlap->backlog;
    const PassPlan *plan = overlap->plan;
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

static bool refuse(Overlap *overlap, const KeySighting *sighting, bool is_too_soon, Error *error) {
    const ListedShard *first = sighting->first, *other = sighting->other;
    if (overlap->request->show_values &&
        !scan(overlap, &overlap->plan->taken,
              (KeyVisitor){visit_culprit, overlap, &overlap->search.keys}, error))
        return false;
    const char *key = overlap->culprit_text.size ? buffer_text(&overlap->culprit_text) : "a key";
    return fail(
        error, "%s: %s lies in two shards, %s and %s, which have no order between them. %s",
        overlap->crew->table->uri, key ? key : "a key", shard_id_format(first->shard.id).text,
        shard_id_format(other->shard.id).text,
        is_too_soon
            ? "The preferred shard has to be compacted last, so flush the other, and leave out "
              "the option shard"
            : "Say whose row wins with the option prefer=UUID");
}

static bool read_and_judge(KeySearch *search, Error *error) {
    Overlap *overlap = search->context;
    if (!scan(overlap, &overlap->plan->taken, key_search_visitor(search, false), error) ||
        !scan(overlap, &overlap->plan->left, key_search_visitor(search, true), error) ||
        !scan_all_unflushed(overlap, error))
        return false;
    for (; overlap->culprit < search->sightings.count; overlap->culprit++) {
        const KeySighting *sighting = &search->sightings.items[overlap->culprit];
        // The preferred row would land in this pass, and another shard's in a later one.
        bool is_too_soon = ((const ListedShard *)sighting->first)->is_preferred &&
                           (sighting->marks & LEFT_IN_ANOTHER);
        if (sighting->other && (!(sighting->marks & IN_PREFERRED) || is_too_soon))
            return refuse(overlap, sighting, is_too_soon, error);
    }
    return true;
}

bool overlap_check(Crew *crew, const Schema *schema, const Backlog *backlog, const PassPlan *plan,
                   const CompactRequest *request, Error *error) {
    if (!schema->key_count || !plan->taken.count || backlog->shards.count < 2)
        return true;
    Overlap overlap = {crew, schema, backlog, plan, request, {&overlap, read_and_judge}};
    bool ok = key_search_run(&overlap.search, error);
    buffer_free(&overlap.culprit_text);
    return ok;
}
