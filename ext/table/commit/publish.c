// The order of a commit's writes, and what each of their outcomes means.
#include "table/commit/publish.h"

#include "table/paths.h"
#include "table/versions.h"
#include "util/message.h"
#include "util/random.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    Store *store;
    Version version;
    uint64_t follows; // the latest that is listed
    VersionKey key;
    RandomUuid uuid;
    char transaction_key[sizeof TRANSACTIONS_DIRECTORY "18446744073709551615-" TRANSACTION_SUFFIX +
                         sizeof(RandomUuid)];
    NewFiles files; // the transaction's
    Buffer transaction;
    Buffer manifest;
} Commit;

bool publish_find_latest(Store *store, bool refuse_staged, Version *latest, Error *error) {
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

static const char *transaction_file(const Commit *commit) {
    return commit->transaction_key + strlen(TRANSACTIONS_DIRECTORY);
}

static bool encode(Commit *commit, NextVersion *next, Error *error) {
    const char *base_key = next->base ? next->base->manifest.key : NULL;
    if (base_key && !version_name_parse(strrchr(base_key, '/') + 1, &commit->version))
        return fail(error, "%s is not named like a version", base_key);
    if (!random_uuid(&commit->uuid, error))
        return false;
    Pb__Transaction transaction = next->transaction;
    transaction.has_read_version = base_key != NULL;
    transaction.read_version = next->number - 1;
    commit->version.number = next->number;
    commit->follows = next->number - 1 - next->missing_versions;
    transaction.uuid = commit->uuid.text;
    commit->key = version_key(NULL, commit->version);
    snprintf(commit->transaction_key, sizeof commit->transaction_key,
             TRANSACTIONS_DIRECTORY "%" PRIu64 "-%s" TRANSACTION_SUFFIX, transaction.read_version,
             commit->uuid.text);
    message_encode(&transaction.base, &commit->transaction);
    return buffer_check(&commit->transaction, error) &&
           next_version_write(next, transaction_file(commit), buffer_bytes(&commit->transaction),
                              &commit->manifest, error);
}

// A writer of Lance 13 that is behind does not find the copy inside the manifest.
static bool write_transaction(Commit *commit, Error *error) {
    StoreRequest request = {.operation = STORE_WRITE,
                            .key = commit->transaction_key,
                            .makes_root = commit->version.number == 1};
    return new_files_note(&commit->files, request.key, error) &&
           put(commit->store, &request, &commit->transaction, error);
}

static bool fail_as_lost(const Commit *commit, Error *error) {
    return fail_as(error, ERROR_TAKEN, "%s: another writer made version %" PRIu64 " first",
                   commit->store->uri, commit->version.number);
}

static bool check_not_overtaken(const Commit *commit, const TableWatch *watch, Error *error) {
    Version latest = watch->version;
    return ((watch->lacks_staged && table_watch_check(commit->store, watch)) ||
            publish_find_latest(commit->store, true, &latest, error)) &&
           ((latest.number == commit->follows && latest.old_naming == commit->version.old_naming) ||
            fail_as_lost(commit, error));
}

// The put may have been done although it failed, and a repeated request can lose to itself. The
// name of the transaction file tells whose the version is. `error` holds the put's failure.
static PublishOutcome find_put_outcome(const Commit *commit, Error *error) {
    Manifest found = {0};
    StoreRequest sync = {.operation = STORE_SYNC, .key = commit->key.text};
    Error cause;
    bool read = manifest_open(commit->store, commit->key.text, &found, &cause);
    bool ours = read && strcmp(found.message->transaction_file, transaction_file(commit)) == 0;
    manifest_close(&found);
    if (read && !ours) {
        fail_as_lost(commit, error);
        return PUBLISH_NOT_MADE;
    }
    // Later versions are asked only about one that a cleanup took. One that is there and cannot be
    // read may be a rival's, whose change looks like ours.
    if (!ours)
        return error->kind == ERROR_TAKEN && cause.kind == ERROR_ABSENT ? PUBLISH_UNPROVEN
                                                                        : PUBLISH_UNKNOWN;
    return !commit->store->traits.needs_sync || store_run_all(commit->store, &sync, 1, error)
               ? PUBLISH_WON
               : PUBLISH_UNKNOWN;
}

static PublishOutcome put_manifest(const Commit *commit, Error *error) {
    StoreRequest request = {.operation = STORE_CREATE, .key = commit->key.text};
    if (put(commit->store, &request, &commit->manifest, error))
        return PUBLISH_WON;
    return request.maybe_done || error->kind == ERROR_TAKEN ? find_put_outcome(commit, error)
                                                            : PUBLISH_NOT_MADE;
}

// It works after an interrupt too.
static void remove_hint(Store *store) {
    Interrupt interrupt = store->interrupt;
    store->interrupt = (Interrupt){0};
    if (store->traits.has_directories)
        store_run(store, &(StoreRequest){STORE_DELETE, VERSION_HINT_KEY}, 1);
    store->interrupt = interrupt;
}

// Lance keeps a hint only on a file system, and opens the right version without it. The old one
// goes first, because ext4 sends a file to the disk at once when it is renamed over another.
static void write_hint(Store *store, uint64_t version) {
    if (!store->traits.has_directories)
        return;
    StoreRequest request = {.operation = STORE_REPLACE, .key = VERSION_HINT_KEY, .unsynced = true};
    Buffer hint = {0};
    Error ignored;
    remove_hint(store);
    buffer_printf(&hint, "{\"version\":%" PRIu64 "}", version);
    (void)!put(store, &request, &hint, &ignored);
    buffer_free(&hint);
}

// The hint comes before the listing, since it changes the directory that is then watched. If the
// listing shows it to be behind, it is mended, and without a listing it is taken back: from a hint
// below a gap, Lance would make a removed version again.
static bool is_still_latest(const Commit *commit, TableWatch *watch) {
    Error ignored;
    write_hint(commit->store, commit->version.number);
    if (!table_watch_latest(commit->store, watch, &ignored)) {
        remove_hint(commit->store);
        return false;
    }
    if (watch->version.number > commit->version.number)
        write_hint(commit->store, watch->version.number);
    return watch->version.number == commit->version.number;
}

PublishOutcome publish(Store *store, NextVersion *next, TableWatch *watch, Error *error) {
    Commit commit = {store};
    TableWatch none = {0};
    watch = watch ? watch : &none;
    PublishOutcome outcome = encode(&commit, next, error) && write_transaction(&commit, error) &&
                                     check_not_overtaken(&commit, watch, error)
                                 ? put_manifest(&commit, error)
                                 : PUBLISH_NOT_MADE;
    if (outcome == PUBLISH_WON && !is_still_latest(&commit, watch))
        outcome = PUBLISH_UNPROVEN;
    if (outcome == PUBLISH_NOT_MADE)
        new_files_remove(&commit.files, store);
    new_files_keep(&commit.files);
    buffer_free(&commit.transaction);
    buffer_free(&commit.manifest);
    return outcome;
}
