// Works out what a shard's lost manifests said. They may have claimed it, flushed SSTables, and let
// a vacuum take WAL entries. The cursor never moves past rows that no SSTable is shown to hold.
#include "upkeep/repair/shard/shard.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/publish.h"
#include "memwal/sstable/contents.h"
#include "util/order.h"

enum {
    MOST_LOST_MANIFESTS = 64 // a hint that is further ahead is garbage
};

typedef struct {
    ShardRepair *shard;
    NumberedNodes directories; // of SSTables that the state does not know, by generation
    VECTOR(Pb__Sstable *) listed;
    bool is_aligned;  // the entries after the cursor begin the next generation
    bool may_repeat;  // some of them may be in an SSTable as well
    bool trusts_none; // of those directories, since a stopped backup may have brought them
    size_t adopted;
    const char *obstacle;
} Recovery;

static bool parse_directory(const char *name, uint64_t *generation) {
    DirectoryName plain;
    return node_directory_name(&(Node){.name = name, .is_directory = strchr(name, '/')}, &plain) &&
           sstable_directory_name_parse(plain.text, generation);
}

// The place of the first entry after the cursor that has rows or is damaged.
static size_t next_entry(const ShardRepair *shard) {
    const Log *log = &shard->log;
    size_t place = log_above(log, shard->state.replay_after);
    while (place < log->entries.count && log->entries.items[place].state == LOG_SOUND &&
           !log->entries.items[place].rows)
        place++;
    return place;
}

// A vacuum takes only flushed entries, and the oldest first.
static void pass_vacuumed(Recovery *recovery) {
    ShardRepair *shard = recovery->shard;
    for (size_t place; (place = next_entry(shard)) < shard->log.entries.count;) {
        const LogEntry *entry = &shard->log.entries.items[place];
        if (entry->state != LOG_GONE && entry->state != LOG_EMPTIED)
            return;
        shard->state.replay_after = entry->last;
        recovery->is_aligned = false;
    }
}

// Moves the cursor over the entries that name this generation or an earlier one.
static void pass_named(ShardRepair *shard, uint64_t generation) {
    for (size_t place; (place = next_entry(shard)) < shard->log.entries.count;) {
        const LogEntry *entry = &shard->log.entries.items[place];
        if (!entry->generation || entry->generation > generation)
            return;
        shard->state.replay_after = entry->position;
    }
}

// Moves the cursor if the entries after it add up to exactly so many rows.
static bool pass_rows(ShardRepair *shard, uint64_t rows) {
    const Log *log = &shard->log;
    uint64_t sum = 0;
    for (size_t i = next_entry(shard); i < log->entries.count && sum < rows; i++) {
        if (log->entries.items[i].state != LOG_SOUND)
            return false;
        sum += log->entries.items[i].rows;
        if (sum == rows)
            shard->state.replay_after = log->entries.items[i].position;
    }
    return sum == rows;
}

static uint64_t rows_that_name(const ShardRepair *shard, uint64_t generation) {
    uint64_t rows = 0;
    for (size_t i = next_entry(shard); i < shard->log.entries.count; i++)
        if (shard->log.entries.items[i].generation == generation)
            rows += shard->log.entries.items[i].rows;
    return rows;
}

// Leaves `*found` NULL unless exactly one directory of the generation has whole rows.
static bool find_sstable(Recovery *recovery, uint64_t generation, Pb__Sstable **found,
                         Error *error) {
    ShardRepair *shard = recovery->shard;
    const ShardManifest listing = {shard->shard, .message = &shard->state};
    size_t whole = 0;
    *found = NULL;
    for (size_t i = 0; !recovery->trusts_none && i < recovery->directories.count; i++) {
        DirectoryName name;
        if (recovery->directories.items[i].number != generation ||
            !node_directory_name(recovery->directories.items[i].node, &name))
            continue;
        Pb__Sstable *entry = ARENA_ARRAY(&shard->plan->memory, Pb__Sstable, 1);
        char *path = shard_text(shard, "%s", name.text);
        if (!entry || !path)
            return fail_no_memory(error);
        *entry = (Pb__Sstable)PB__SSTABLE__INIT;
        entry->has_generation = entry->has_physical_rows = true;
        entry->generation = generation;
        entry->path = path;
        SstableState state;
        if (!sstable_examine(shard, entry, &state, error))
            return false;
        if (state != SSTABLE_SOUND && state != SSTABLE_INDEX_DAMAGED)
            continue;
        SstableContents contents = {0};
        SstableCommit flush;
        bool ok = sstable_commit(&contents, shard->plan->store, &(ShardSstable){&listing, entry}, 0,
                                 1, &flush, error);
        sstable_contents_free(&contents);
        if (!ok)
            return false;
        entry->physical_rows = flush.physical_rows.value;
        *found = whole++ || flush.physical_rows.unknown || !entry->physical_rows ? NULL : entry;
    }
    return true;
}

// The lowest that has a directory and is not below `generation`, or 0.
static uint64_t next_directory(const Recovery *recovery, uint64_t generation) {
    const NumberedNodes *all = &recovery->directories;
    size_t place = count_below_u64(all->items, all->count, sizeof *all->items, generation);
    return place < all->count ? all->items[place].number : 0;
}

// Leaves the state's generation as it is if the WAL is to give the rest.
static bool take_generation(Recovery *recovery, Error *error) {
    ShardRepair *shard = recovery->shard;
    uint64_t generation = shard->state.current_generation;
    uint64_t next = next_directory(recovery, generation);
    bool is_compacted = generation <= shard->mark;
    Pb__Sstable *entry;
    if (!is_compacted && !next)
        return true;
    if (!find_sstable(recovery, generation, &entry, error))
        return false;
    pass_vacuumed(recovery);
    if (!entry || !recovery->is_aligned || !pass_rows(shard, entry->physical_rows)) {
        // The SSTable of a flush that failed may lack later entries that name it.
        bool holds_named = entry && rows_that_name(shard, generation) <= entry->physical_rows;
        if (!is_compacted && (recovery->is_aligned || (entry && !holds_named)))
            return true;
        if (!is_compacted && !entry) {
            recovery->obstacle =
                recovery->trusts_none
                    ? "its SSTables may be those of a backup that was stopped here, and the WAL "
                      "cannot take their place"
                    : "WAL entries are gone, and the SSTables that should have their "
                      "rows are damaged too or cannot be told apart";
            return true;
        }
        if (!entry && next != generation)
            generation = next ? size_min(next - 1, shard->mark) : shard->mark;
        pass_named(shard, generation);
        recovery->is_aligned = false;
        recovery->may_repeat = true;
    }
    shard->state.current_generation = generation + 1;
    recovery->adopted += entry != NULL;
    return !entry || VECTOR_APPEND(&recovery->listed, entry) || fail_no_memory(error);
}

// Such a mark says nothing about the shard's own generations.
static bool check_mark_is_own(Recovery *recovery, Error *error) {
    ShardRepair *shard = recovery->shard;
    Manifest oldest = {0};
    MemWalIndex index;
    uint64_t operation = 0;
    if (shard->mark < shard->state.current_generation)
        return true;
    bool ok = table_open_oldest(shard->plan->store, &oldest, error) &&
              mem_wal_index_read(&oldest, &index, error) &&
              manifest_operation(&oldest, &operation, error);
    const uint64_t *mark = ok ? mem_wal_compacted_generation(&index, shard->shard.id) : NULL;
    if (mark && *mark >= shard->state.current_generation &&
        (operation == OPERATION_CLONE || oldest.message->n_base_paths))
        recovery->obstacle = "the table is a clone, so its compaction mark does not show which of "
                             "the shard's rows are in the base table";
    manifest_close(&oldest);
    return ok || !error_ends_query(error);
}

static bool rebuild_state(Recovery *recovery, Error *error) {
    ShardRepair *shard = recovery->shard;
    Pb__ShardManifest *state = &shard->state;
    for (size_t i = 0; i < state->n_sstables; i++)
        if (!VECTOR_APPEND(&recovery->listed, state->sstables[i]))
            return fail_no_memory(error);
    if (!numbered_children(shard->files->directory, parse_directory, &recovery->directories,
                           error) ||
        !check_mark_is_own(recovery, error))
        return false;
    for (uint64_t done = 0; !recovery->obstacle && done != state->current_generation;) {
        done = state->current_generation;
        if (!take_generation(recovery, error))
            return false;
    }
    state->n_sstables = recovery->listed.count;
    state->sstables = ARENA_ARRAY(&shard->plan->memory, Pb__Sstable *, state->n_sstables + 1);
    if (!state->sstables)
        return fail_no_memory(error);
    for (size_t i = 0; i < state->n_sstables; i++)
        state->sstables[i] = recovery->listed.items[i];
    state->has_replay_after = state->has_last_seen = state->has_current_generation = true;
    state->last_seen = size_max(state->last_seen, state->replay_after);
    // Each lost manifest may have been a claim.
    state->writer_epoch += shard->last_version - state->version;
    for (size_t i = 0; i < shard->log.entries.count; i++)
        state->writer_epoch = size_max(state->writer_epoch, shard->log.entries.items[i].epoch);
    return true;
}

// A vacuum leaves the entry at the cursor, so one that is gone there may never have been flushed.
static bool cursor_is_gone(const ShardRepair *shard, uint64_t known_cursor) {
    uint64_t cursor = shard->state.replay_after;
    return cursor > known_cursor &&
           shard->log.entries.items[log_above(&shard->log, cursor - 1)].state == LOG_GONE;
}

// Replaying a row that an SSTable has too changes nothing where a key makes it the same row. But
// after a compaction it would undo what was done to that row in the base table.
static bool add_step(Recovery *recovery, Code code, const Pb__ShardManifest *known, Error *error) {
    ShardRepair *shard = recovery->shard;
    size_t place = next_entry(shard);
    bool repeats = recovery->may_repeat && place < shard->log.entries.count;
    RepairStep step = {code, .obstacle = recovery->obstacle};
    step.gives_up = repeats &&
                    (recovery->trusts_none || !shard->log.entries.items[place].generation) &&
                    known->current_generation <= shard->mark;
    const char *price =
        step.gives_up
            ? "; rows that were compacted may be replayed, over later changes to the base table"
            : "";
    if (cursor_is_gone(shard, known->replay_after)) {
        step.gives_up = step.lost_rows.unknown = true;
        price = "; WAL entries that are gone are taken to be in its SSTables";
    }
    if (recovery->trusts_none && place == shard->log.entries.count &&
        next_directory(recovery, shard->state.current_generation)) {
        step.gives_up = step.lost_rows.unknown = true;
        price = "; the other SSTables stay out, since a backup that was stopped here may have "
                "brought them";
    }
    if (repeats && !step.obstacle && !shard->plan->head->schema.key_count)
        step.obstacle = "nothing shows which WAL entries are flushed, and without a key their rows "
                        "could come twice";
    step.reason = shard_text(
        shard,
        "the newest manifest is empty, cut or gone. A new one will list %s more and fence its "
        "writers%s",
        phrase_count(recovery->adopted, "SSTable").text, price);
    return shard_add_step(shard, step, error);
}

static bool start_from_nothing(ShardRepair *shard, Error *error) {
    Pb__Uuid *id = ARENA_ARRAY(&shard->plan->memory, Pb__Uuid, 1);
    if (!id)
        return fail_no_memory(error);
    *id = shard_id_to_message(&shard->shard.id);
    shard->state = (Pb__ShardManifest)PB__SHARD_MANIFEST__INIT;
    shard->state.shard_id = id;
    shard->state.shard_spec_id = shard->rules.sharding.spec_id;
    shard->state.has_shard_spec_id = shard->state.shard_spec_id != 0;
    shard->state.current_generation = 1;
    return true;
}

// Sets the shard's `recovers` if manifests are lost, and gives the doctor's code for what is wrong.
static Code find_sign_of_loss(ShardRepair *shard) {
    const RepairPlan *plan = shard->plan;
    const char *path = shard->files->directory->path;
    const Problem *hint = plan_find(plan, CODE_SHARD_MANIFEST_UNREACHABLE, path);
    hint = hint ? hint : plan_find(plan, CODE_SHARD_HINT_WRONG, path);
    uint64_t listed = highest_numbered(&shard->files->manifests).number;
    uint64_t hinted = hint ? hint->finding.recorded : 0;
    shard->writes_hint = hint != NULL;
    shard->last_version =
        hinted - listed <= MOST_LOST_MANIFESTS ? size_max(hinted, listed) : listed;
    bool is_behind = plan_find(plan, CODE_WAL_EPOCH_AHEAD, path);
    shard->recovers = is_behind || !listed || shard->state.version != shard->last_version;
    return !listed                         ? CODE_SHARD_MANIFEST_MISSING
           : shard->state.version < listed ? CODE_SHARD_MANIFEST_UNREADABLE
           : is_behind                     ? CODE_WAL_EPOCH_AHEAD
           : hint                          ? hint->finding.code
                                           : CODE_WAL_GAP;
}

// Without any manifest, the census has not read the hint.
static bool skip_hinted_versions(ShardRepair *shard, Error *error) {
    uint64_t hinted;
    if (!shard_hint_read(shard->plan->store, shard->shard, &hinted, error))
        return false;
    shard->last_version = hinted < INT64_MAX ? hinted : 0;
    return true;
}

bool recovery_plan(ShardRepair *shard, Error *error) {
    const Pb__ShardManifest *good;
    if (!shard_history(shard, 0, &good, error) || (!good && !start_from_nothing(shard, error)))
        return false;
    if (good)
        shard->state = *good;
    const Pb__ShardManifest *state = &shard->state;
    Code code = find_sign_of_loss(shard);
    if (!generations_of(state).is_ordered || shard->files->bad_entry ||
        (shard->last_version | state->writer_epoch | state->current_generation | shard->mark) >
            INT64_MAX) {
        shard->obstacle = code_why_not_repaired(CODE_GENERATION_DISORDER);
        return true;
    }
    if (!log_read(shard, state->replay_after, error))
        return false;
    // Only a flush that the manifest does not know lets a vacuum empty such an entry.
    for (size_t i = 0; i < shard->log.entries.count; i++)
        shard->recovers |= shard->log.entries.items[i].state == LOG_EMPTIED;
    if (!shard->recovers)
        return !shard->writes_hint ||
               shard_add_step(shard,
                              (RepairStep){code, shard_text(shard,
                                                            "the hint is wrong, and will name "
                                                            "manifest %" PRIu64,
                                                            state->version)},
                              error);
    Recovery recovery = {shard, .is_aligned = true,
                         .trusts_none = census_is_unfinished_copy(&shard->plan->census)};
    shard->state.current_generation = size_max(state->current_generation, 1);
    const Pb__ShardManifest known = *state;
    bool ok = (shard->files->manifests.count || skip_hinted_versions(shard, error)) &&
              rebuild_state(&recovery, error) && add_step(&recovery, code, &known, error);
    VECTOR_FREE(&recovery.directories);
    VECTOR_FREE(&recovery.listed);
    return ok;
}
