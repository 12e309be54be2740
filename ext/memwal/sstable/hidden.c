// An SSTable is hidden if a mark covered it before it was flushed. Its manifest says when that was.
// Where the version of that time is gone, the MemWAL index's entry says since when its marks have
// stood, in a clone too.
#include "memwal/sstable/hidden.h"

#include "memwal/sstable/contents.h"
#include "table/table.h"

#include <inttypes.h>
#include <stdio.h>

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

// Asks the version that was the latest at that time. `*verdict` stays where all versions are newer,
// and is UNPROVED where a cleanup may have removed the one in question.
static bool ask_version_of(const HiddenSearch *search, const Pb__Sstable *entry, Instant time,
                           Verdict *verdict, bool *is_settled, Error *error) {
    Store *store = search->latest->file.store;
    Manifest then = {0};
    MemWalIndex index;
    Version next;
    StoreInfo info;
    bool found = table_open_as_of(store, time, &then, error);
    bool ok = found && mem_wal_index_read(&then, &index, error) &&
              version_name_parse(strrchr(then.key, '/') + 1, &next);
    *is_settled = ok && (next.number++ >= search->latest->message->version ||
                         store_stat(store, version_key(NULL, next).text, &info, error));
    if (*is_settled)
        *verdict = mark_in(&index, search) < entry->generation ? COMPACTED : HIDDEN;
    else if (found || error->kind != ERROR_ABSENT)
        *verdict = UNPROVED;
    manifest_close(&then);
    return *is_settled || !error_ends_query(error);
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

// What the judging of one shard's SSTables has met.
typedef struct {
    bool is_strict; // an SSTable that cannot be read is a failure
    bool met_lance; // a flush that is not ours
} Judging;

static bool judge(const HiddenSearch *search, const Pb__Sstable *entry, Judging *judging,
                  Verdict *verdict, Error *error) {
    Inheritance *inheritance = search->inheritance;
    SstableCommit flush;
    Error unread = {0};
    bool is_settled = false;
    if (!read_flush(search, entry, &flush, error)) {
        if (error_ends_query(error))
            return false;
        unread = *error;
    }
    // Our writer starts above the mark.
    *verdict = COMPACTED;
    judging->met_lance |= !flush.is_ours;
    if (flush.is_ours || !has_receipt(search, entry, &is_settled, error) || is_settled)
        return flush.is_ours || is_settled;
    if (!read_inheritance(inheritance, search->latest->file.store, error))
        return false;
    // Where the oldest version's mark is lower, this table has raised it itself.
    bool was_raised =
        inheritance->is_read && mark_in(&inheritance->index, search) < entry->generation;
    *verdict = was_raised ? COMPACTED : UNPROVED;
    if (unread.kind != ERROR_NONE && judging->is_strict && !was_raised) {
        *error = unread;
        return false;
    }
    __int128 marked;
    Manifest *witness = was_raised || !inheritance->is_read ? search->latest : &inheritance->oldest;
    if (!flush.has_time)
        return true;
    if (!mem_wal_marks_since(witness, &marked, error) ||
        !ask_version_of(search, entry, flush.flushed_at, verdict, &is_settled, error))
        return false;
    if (!is_settled && instant_milliseconds(flush.flushed_at) > marked)
        *verdict = HIDDEN;
    return true;
}

ShardKey shard_hidden_note_key(Shard shard) {
    ShardKey key = shard_key(shard);
    size_t length = strlen(key.text);
    snprintf(key.text + length, sizeof key.text - length, "/_hidden");
    return key;
}

bool shard_note_hidden(Store *store, Shard shard, Error *error) {
    static const Rope nothing;
    ShardKey key = shard_hidden_note_key(shard);
    return store_run_all(store, &(StoreRequest){STORE_CREATE, key.text, .content = &nothing}, 1,
                         error) ||
           error->kind == ERROR_TAKEN;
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

// Hidden generations run from the first that Lance flushed in the shard to the mark of that time.
// So they take in generation 1, the mark that a clone inherited, or the latest mark, unless a
// compaction has gone on regardless.
bool sstables_check_none_hidden(const HiddenSearch *search, const Pb__Sstable **unproved,
                                Error *error) {
    Store *store = search->latest->file.store;
    Inheritance *inheritance = search->inheritance;
    const Pb__Sstable *first = sstable_listed_up_to(search->shard, 1), *inherited = NULL;
    const Pb__Sstable *last = sstable_listed_up_to(search->shard, search->mark);
    *unproved = NULL;
    if (!search->mark || !last)
        return true;
    if ((first || !search->is_quick || search->latest->message->n_base_paths) &&
        !read_inheritance(inheritance, store, error))
        return false;
    if (inheritance->is_clone)
        inherited = sstable_listed_up_to(
            search->shard, size_min(mark_in(&inheritance->index, search), search->mark));
    // Upkeep can keep what it cannot read, but a reader would have to guess.
    Judging judging = {search->is_quick};
    Verdict of_first = COMPACTED, of_inherited = COMPACTED, of_last = COMPACTED;
    if ((first && !judge(search, first, &judging, &of_first, error)) ||
        (inherited && inherited != first &&
         !judge(search, inherited, &judging, &of_inherited, error)))
        return false;
    judging.is_strict = false;
    if (last != first && last != inherited && !judge(search, last, &judging, &of_last, error))
        return false;
    *unproved = of_first == UNPROVED ? first : NULL;
    if (of_first == HIDDEN || of_inherited == HIDDEN || of_last == HIDDEN)
        return fail_as_hidden(search, error);
    StoreInfo note;
    if (search->is_quick && !judging.met_lance)
        return true;
    return store_stat(store, shard_hidden_note_key(search->shard->shard).text, &note, error)
               ? fail_as_hidden(search, error)
               : error->kind == ERROR_ABSENT;
}

bool sstables_want_receipts(const HiddenSearch *search, Arena *arena, ReceiptList *receipts,
                            Error *error) {
    const Pb__Sstable *entries[] = {sstable_listed_up_to(search->shard, search->mark),
                                    sstable_listed_up_to(search->shard, size_min(search->mark, 1))};
    for (size_t i = 0; i < (entries[0] == entries[1] ? 1U : 2U) && entries[i]; i++) {
        bool found;
        if (!has_receipt(search, entries[i], &found, error))
            return false;
        // An error may hide one, and writing it again would only make it younger.
        if (found || error->kind != ERROR_ABSENT)
            continue;
        const char *directory =
            sstable_directory_key(search->shard->shard, entries[i]->path, arena, error);
        if (!directory || !(VECTOR_APPEND(receipts, directory) || fail_no_memory(error)))
            return false;
    }
    return true;
}
