// An SSTable is hidden if a mark covered it before it was flushed. The MemWAL index's entry says
// since when its marks have stood, in a clone too, and the SSTable's manifest when it was flushed.
#include "memwal/sstable/hidden.h"

#include "memwal/sstable/contents.h"
#include "memwal/sstable/receipt.h"
#include "table/table.h"

#include <inttypes.h>

typedef enum {
    COMPACTED,
    UNPROVED,
    HIDDEN
} Verdict;

void inheritance_free(Inheritance *inheritance) {
    manifest_close(&inheritance->oldest);
    *inheritance = (Inheritance){0};
}

// Lance's cleanup may remove that version at any moment, and damage to it is no fault of a shard.
static bool read_inheritance(Inheritance *inheritance, Store *store, Error *error) {
    Manifest *oldest = &inheritance->oldest;
    uint64_t operation = 0;
    if (inheritance->is_read)
        return true;
    inheritance->is_read =
        table_open_oldest(store, oldest, error) &&
        mem_wal_index_read(oldest, &inheritance->index, error) &&
        (!inheritance->index.mark_count || manifest_operation(oldest, &operation, error));
    inheritance->is_clone = operation == OPERATION_CLONE;
    if (!inheritance->is_read)
        inheritance_free(inheritance);
    return inheritance->is_read || !error_ends_query(error);
}

const Pb__Sstable *sstable_listed_up_to(const ShardManifest *shard, uint64_t mark) {
    const Pb__Sstable *newest = NULL;
    for (size_t i = 0; i < shard->message->n_sstables; i++) {
        const Pb__Sstable *entry = shard->message->sstables[i];
        if (entry->generation <= mark && (!newest || entry->generation > newest->generation))
            newest = entry;
    }
    return newest;
}

static uint64_t mark_in(const MemWalIndex *index, const HiddenSearch *search) {
    const uint64_t *mark = mem_wal_compacted_generation(index, search->shard->shard.id);
    return mark ? *mark : 0;
}

// A MemWAL that was dropped and turned on again starts without marks, and may keep its directory.
static bool was_above_mark(const HiddenSearch *search, const Pb__Sstable *entry, Instant time,
                           bool *was_above, Error *error) {
    Manifest then = {0};
    MemWalIndex index;
    bool ok = table_open_as_of(search->latest->file.store, time, &then, error) &&
              mem_wal_index_read(&then, &index, error);
    *was_above = ok && mark_in(&index, search) < entry->generation;
    manifest_close(&then);
    return ok || !error_ends_query(error);
}

static bool has_receipt(const HiddenSearch *search, const Pb__Sstable *entry, bool *found,
                        Error *error) {
    Arena memory = {0};
    StoreInfo info;
    const char *directory =
        sstable_directory_key(search->shard->shard, entry->path, &memory, error);
    const char *key = directory ? receipt_key(directory, &memory) : NULL;
    *found = key ? store_stat(search->latest->file.store, key, &info, error)
                 : directory && fail_no_memory(error);
    arena_free(&memory);
    return *found || !error_ends_query(error);
}

static bool read_flush(const HiddenSearch *search, const Pb__Sstable *entry, SstableCommit *flush,
                       Error *error) {
    SstableContents contents = {0};
    bool ok = sstable_commit(&contents, search->latest->file.store,
                             &(ShardSstable){search->shard, entry}, 0, 1, flush, error);
    sstable_contents_free(&contents);
    if (!ok)
        *flush = (SstableCommit){0};
    return ok;
}

static bool judge(const HiddenSearch *search, const Pb__Sstable *entry, Verdict *verdict,
                  Error *error) {
    Inheritance *inheritance = search->inheritance;
    // Where the oldest version's mark is lower, this table has raised it itself.
    bool was_raised =
        inheritance->is_read && mark_in(&inheritance->index, search) < entry->generation;
    Manifest *witness = was_raised || !inheritance->is_read ? search->latest : &inheritance->oldest;
    __int128 marked;
    SstableCommit flush;
    *verdict = was_raised ? COMPACTED : UNPROVED;
    if (!mem_wal_marks_since(witness, &marked, error))
        return false;
    if (search->is_quick && was_raised &&
        instant_milliseconds(search->shard->info.modified) < marked)
        return true;
    // Upkeep can keep what it cannot read, but a reader would have to guess.
    if (!read_flush(search, entry, &flush, error) &&
        (error_ends_query(error) || (search->is_quick && !was_raised)))
        return false;
    // Our writer starts above the mark.
    bool is_cleared = flush.is_ours;
    if (!is_cleared && flush.has_time && instant_milliseconds(flush.flushed_at) > marked)
        *verdict = HIDDEN;
    bool matters = *verdict == HIDDEN || (*verdict == UNPROVED && !search->is_quick);
    if ((matters && !is_cleared && !has_receipt(search, entry, &is_cleared, error)) ||
        (*verdict == HIDDEN && !is_cleared &&
         !was_above_mark(search, entry, flush.flushed_at, &is_cleared, error)))
        return false;
    if (is_cleared)
        *verdict = COMPACTED;
    return true;
}

static bool fail_as_hidden(const HiddenSearch *search, Error *error) {
    const Inheritance *inheritance = search->inheritance;
    uint64_t inherited = mark_in(&inheritance->index, search);
    const Pb__Sstable *last = sstable_listed_up_to(search->shard, inherited);
    if (!last)
        last = sstable_listed_up_to(search->shard, search->mark);
    return fail_as(error, ERROR_HIDDEN_ROWS,
                   "the generations up to %" PRIu64 " count as compacted only because this table "
                   "was cloned with that mark%s. They were flushed later, so their rows would be "
                   "passed over",
                   last->generation, inheritance->is_clone ? "" : ", or the shard was begun anew");
}

// If any generation is hidden then the first is, unless older ones were copied from the source.
bool sstables_check_none_hidden(const HiddenSearch *search, const Pb__Sstable **unproved,
                                Error *error) {
    Inheritance *inheritance = search->inheritance;
    const Pb__Sstable *first = sstable_listed_up_to(search->shard, 1);
    bool is_shallow = search->latest->message->n_base_paths > 0;
    *unproved = NULL;
    if (!search->mark || !sstable_listed_up_to(search->shard, search->mark) ||
        (!first && search->is_quick && !is_shallow))
        return true;
    if (!read_inheritance(inheritance, search->latest->file.store, error))
        return false;
    const Pb__Sstable *last =
        inheritance->is_clone
            ? sstable_listed_up_to(search->shard,
                                   size_min(mark_in(&inheritance->index, search), search->mark))
            : NULL;
    Verdict of_first = COMPACTED, of_last = COMPACTED;
    if ((first && !judge(search, first, &of_first, error)) ||
        (last && last != first && !judge(search, last, &of_last, error)))
        return false;
    *unproved = of_first == UNPROVED ? first : NULL;
    return (of_first != HIDDEN && of_last != HIDDEN) || fail_as_hidden(search, error);
}
