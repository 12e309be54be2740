// Gathers the keys of a pass, and probes them with those of every other pending SSTable.
#include "memwal/upkeep/compact/overlap.h"

#include "columnar/key_set.h"
#include "columnar/key_text.h"
#include "memwal/upkeep/compact/sstable_queue.h"
#include "table/rows/key_scan.h"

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

static bool refuse(Overlap *overlap, const CompactRequest *request, Error *error) {
    Sightings *sightings = &overlap->sightings.items[overlap->culprit];
    SstableList holder = {&sightings->first, 1, 1};
    if (request->show_values &&
        !scan(overlap, &holder, (KeyVisitor){visit_culprit, overlap, &overlap->keys}, error))
        return false;
    const char *key = overlap->culprit_text.size ? buffer_text(&overlap->culprit_text) : "a key";
    return fail(error, "%s: %s lies in two shards, %s and %s, which have no order between them. %s",
                overlap->crew->table->uri, key ? key : "a key",
                shard_id_format(sightings->first->shard->shard.id).text,
                shard_id_format(sightings->other->shard.id).text,
                sightings->preferred_too_soon
                    ? "The preferred shard has to be compacted last, so leave out the option shard"
                    : "Say whose row wins with the option prefer=UUID");
}

static bool has_two_shards(const PassPlan *plan) {
    const ListedShard *first = plan->taken.items[0]->shard;
    const SstableList *left = &plan->left;
    return plan->taken.items[plan->taken.count - 1]->shard != first ||
           (left->count &&
            (left->items[0]->shard != first || left->items[left->count - 1]->shard != first));
}

bool overlap_check(Crew *crew, const Schema *schema, const PassPlan *plan,
                   const CompactRequest *request, Error *error) {
    if (!schema->key_count || !plan->taken.count || !has_two_shards(plan))
        return true;
    Overlap overlap = {crew, schema, request->max_bytes / 2};
    bool ok = scan(&overlap, &plan->taken, (KeyVisitor){visit_taken, &overlap}, error) &&
              scan(&overlap, &plan->left, (KeyVisitor){visit_left, &overlap, &overlap.keys}, error);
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
