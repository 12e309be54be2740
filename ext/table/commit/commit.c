// The one loop that takes an operation from the latest version to the next.
#include "table/commit/commit.h"

#include "table/commit/publish.h"
#include "util/random.h"

#include <inttypes.h>
#include <time.h>

enum {
    MOST_LOST_RACES = 50,
    MOST_FRESH_STARTS = 8,
    MOST_DOUBLINGS = 8, // of a wait of up to a millisecond
    NANOS_PER_MILLI = 1000000
};

typedef struct {
    Store *store;
    const Operation *operation;
    NewFiles *files;
    Snapshot *origin; // that the files were made for; NULL while there are none to use
    Snapshot *latest;
    unsigned lost_races, fresh_starts;
    bool may_have_won;
} Attempts;

bool commit_check_catalog(const Store *store, bool no_catalog, Error *error) {
    if (store->traits.may_have_catalog && !no_catalog)
        return fail(error,
                    "%s: on an object store, DynamoDB (s3+ddb://) or a catalog service may own a "
                    "table's versions. Storage does not show it, and a commit of ours would then "
                    "be lost. If every writer commits straight to the store, say so with the "
                    "option catalog=none",
                    store->uri);
    return true;
}

bool commit_check(Manifest *base, bool no_catalog, Error *error) {
    Store *store = base->file.store;
    Version latest;
    return commit_check_catalog(store, no_catalog, error) && next_version_check(base, error) &&
           publish_find_latest(store, true, &latest, error);
}

static bool same_field(const Pb__Field *a, const Pb__Field *b) {
    return a->id == b->id && a->parent_id == b->parent_id && a->nullable == b->nullable &&
           a->primary_key == b->primary_key && a->primary_key_position == b->primary_key_position &&
           strcmp(a->logical_type, b->logical_type) == 0;
}

static bool same_storage(const Snapshot *origin, const Snapshot *latest, bool may_be_wider) {
    const Pb__Manifest *a = origin->manifest.message, *b = latest->manifest.message;
    bool is_wider = may_be_wider && schema_extends(&latest->schema, &origin->schema);
    if ((a->n_fields != b->n_fields && !is_wider) || a->n_base_paths != b->n_base_paths ||
        ((a->reader_flags ^ b->reader_flags) & FLAG_STABLE_ROW_IDS) || !a->data_format ||
        !b->data_format || strcmp(a->data_format->version, b->data_format->version) != 0)
        return false;
    for (size_t i = 0; i < a->n_fields; i++)
        if (!same_field(a->fields[i], b->fields[i]))
            return false;
    return true;
}

// A file can have gone, as when the table was replaced or cleaned up by force.
static bool ask_if_work_holds(const Attempts *attempts, bool *holds, Error *error) {
    const Operation *operation = attempts->operation;
    *holds = attempts->origin == attempts->latest;
    if (*holds || !attempts->origin || !operation->holds ||
        !same_storage(attempts->origin, attempts->latest, operation->fits_new_columns) ||
        (new_files_check(attempts->files, attempts->store, error) &&
         operation->holds(operation->context, attempts->latest, holds, error)))
        return true;
    *holds = false;
    return error->kind == ERROR_ABSENT;
}

static void drop_work(Attempts *attempts) {
    new_files_remove(attempts->files, attempts->store);
    snapshot_release(attempts->origin);
    attempts->origin = NULL;
}

// Where the files are written already, the listing before the put finds a staged manifest in time.
static bool check_latest(const Attempts *attempts, Error *error) {
    const Operation *operation = attempts->operation;
    Manifest *latest = &attempts->latest->manifest;
    return operation->origin
               ? commit_check_catalog(attempts->store, operation->no_catalog, error) &&
                     next_version_check(latest, error)
               : commit_check(latest, operation->no_catalog, error);
}

static bool make_ready(Attempts *attempts, Error *error) {
    const Operation *operation = attempts->operation;
    bool holds;
    if (!interrupt_check(attempts->store->interrupt, error) ||
        (!attempts->latest &&
         !snapshot_open(attempts->store, NULL, TABLE_WRITE, &attempts->latest, error)) ||
        !check_latest(attempts, error))
        return false;
    if (!operation->prepare && !attempts->origin)
        attempts->origin =
            snapshot_retain(operation->origin ? operation->origin : attempts->latest);
    if (!ask_if_work_holds(attempts, &holds, error))
        return false;
    if (holds)
        return true;
    if (!operation->prepare)
        return fail_as(error, ERROR_CONFLICT, "%s: another writer changed the table first",
                       attempts->store->uri);
    drop_work(attempts);
    attempts->origin = snapshot_retain(attempts->latest);
    return operation->prepare(operation->context, attempts->origin, error);
}

// The very next version has had the least chance to undo the change.
static bool look_for_change(const Attempts *attempts, uint64_t version, bool *found, Error *error) {
    const Operation *operation = attempts->operation;
    Snapshot *later;
    bool ok = (snapshot_open_version(attempts->store, version + 1, TABLE_EXPLAIN, &later, error) ||
               (error->kind == ERROR_ABSENT &&
                snapshot_open(attempts->store, NULL, TABLE_EXPLAIN, &later, error))) &&
              (operation->is_in ? operation->is_in(operation->context, later, found, error)
                                : new_files_find(attempts->files, &later->manifest, found, error));
    snapshot_release(later);
    return ok;
}

static bool put_version(Attempts *attempts, NextVersion *next, Error *error) {
    PublishOutcome outcome = publish(attempts->store, next, attempts->operation->watch, error);
    if (outcome == PUBLISH_NOT_MADE)
        return false;
    bool won = outcome == PUBLISH_WON;
    bool known = won || (outcome == PUBLISH_UNPROVEN &&
                         look_for_change(attempts, next->number, &won, error));
    // A version may name the files. If it is a lost one, a cleanup would take them at once, so they
    // serve no further try.
    new_files_keep(attempts->files);
    attempts->may_have_won = won || !known || (!attempts->operation->prepare && next->base);
    if (won)
        return true;
    drop_work(attempts);
    if (known && (attempts->operation->prepare || !next->base))
        return fail_as(error, ERROR_TAKEN, "%s: another writer came first", attempts->store->uri);
    if (known)
        fail(error, "%s: later versions do not show the change", attempts->store->uri);
    if (!error_ends_query(error))
        error->kind = ERROR_FAILED;
    return fail_within(error, "version %" PRIu64 " may or may not have been committed",
                       next->number);
}

static bool apply_and_put(Attempts *attempts, Committed *committed, Error *error) {
    const Operation *operation = attempts->operation;
    NextVersion next;
    bool ok = next_version_start(&next, attempts->latest, error) &&
              operation->apply(operation->context, &next, error) &&
              (!next.has_operation || put_version(attempts, &next, error));
    *committed = (Committed){next.number - !next.has_operation, ok && next.has_operation};
    next_version_free(&next);
    return ok;
}

static bool wait_after_lost_race(Attempts *attempts, Error *error) {
    uint32_t chance;
    if (++attempts->lost_races >= MOST_LOST_RACES)
        return fail(error, "%s: other writers committed first %d times in a row; try again later",
                    attempts->store->uri, MOST_LOST_RACES);
    if (!random_fill(&chance, sizeof chance, error))
        return false;
    uint32_t longest = (uint32_t)NANOS_PER_MILLI
                       << size_min(attempts->lost_races - 1, MOST_DOUBLINGS);
    nanosleep(&(struct timespec){.tv_nsec = chance % longest}, NULL);
    return true;
}

// A vacuum or a cleanup may take what only a version that is no longer the latest needs.
static bool was_overtaken(Attempts *attempts, const Error *error) {
    Version latest;
    Error ignored;
    return error->kind == ERROR_ABSENT && attempts->operation->prepare && attempts->latest &&
           attempts->fresh_starts++ < MOST_FRESH_STARTS &&
           publish_find_latest(attempts->store, false, &latest, &ignored) && latest.number &&
           latest.number != snapshot_version(attempts->latest);
}

static bool run_attempts(Attempts *attempts, Committed *committed, Error *error) {
    while (!make_ready(attempts, error) || !apply_and_put(attempts, committed, error)) {
        if (was_overtaken(attempts, error))
            drop_work(attempts);
        else if (error->kind != ERROR_TAKEN || !wait_after_lost_race(attempts, error))
            return false;
        snapshot_release(attempts->latest);
        attempts->latest = NULL;
    }
    return true;
}

bool commit(Store *store, const Operation *operation, Committed *committed, Error *error) {
    NewFiles none = {0};
    Attempts attempts = {store, operation, operation->files ? operation->files : &none,
                         .latest = operation->base ? snapshot_retain(operation->base) : NULL};
    *committed = (Committed){0};
    bool ok = (operation->makes_table ? apply_and_put : run_attempts)(&attempts, committed, error);
    committed->may_exist = attempts.may_have_won;
    drop_work(&attempts);
    snapshot_release(attempts.latest);
    return ok;
}
