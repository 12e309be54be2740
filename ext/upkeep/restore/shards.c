// Works out what a restore does to the rows of the shards, and keeps that true until the commit.
#include "upkeep/restore/shards.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/publish.h"
#include "memwal/sstable/receipt.h"

#include <inttypes.h>

enum {
    MANIFEST_ATTEMPTS = 64
};

// An SSTable that was not measured has a row at least.
static uint64_t rows_between(const Pb__ShardManifest *shard, uint64_t above, uint64_t up_to) {
    uint64_t rows = 0;
    for (size_t i = 0; i < shard->n_sstables; i++)
        if (shard->sstables[i]->generation > above && shard->sstables[i]->generation <= up_to)
            rows += size_min(size_max(shard->sstables[i]->physical_rows, 1), INT64_MAX - rows);
    return rows;
}

static bool shares_mem_wal(const ShardRestore *plan) {
    return plan->now.details && !plan->leaves;
}

static uint64_t mark_now(const ShardRestore *plan, ShardId shard) {
    return shares_mem_wal(plan) ? mem_wal_mark(&plan->now, shard) : UINT64_MAX;
}

// A mark goes over the generations that are gone, or no reader could use the table. A gap that the
// base has too is damage, and stays for a repair.
static bool count_kept(ShardRestore *plan, const ShardStock *stock, Error *error) {
    const Pb__ShardManifest *shard = stock->manifest.message;
    ShardId id = stock->manifest.shard.id;
    uint64_t mark = mem_wal_mark(&plan->then, id), before = mark_now(plan, id);
    GenerationGap gap = generation_gap_above(generation_gap_before(shard, 0), mark);
    uint64_t passed = size_min(gap.last, before);
    if (passed > mark) {
        plan->rows.lost_generations += passed - mark;
        mark = passed;
        if (!VECTOR_APPEND(&plan->raised, ((CompactionMark){id, mark})))
            return fail_no_memory(error);
    }
    plan->changes_marks |= mark != before;
    plan->rows.returned_rows +=
        rows_between(shard, mark, before) + (shares_mem_wal(plan) ? 0 : stock->unflushed_rows);
    plan->rows.pending_rows += rows_between(shard, mark, UINT64_MAX) + stock->unflushed_rows;
    return true;
}

static bool is_kept(const ShardRestore *plan, ShardId shard) {
    for (size_t i = 0; i < plan->kept.shards.count; i++)
        if (shard_id_equal(plan->kept.shards.items[i].manifest.shard.id, shard))
            return true;
    return false;
}

// The mark of a shard that is gone would hide what Lance flushes into a new one. A mark that the
// base has too may be a clone's, which never had the shard.
static bool note_gone_shards(ShardRestore *plan, Error *error) {
    plan->lacks_shards = plan->then.details && !shares_mem_wal(plan) && !plan->kept.shards.count;
    for (size_t i = 0; i < plan->then.mark_count; i++) {
        CompactionMark mark = plan->then.marks[i];
        if (mark.generation == mark_now(plan, mark.shard) || is_kept(plan, mark.shard))
            continue;
        plan->lacks_shards = true;
        if (!VECTOR_APPEND(&plan->raised, ((CompactionMark){mark.shard})))
            return fail_no_memory(error);
    }
    return true;
}

static bool count_rows(ShardRestore *plan, Error *error) {
    Store *store = plan->base->store;
    plan->rows = (RowFates){plan->now.details || plan->then.details};
    plan->raised.count = 0;
    if ((plan->leaves && !stock_take(&plan->left, store, plan->now.directory, error)) ||
        (plan->then.details && !stock_take(&plan->kept, store, plan->then.directory, error)))
        return false;
    plan->rows.lost_rows = plan->left.unflushed_rows;
    for (size_t i = 0; i < plan->left.shards.count; i++) {
        const ShardManifest *shard = &plan->left.shards.items[i].manifest;
        plan->rows.lost_rows +=
            rows_between(shard->message, mem_wal_mark(&plan->now, shard->shard.id), UINT64_MAX);
    }
    for (size_t i = 0; i < plan->kept.shards.count; i++)
        if (!count_kept(plan, &plan->kept.shards.items[i], error))
            return false;
    return note_gone_shards(plan, error);
}

static bool refuse_loss(const ShardRestore *plan, Error *error) {
    return fail(error,
                "%s: version %" PRIu64 " %s. To restore it all the same, add accept_loss=true",
                plan->base->store->uri, snapshot_version(plan->target), error->message);
}

static const Pb__Field *field_with_id(const Snapshot *version, int32_t id) {
    const Field *field = schema_find_by_id(&version->schema, id);
    return field ? field->message : NULL;
}

// Pending rows were checked only against the columns of the MemWAL's last version.
static bool check_rows_fit(const ShardRestore *plan, Error *error) {
    const Pb__Manifest *then = plan->target->manifest.message,
                       *now = plan->last_user->manifest.message;
    for (size_t i = 0; i < then->n_fields; i++) {
        const Pb__Field *old = then->fields[i], *new = field_with_id(plan->last_user, old->id);
        if (new ? strcmp(old->logical_type, new->logical_type) != 0 ||
                      (new->nullable && !old->nullable) || old->primary_key != new->primary_key
                : !old->nullable &&
                      (old->parent_id < 0 || field_with_id(plan->last_user, old->parent_id)))
            return fail(error,
                        "%s: column \"%s\" of version %" PRIu64 " may not fit the %" PRIu64
                        " rows that would be pending. %s",
                        plan->base->store->uri, old->name, then->version, plan->rows.pending_rows,
                        shares_mem_wal(plan) ? "Flush, compact and vacuum first"
                                             : "Restore the last version with that MemWAL first");
    }
    for (size_t i = 0; !plan->accept_loss && i < now->n_fields; i++) {
        if (field_with_id(plan->target, now->fields[i]->id))
            continue;
        fail(error,
             "has no column \"%s\", so %" PRIu64 " pending rows would lose their values in it",
             now->fields[i]->name, plan->rows.pending_rows);
        return refuse_loss(plan, error);
    }
    return true;
}

static bool judge(const ShardRestore *plan, Error *error) {
    const RowFates *rows = &plan->rows;
    if (rows->pending_rows && !check_rows_fit(plan, error))
        return false;
    const char *unlisted = plan->left.unlisted.text;
    if (plan->accept_loss ||
        (!rows->lost_rows && !rows->lost_generations && !plan->lacks_shards && !*unlisted))
        return true;
    if (*unlisted)
        fail(error,
             "does not have this MemWAL, and %s has SSTables but no manifest, so their rows would "
             "be lost",
             unlisted);
    else if (rows->lost_rows)
        fail(error, "does not have this MemWAL, so its %" PRIu64 " pending rows would be lost",
             rows->lost_rows);
    else if (plan->lacks_shards)
        fail(error,
             "has a MemWAL whose shards are gone, so any pending rows of it would be missing");
    else
        fail(error,
             "lacks the rows of %" PRIu64 " SSTables that have since been compacted and vacuumed, "
             "so they would be lost",
             rows->lost_generations);
    return refuse_loss(plan, error);
}

bool shard_restore_plan(ShardRestore *plan, Error *error) {
    if (!mem_wal_index_read(&plan->base->manifest, &plan->now, error) ||
        !mem_wal_index_read(&plan->target->manifest, &plan->then, error))
        return false;
    plan->leaves =
        plan->now.details &&
        (!plan->then.details || strcmp(plan->now.directory.name, plan->then.directory.name) != 0);
    // The history would look as if an older Lance had erased the id, which readers refuse.
    if (plan->leaves && plan->then.details && !mem_wal_directory_has_id(&plan->then.directory))
        return fail(error,
                    "%s: version %" PRIu64
                    " has an earlier MemWAL. Turn the present one off first, "
                    "with lance_disable_mem_wal",
                    plan->base->store->uri, snapshot_version(plan->target));
    bool ok = (!plan->then.details || shard_restore_find_last_user(plan, error)) &&
              count_rows(plan, error);
    for (size_t i = 0; ok && plan->target != plan->base && i < plan->kept.shards.count; i++)
        ok = shard_restore_check_same(plan, &plan->kept.shards.items[i].manifest, error);
    return ok && judge(plan, error);
}

// A vacuum trims a list by making the next manifest, and looks for our tag before each try. So it
// either has trimmed before this manifest, or sees the tag.
static bool overtake_vacuums(Store *store, Shard shard, Error *error) {
    Arena memory = {0};
    ShardManifest latest;
    bool ok = false;
    for (int attempt = 0; !ok && attempt < MANIFEST_ATTEMPTS; attempt++) {
        ok = shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, &memory, &latest, error);
        if (ok && latest.message) {
            Pb__ShardManifest next = *latest.message;
            ok = shard_manifest_publish(store, &latest, &next, &(Publication){0}, error);
        }
        if (!ok && error->kind != ERROR_TAKEN)
            break;
    }
    arena_free(&memory);
    return ok;
}

// A receipt would date the next compaction of its SSTable by the earlier one.
static bool remove_receipts(Store *store, const ShardManifest *shard, uint64_t above,
                            Error *error) {
    ReceiptList directories = {0};
    Arena memory = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < shard->message->n_sstables; i++) {
        const Pb__Sstable *entry = shard->message->sstables[i];
        const char *key = sstable_directory_key(shard->shard, entry->path, &memory, error);
        ok = key && (entry->generation <= above || VECTOR_APPEND(&directories, key) ||
                     fail_no_memory(error));
    }
    ok = ok && receipts_remove(store, directories.items, directories.count, error);
    VECTOR_FREE(&directories);
    arena_free(&memory);
    return ok;
}

bool shard_restore_secure(ShardRestore *plan, Error *error) {
    Store *store = plan->base->store;
    if (plan->leaves && !shards_seal(store, &plan->now, error))
        return false;
    for (size_t i = 0; i < plan->kept.shards.count; i++) {
        const ShardManifest *shard = &plan->kept.shards.items[i].manifest;
        uint64_t then = mem_wal_mark(&plan->then, shard->shard.id);
        uint64_t now = mark_now(plan, shard->shard.id);
        if ((then < now && !overtake_vacuums(store, shard->shard, error)) ||
            (then != now && !remove_receipts(store, shard, size_min(then, now), error)))
            return false;
    }
    return count_rows(plan, error) && judge(plan, error);
}

static bool raise_marks(const ShardRestore *plan, Pb__MemWalDetails *details, Arena *arena,
                        Error *error) {
    size_t count = 0, raised = plan->raised.count;
    Pb__ShardGeneration **all =
        ARENA_ARRAY(arena, Pb__ShardGeneration *, details->n_compacted + raised);
    Pb__ShardGeneration *marks = ARENA_ARRAY(arena, Pb__ShardGeneration, raised);
    Pb__Uuid *ids = ARENA_ARRAY(arena, Pb__Uuid, raised);
    if (!all || !marks || !ids)
        return fail_no_memory(error);
    for (size_t i = 0; i < details->n_compacted; i++) {
        ShardId id;
        bool stays = shard_id_from_message(details->compacted[i]->shard_id, &id);
        for (size_t j = 0; stays && j < raised; j++)
            stays = !shard_id_equal(id, plan->raised.items[j].shard);
        if (stays)
            all[count++] = details->compacted[i];
    }
    for (size_t i = 0; i < raised; i++) {
        CompactionMark *mark = &plan->raised.items[i];
        ids[i] = shard_id_to_message(&mark->shard);
        marks[i] = (Pb__ShardGeneration)PB__SHARD_GENERATION__INIT;
        marks[i].has_generation = true;
        marks[i].shard_id = &ids[i];
        marks[i].generation = mark->generation;
        if (mark->generation)
            all[count++] = &marks[i];
    }
    details->compacted = all;
    details->n_compacted = count;
    return true;
}

// The entry's time says since when the marks have stood, and a vacuum goes by it.
bool shard_restore_apply(const ShardRestore *plan, NextVersion *next, Error *error) {
    if (!plan->changes_marks && !plan->raised.count)
        return true;
    Pb__MemWalDetails details = *plan->then.details;
    return (!plan->raised.count || raise_marks(plan, &details, &next->memory, error)) &&
           next_version_set_mem_wal(next, &details, error);
}

void shard_restore_free(ShardRestore *plan) {
    snapshot_release(plan->last_user);
    stock_free(&plan->left);
    stock_free(&plan->kept);
    VECTOR_FREE(&plan->raised);
}
