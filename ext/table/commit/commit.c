// The order of a commit's writes, and what each of their outcomes means.
#include "table/commit/commit.h"

#include "table/paths.h"
#include "table/versions.h"
#include "util/message.h"
#include "util/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    MOST_LOST_RACES = 50,
    MOST_DOUBLINGS = 8, // of a wait of up to a millisecond
    NANOS_PER_MILLI = 1000000
};

typedef struct {
    Store *store;
    Version version;
    VersionKey key;
    RandomUuid uuid;
    char transaction_file[sizeof "18446744073709551615-" + sizeof(RandomUuid) +
                          sizeof TRANSACTION_SUFFIX];
    Buffer transaction;
    Buffer manifest;
} Commit;

// The number is 0 where there is no version.
static bool find_latest(Store *store, bool refuse_staged, Version *latest, Error *error) {
    VersionList list = {0};
    bool ok = versions_list(store, NULL, VERSIONS_NEWEST, &list, error);
    if (ok && refuse_staged && list.staged[0])
        ok = fail(error,
                  "%s/" VERSIONS_DIRECTORY "%s is a staged manifest, so a writer commits here "
                  "through DynamoDB, a catalog or renames, and would not see a version of ours. If "
                  "no such writer is in use any more, delete that file",
                  store->uri, list.staged);
    *latest = versions_newest(&list);
    versions_free(&list);
    return ok;
}

bool commit_check(Manifest *base, bool no_catalog, Error *error) {
    Store *store = base->file.store;
    Version latest;
    if (store->traits.may_have_catalog && !no_catalog)
        return fail(error,
                    "%s: on an object store, DynamoDB (s3+ddb://) or a catalog service may own a "
                    "table's versions. Storage does not show it, and a commit of ours would then "
                    "be lost. If every writer commits straight to the store, say so with the "
                    "option catalog=none",
                    store->uri);
    return next_version_check(base, error) && find_latest(store, true, &latest, error);
}

static bool put(Store *store, StoreRequest *request, const Buffer *content, Error *error) {
    Rope rope = {0};
    rope_borrow(&rope, buffer_bytes(content));
    request->content = &rope;
    bool ok = buffer_check(content, error) && rope_check(&rope, error) &&
              store_run_all(store, request, 1, error);
    request->content = NULL;
    rope_free(&rope);
    return ok;
}

static bool encode(Commit *commit, Change *change, Error *error) {
    if (change->base && !version_name_parse(strrchr(change->base->key, '/') + 1, &commit->version))
        return fail(error, "%s is not named like a version", change->base->key);
    if (!random_uuid(&commit->uuid, error))
        return false;
    Pb__Transaction *transaction = &change->transaction;
    transaction->has_read_version = change->base != NULL;
    transaction->read_version = commit->version.number++;
    transaction->uuid = commit->uuid.text;
    commit->key = version_key(NULL, commit->version);
    snprintf(commit->transaction_file, sizeof commit->transaction_file,
             "%" PRIu64 "-%s" TRANSACTION_SUFFIX, transaction->read_version, commit->uuid.text);
    message_encode(&transaction->base, &commit->transaction);
    transaction->uuid = NULL;
    return buffer_check(&commit->transaction, error) &&
           next_version_write(change, commit->transaction_file, buffer_bytes(&commit->transaction),
                              &commit->manifest, error);
}

// A writer of Lance 13 that is behind does not find the copy inside the manifest.
static bool write_transaction(const Commit *commit, Error *error) {
    char key[sizeof TRANSACTIONS_DIRECTORY + sizeof commit->transaction_file];
    snprintf(key, sizeof key, TRANSACTIONS_DIRECTORY "%s", commit->transaction_file);
    StoreRequest request = {
        .operation = STORE_WRITE, .key = key, .makes_root = commit->version.number == 1};
    return put(commit->store, &request, &commit->transaction, error);
}

static bool fail_as_lost(const Commit *commit, Error *error) {
    return fail_as(error, ERROR_TAKEN, "%s: another writer made version %" PRIu64 " first",
                   commit->store->uri, commit->version.number);
}

static bool check_not_overtaken(const Commit *commit, Error *error) {
    Version latest;
    return find_latest(commit->store, true, &latest, error) &&
           ((latest.number == commit->version.number - 1 &&
             latest.old_naming == commit->version.old_naming) ||
            fail_as_lost(commit, error));
}

// The put may have been done although it failed, and a repeated request can lose to itself. The
// name of the transaction file tells whose the version is. `error` holds the put's failure.
static bool find_put_outcome(const Commit *commit, Error *error) {
    Manifest found = {0};
    StoreRequest sync = {.operation = STORE_SYNC, .key = commit->key.text};
    Error cause;
    bool read = manifest_open(commit->store, commit->key.text, &found, &cause);
    bool ours = read && strcmp(found.message->transaction_file, commit->transaction_file) == 0;
    manifest_close(&found);
    if (ours &&
        (!commit->store->traits.needs_sync || store_run_all(commit->store, &sync, 1, error)))
        return true;
    if (!ours && (read || error->kind == ERROR_TAKEN))
        return fail_as_lost(commit, error);
    return fail_within(error, "version %" PRIu64 " may or may not have been committed",
                       commit->version.number);
}

static bool put_manifest(const Commit *commit, Error *error) {
    StoreRequest request = {.operation = STORE_CREATE, .key = commit->key.text};
    return put(commit->store, &request, &commit->manifest, error) ||
           ((request.maybe_done || error->kind == ERROR_TAKEN) && find_put_outcome(commit, error));
}

// Lance keeps a hint only on a file system, and opens the right version without it.
static void write_hint(const Commit *commit) {
    if (!commit->store->traits.has_directories)
        return;
    StoreRequest request = {.operation = STORE_REPLACE, .key = VERSION_HINT_KEY, .unsynced = true};
    Buffer hint = {0};
    Error ignored;
    buffer_printf(&hint, "{\"version\":%" PRIu64 "}", commit->version.number);
    (void)!put(commit->store, &request, &hint, &ignored);
    buffer_free(&hint);
}

bool commit(Store *store, Change *change, bool *is_latest, Error *error) {
    Commit commit = {store};
    Version latest;
    Error ignored;
    bool ok = encode(&commit, change, error) && write_transaction(&commit, error) &&
              check_not_overtaken(&commit, error) && put_manifest(&commit, error);
    *is_latest = ok && find_latest(store, false, &latest, &ignored) &&
                 latest.number == commit.version.number;
    if (*is_latest)
        write_hint(&commit);
    buffer_free(&commit.transaction);
    buffer_free(&commit.manifest);
    return ok;
}

bool commit_wait_to_retry(Store *store, unsigned *lost_races, Error *error) {
    uint32_t chance;
    if (++*lost_races >= MOST_LOST_RACES)
        return fail(error, "%s: other writers committed first %d times in a row; try again later",
                    store->uri, MOST_LOST_RACES);
    if (!random_fill(&chance, sizeof chance, error))
        return false;
    uint32_t longest = (uint32_t)NANOS_PER_MILLI << size_min(*lost_races - 1, MOST_DOUBLINGS);
    nanosleep(&(struct timespec){.tv_nsec = chance % longest}, NULL);
    return interrupt_check(store->interrupt, error);
}
