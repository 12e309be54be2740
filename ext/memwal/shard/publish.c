// Creates a shard's next manifest, proves that it is a true successor, and keeps the hint.
#include "memwal/shard/publish.h"

#include "util/json_reader.h"
#include "util/json_writer.h"
#include "util/message.h"

#include <inttypes.h>

#define HINT_MEMBER "version"

// Takes the memory of `bytes`.
static bool put(Store *store, StoreRequest request, Buffer *bytes, bool *may_exist, Error *error) {
    Rope content = {0};
    rope_adopt(&content, bytes);
    request.content = &content;
    bool ok = rope_check(&content, error) && store_run_all(store, &request, 1, error);
    rope_free(&content);
    if (may_exist)
        *may_exist |= ok || request.maybe_done;
    return ok;
}

// Once old manifests are gone, Lance 13 takes a shard with an empty hint for a new one, and writes
// rows that nobody reads. A vacuum may prune at any moment, so no later hint is left unsynced.
bool shard_hint_write(Store *store, Shard shard, uint64_t version, bool optional, Error *error) {
    Buffer text = {0};
    JsonWriter json = {&text};
    json_begin_object(&json, NULL);
    json_put_unsigned(&json, HINT_MEMBER, version);
    json_end_object(&json);
    ShardKey key = shard_hint_key(shard);
    StoreRequest request = {STORE_REPLACE, key.text, .unsynced = version <= LANCE_PROBE_WIDTH,
                            .optional = optional};
    return put(store, request, &text, NULL, error);
}

bool shard_hint_read(Store *store, Shard shard, uint64_t *version, Error *error) {
    Buffer text = {0};
    Arena arena = {0};
    JsonMember member = {.name = HINT_MEMBER};
    *version = 0;
    bool ok = store_read(store, shard_hint_key(shard).text, LIMIT_SMALL_FILE_BYTES, &text, error);
    if (!ok)
        ok = error->kind == ERROR_ABSENT;
    else if (json_members_read(buffer_bytes(&text), &member, 1, &arena, error))
        *version = member.kind == MEMBER_INTEGER ? member.integer : 0;
    else
        ok = !error_ends_query(error);
    buffer_free(&text);
    arena_free(&arena);
    return ok;
}

static bool check_highest(const StoreListing *listing, uint64_t version, Error *error) {
    for (size_t i = 0; i < listing->count; i++) {
        uint64_t listed;
        if (shard_manifest_name_parse(listing->entries[i].name, &listed) && listed > version)
            return fail_as(error, ERROR_TAKEN, "the shard's manifest is past version %" PRIu64,
                           version);
    }
    return true;
}

// A version's name is also free once it was deleted as old, if we stalled for that long. Its
// predecessor would have gone first, so while that is there, the new version is a true successor.
static bool check_succession(Store *store, const ShardManifest *previous, StoreInfo *info,
                             Error *error) {
    ShardKey own = shard_manifest_key(previous->shard, previous->version + 1);
    ShardKey older = shard_manifest_key(previous->shard, previous->version);
    ShardKey directory = shard_manifest_directory_key(previous->shard);
    const StoreRequest list = {
        .operation = STORE_LIST, .key = directory.text, .binary_names = true};
    StoreRequest requests[] = {
        {.operation = STORE_STAT, .key = own.text},
        previous->message ? (StoreRequest){.operation = STORE_STAT, .key = older.text} : list,
    };
    store_run(store, requests, COUNT_OF(requests));
    *info = requests[0].info;
    StoreRequest *proof = &requests[1];
    if (previous->message) {
        if (proof->error.kind == ERROR_NONE && store_info_equal(proof->info, previous->info))
            return true;
        *proof = list;
        store_run(store, proof, 1);
    }
    *error = proof->error;
    bool ok =
        error->kind == ERROR_NONE && check_highest(&proof->listing, previous->version + 1, error);
    store_request_free(proof);
    return ok;
}

bool shard_manifest_create(Store *store, const ShardManifest *previous, Pb__ShardManifest *next,
                           Publication *outcome, Error *error) {
    next->has_version = true;
    next->version = previous->version + 1;
    Buffer encoded = {0};
    message_encode(&next->base, &encoded);
    ShardKey key = shard_manifest_key(previous->shard, next->version);
    return put(store, (StoreRequest){STORE_CREATE, key.text}, &encoded, &outcome->may_exist,
               error) &&
           check_succession(store, previous, &outcome->info, error);
}

bool shard_manifest_publish(Store *store, const ShardManifest *previous, Pb__ShardManifest *next,
                            Publication *outcome, Error *error) {
    if (!shard_manifest_create(store, previous, next, outcome, error))
        return false;
    Error ignored;
    shard_hint_write(store, previous->shard, next->version, true, &ignored);
    return true;
}
