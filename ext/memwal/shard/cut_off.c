// Finds the MemWAL directories beside the one in use, and judges them by the table's history.
#include "memwal/shard/cut_off.h"

#include "columnar/key_set.h"
#include "memwal/mem_wal_index.h"

#include <inttypes.h>

// A copy of a table gives its files new times, which are seldom further apart than this.
#define COPY_MILLISECONDS 60000
// A manifest that reached storage within this long of being made is no copy.
#define UPLOAD_MILLISECONDS 1000

static const MemWalDirectory plain_directory = {"_mem_wal"};

// ---- Judging a directory

typedef struct {
    uint64_t last_user;  // the newest version that used the directory, or 0
    bool was_turned_off; // in a version after that one
    bool is_whole;       // the versions that were read reach back to the first, without a hole
    __int128 since;      // in ms; whatever was written later came when the other was in use
    int64_t leeway;      // in ms, by which the times of files may be out of order
} Past;

typedef struct {
    const UnusedDirectory *unused;
    VersionReader reader; // newest first
    Manifest manifest;
    MemWalIndex index;
    __int128 first_write; // in ms, of the files that the directory in use still has
} Search;

// The index's entry is at least as new as its directory.
static bool note_use(Manifest *manifest, Past *past, Error *error) {
    __int128 since;
    if (!mem_wal_marks_since(manifest, &since, error))
        return false;
    const Pb__Timestamp *made = manifest->message->timestamp;
    __int128 stored = instant_milliseconds(manifest->file.info.modified);
    __int128 delay = made ? stored - instant_milliseconds((Instant){made->seconds, made->nanos})
                          : UPLOAD_MILLISECONDS;
    bool is_copy = delay >= UPLOAD_MILLISECONDS || delay <= -UPLOAD_MILLISECONDS;
    past->leeway = is_copy ? COPY_MILLISECONDS : 0;
    past->since = is_copy ? stored + COPY_MILLISECONDS : since + (delay > 0 ? delay : 0);
    return true;
}

// A version that is gone or damaged says nothing.
static bool open_version(Search *search, size_t item, bool *is_open, Error *error) {
    *is_open = version_reader_open(&search->reader, item, &search->manifest, error) &&
               mem_wal_index_read(&search->manifest, &search->index, error);
    return *is_open || !error_ends_query(error);
}

static bool uses(const Search *search, const MemWalDirectory *directory) {
    return search->index.details && strcmp(search->index.directory.name, directory->name) == 0;
}

static bool read_past(Search *search, size_t first, Past *past, Error *error) {
    const UnusedDirectory *unused = search->unused;
    uint64_t expected = version_reader_at(&search->reader, first).number, operation = 0;
    bool is_open = false, has_hole = false;
    *past = (Past){.since = INT64_MAX};
    for (size_t i = first; !past->last_user && i < search->reader.versions->count; i++) {
        uint64_t number = version_reader_at(&search->reader, i).number;
        if (!open_version(search, i, &is_open, error))
            return false;
        has_hole |= !is_open || number != expected--;
        if (!is_open)
            continue;
        past->was_turned_off |= !search->index.details;
        if (uses(search, &unused->directory))
            past->last_user = number;
        if (uses(search, &unused->in_use) && !note_use(&search->manifest, past, error))
            return false;
    }
    if (is_open && !manifest_operation(&search->manifest, &operation, error) &&
        error_ends_query(error))
        return false;
    if (search->first_write + past->leeway < past->since)
        past->since = search->first_write + past->leeway;
    past->is_whole = !has_hole && (expected == 0 || operation == OPERATION_CLONE);
    return true;
}

// Finds a version with which the directory in use came, so that a long history is not read whole.
static bool find_change(Search *search, size_t *item, Error *error) {
    *item = 0;
    for (size_t end = search->reader.versions->count; end - *item > 1;) {
        size_t middle = *item + (end - *item) / 2;
        bool is_open;
        if (!open_version(search, middle, &is_open, error))
            return false;
        *(is_open && uses(search, &search->unused->in_use) ? item : &end) = middle;
    }
    return true;
}

static const char *why_cut_off(const UnusedDirectory *unused, const Past *past) {
    if (mem_wal_directory_has_id(&unused->directory))
        return past->last_user && past->was_turned_off
                   ? NULL
                   : "an older Lance has erased its id from the table";
    return instant_milliseconds(unused->last_write) > past->since ||
                   (past->is_whole && !past->last_user)
               ? "an older Lance wrote here, not knowing that the table's MemWAL has an id"
               : NULL;
}

static bool judge(Search *search, Error *error) {
    const UnusedDirectory *unused = search->unused;
    size_t change;
    Past past;
    // A restore can bring a directory back, so a refusal rests on all the versions.
    if (!find_change(search, &change, error) || !read_past(search, change, &past, error) ||
        (change && why_cut_off(unused, &past) && !read_past(search, 0, &past, error)))
        return false;
    const char *cause = why_cut_off(unused, &past);
    if (!cause)
        return true;
    fail_as(error, ERROR_CUT_OFF,
            "no reader sees the rows in this directory, and they may be nowhere else: %s", cause);
    if (past.last_user)
        fail_as(error, ERROR_CUT_OFF, "%s; version %" PRIu64 " was the last to use it",
                error->message, past.last_user);
    return false;
}

static bool note_first_write(void *context, const StoreEntry *entry, Error *error) {
    (void)error;
    Search *search = context;
    if (instant_milliseconds(entry->info.modified) < search->first_write)
        search->first_write = instant_milliseconds(entry->info.modified);
    return true;
}

// A commit can renew the index's entry, and a cleanup then removes the versions that had the older
// one. The files of the directory still show since when it has been in use.
static bool find_first_write(Store *store, Search *search, Error *error) {
    const UnusedDirectory *unused = search->unused;
    StoreRequest list = {STORE_LIST,      unused->in_use.name,       .recursive = true,
                         .details = true, .visit = note_first_write, .visit_context = search};
    search->first_write = INT64_MAX;
    bool ok = unused->branch || !mem_wal_directory_has_id(&unused->in_use) ||
              store_run_all(store, &list, 1, error);
    store_request_free(&list);
    return ok;
}

bool unused_directory_check(Store *store, const UnusedDirectory *unused, Error *error) {
    if (mem_wal_directory_has_id(&unused->directory) == mem_wal_directory_has_id(&unused->in_use))
        return true;
    VersionList versions = {0};
    Search search = {unused, {store, unused->branch, &versions, .descending = true}};
    bool ok = versions_require(store, unused->branch, false, &versions, error);
    // Where a cleanup has taken the version meanwhile, the next one stands in for it.
    versions.count = ok ? size_max(versions_up_to(&versions, unused->version), 1) : 0;
    ok = ok && find_first_write(store, &search, error) && judge(&search, error);
    manifest_close(&search.manifest);
    version_reader_free(&search.reader);
    versions_free(&versions);
    return ok;
}

// ---- Finding the directories

// `path` is that of a file inside a MemWAL directory.
static bool may_hold_rows(const char *path) {
    char parts[3][sizeof(ShardKey)] = {""};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t length = strcspn(path, "/");
        memcpy(parts[i], path, size_min(length, sizeof parts[i] - 1));
        path += length + (path[length] == '/');
    }
    ShardId id;
    uint64_t number;
    return shard_directory_name_parse(parts[0], &id) &&
           (!parts[1][0] || // a link, which the listing did not enter
            sstable_directory_name_parse(parts[1], &number) ||
            (strcmp(parts[1], SHARD_WAL_DIRECTORY) == 0 &&
             wal_entry_name_parse(parts[2], &number)));
}

typedef struct {
    UnusedDirectory unused;
    bool has_rows;
} Contents;

static bool note_file(void *context, const StoreEntry *entry, Error *error) {
    (void)error;
    Contents *contents = context;
    contents->has_rows |= may_hold_rows(entry->name);
    if (instant_compare(entry->info.modified, contents->unused.last_write) > 0)
        contents->unused.last_write = entry->info.modified;
    return true;
}

// A directory without rows may get some at any moment, so it clears `*is_settled`.
static bool check_directory(Store *store, UnusedDirectory unused, bool *is_settled, Error *error) {
    Contents contents = {unused};
    StoreRequest list = {STORE_LIST,      unused.directory.name, .recursive = true,
                         .details = true, .visit = note_file,    .visit_context = &contents};
    bool ok = store_run_all(store, &list, 1, error);
    store_request_free(&list);
    *is_settled &= contents.has_rows;
    if (!ok || !contents.has_rows || unused_directory_check(store, &contents.unused, error))
        return ok;
    if (error->kind != ERROR_CUT_OFF)
        return false;
    fail(error,
         "%s. Stop the older writers, and move its shards into %s as the manual says under "
         "mem_wal_cut_off. To give its rows up, move it out of the table",
         error->message, unused.in_use.name);
    return fail_in_object(error, store, unused.directory.name);
}

// Only a commit erases an id, so one look serves for a version.
static bool check_directories_with_ids(Store *store, UnusedDirectory unused,
                                       const StoreListing *root, CutOffCheck *check, Error *error) {
    bool is_settled = true;
    for (size_t i = 0; i < root->count; i++)
        if (root->entries[i].is_directory &&
            mem_wal_directory_name_parse(root->entries[i].name, &unused.directory) &&
            mem_wal_directory_has_id(&unused.directory) &&
            !check_directory(store, unused, &is_settled, error))
            return false;
    check->is_settled = is_settled;
    return true;
}

static bool plan_hint(const void *shards, size_t item, PrefetchPlan *plan, Error *error) {
    return prefetch_plan_key(plan, STORE_STAT, shard_hint_key(((const Shard *)shards)[item]).text,
                             error);
}

// Each writer that comes to a shard replaces its hint.
static bool sum_up_claims(Store *store, const ShardList *shards, uint64_t *claims, Error *error) {
    Prefetch ahead = {0};
    PrefetchList list = {store, shards->count, plan_hint, shards->items};
    const StoreRequest *hint = NULL;
    *claims = shards->count;
    for (size_t i = 0;
         i < shards->count && (hint = prefetch_get_or_absent(&ahead, &list, i, error)); i++) {
        Instant time = hint->error.kind == ERROR_NONE ? hint->info.modified : (Instant){0};
        const int64_t parts[] = {time.seconds, time.nanos};
        *claims = key_hash(*claims, (Bytes){(const uint8_t *)parts, sizeof parts});
    }
    prefetch_free(&ahead);
    return hint != NULL;
}

// An older writer commits nothing, so each statement has to look.
static bool check_plain_directory(Store *store, UnusedDirectory unused, const StoreListing *listing,
                                  CutOffCheck *check, Error *error) {
    ShardList shards = {0};
    CutOffCheck now = {.is_settled = true};
    unused.directory = plain_directory;
    bool ok = shards_in(listing, plain_directory, &shards, error) &&
              (shards.count == 0 || (sum_up_claims(store, &shards, &now.claims, error) &&
                                     ((check->is_settled && check->claims == now.claims) ||
                                      check_directory(store, unused, &now.is_settled, error))));
    VECTOR_FREE(&shards);
    if (ok)
        *check = now;
    return ok;
}

bool shard_list_whole(Store *store, uint64_t version, MemWalDirectory in_use, CutOffCheck *check,
                      ShardList *shards, Error *error) {
    bool has_id = mem_wal_directory_has_id(&in_use);
    if (!has_id && check->is_settled)
        return shard_list(store, in_use, shards, error);
    UnusedDirectory unused = {.version = version, .in_use = in_use};
    StoreRequest lists[] = {{STORE_LIST, in_use.name},
                            {STORE_LIST, has_id ? plain_directory.name : ""}};
    bool ok = store_run_all(store, lists, COUNT_OF(lists), error) &&
              shards_in(&lists[0].listing, in_use, shards, error) &&
              (has_id ? check_plain_directory
                      : check_directories_with_ids)(store, unused, &lists[1].listing, check, error);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        store_request_free(&lists[i]);
    return ok;
}
