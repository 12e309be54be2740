// Makes the copied files count. The destination's shards have manifests of their own, which list
// what was copied, and the source's WAL positions.
#include "upkeep/backup/parts.h"

#include "memwal/shard/backlog.h"
#include "memwal/shard/publish.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "util/message.h"

enum {
    ENTRIES_AT_ONCE = 64
};

static void count_copy(State *state, const Buffer *content) {
    state->to->result->files++;
    state->to->result->bytes += content->size;
}

static bool have_same_bytes(const Pb__ShardManifest *a, const Pb__ShardManifest *b) {
    Buffer left = {0}, right = {0};
    message_encode(&a->base, &left);
    message_encode(&b->base, &right);
    bool same =
        !left.failed && !right.failed && bytes_equal(buffer_bytes(&left), buffer_bytes(&right));
    buffer_free(&left);
    buffer_free(&right);
    return same;
}

// The epoch is not shared, so whoever writes here raises it, and the next backup sees that.
bool shard_copy_publish(State *state, ShardCopy *shard, const Pb__ShardManifest *content,
                        Error *error) {
    Pb__ShardManifest *next = ARENA_ARRAY(&state->memory, Pb__ShardManifest, 1);
    ShardManifest *held = &shard->held;
    Publication outcome = {0};
    if (!next)
        return fail_no_memory(error);
    *next = *content;
    next->version = held->version;
    next->has_status = next->has_sealed_by = false;
    next->has_shared_epoch = next->has_is_joined = next->has_flushed_tokens = false;
    next->has_last_seen = next->has_backed_up_epoch = true;
    next->last_seen = next->replay_after;
    next->backed_up_epoch = next->writer_epoch;
    if (held->message && have_same_bytes(held->message, next))
        return true;
    if (!shard_manifest_publish(state->to->store, held, next, &outcome, error))
        return false;
    *held = (ShardManifest){held->shard, next->version, next, outcome.info};
    return true;
}

// An entry of the source that is not the one we hold belongs to a shard that was begun anew. Only
// the last is read, and those of another size.
static bool check_entries_agree(State *state, const ShardCopy *shard, Error *error) {
    const Destination *to = state->to;
    Shard id = shard->source.shard;
    uint64_t first = shard->source.message->replay_after + 1;
    bool ok = true;
    const StoreInfo *held = destination_find(to, wal_entry_key(id, first).text), *next;
    for (size_t i = 0; ok && held; i++, held = next) {
        if (i == shard->entries.count)
            return destination_fail_as_unrelated(to, error);
        EntryCopy *copy = &shard->entries.items[i];
        next = destination_find(to, wal_entry_key(id, first + i + 1).text);
        copy->replaces = held->size != copy->content.size;
        if (next && !copy->replaces)
            continue;
        Buffer ours = {0};
        ok = wal_fetch_one(to->store, id, first + i, &ours, error) &&
             (bytes_equal(buffer_bytes(&ours), buffer_bytes(&copy->content)) ||
              is_stand_in_for(buffer_bytes(&ours), buffer_bytes(&copy->content)) ||
              destination_fail_as_unrelated(to, error));
        buffer_free(&ours);
    }
    return ok;
}

static bool check_shard_continues(State *state, ShardCopy *shard, Error *error) {
    const Pb__ShardManifest *held = shard->held.message;
    const Pb__ShardManifest *source = shard->source.message;
    if (!shard_is_untouched_backup(held))
        return destination_fail_as_changed(state->to, error);
    if (!source || source->writer_epoch < held->writer_epoch ||
        source->current_generation < held->current_generation ||
        (source->replay_after < held->replay_after &&
         !destination_find(state->to,
                           wal_entry_key(shard->held.shard, source->replay_after + 1).text)))
        return destination_fail_as_unrelated(state->to, error);
    return check_entries_agree(state, shard, error);
}

static bool read_held_shard(void *context, Shard id, Error *error) {
    State *state = context;
    ShardCopy only_here = {0},
              *shard = VECTOR_SEARCH(&state->shards, &id.id, shard_copy_compare_id);
    shard = shard ? shard : &only_here;
    if (!shard_manifest_read(state->to->store, id, SHARD_MANIFEST_LATEST, &state->memory,
                             &shard->held, error))
        return false;
    // A MemWAL that the source no longer has is only checked for the rows of other writers.
    return !shard->held.message ||
           (!state_continues_mem_wal(state) && shard_is_untouched_backup(shard->held.message)) ||
           check_shard_continues(state, shard, error);
}

static bool read_held_shards(State *state, Error *error) {
    const Destination *to = state->to;
    ShardList shards = {0};
    bool ok = shard_list(to->store, to->mem_wal.directory, &shards, error) &&
              shards_run_tasks(to->store, &shards, read_held_shard, state, error);
    for (size_t i = 0; i < state->shards.count; i++)
        if (!state_continues_mem_wal(state) || !state->shards.items[i].held.message)
            state->shards.items[i].held = (ShardManifest){state->shards.items[i].source.shard};
    VECTOR_FREE(&shards);
    return ok;
}

// Lance's next claim looks for the end of the WAL from the entry at the cursor.
static bool mark_cursor(State *state, const ShardCopy *shard, bool is_read, Error *error) {
    const Pb__ShardManifest *manifest = shard->source.message;
    ShardKey key = wal_entry_key(shard->source.shard, manifest->replay_after);
    if (!manifest->replay_after || (is_read && destination_find(state->to, key.text)))
        return true;
    Rope fence = {0};
    bool ok = wal_emptied_encode(manifest->writer_epoch, &fence, error) &&
              store_run_all(state->to->store,
                            &(StoreRequest){STORE_CREATE, key.text, .content = &fence}, 1, error);
    rope_free(&fence);
    return ok;
}

// Where the shard `is_read` already, they go one by one, since a batch that fails can leave a gap.
static bool put_entries(State *state, const ShardCopy *shard, bool is_read, Error *error) {
    ShardKey keys[ENTRIES_AT_ONCE];
    Rope contents[ENTRIES_AT_ONCE] = {0};
    StoreRequest *creates = calloc(ENTRIES_AT_ONCE, sizeof *creates);
    bool ok = creates || fail_no_memory(error);
    for (size_t i = 0, count = 0; ok && i < shard->entries.count; i++) {
        const EntryCopy *copy = &shard->entries.items[i];
        const Buffer *content = copy->stand_in.size ? &copy->stand_in : &copy->content;
        keys[count] =
            wal_entry_key(shard->source.shard, shard->source.message->replay_after + 1 + i);
        if (is_read && destination_find(state->to, keys[count].text))
            continue;
        rope_free(&contents[count]);
        rope_borrow(&contents[count], buffer_bytes(content));
        creates[count] =
            (StoreRequest){STORE_CREATE, keys[count].text, .content = &contents[count]};
        ok = rope_check(&contents[count++], error);
        count_copy(state, content);
        if (is_read || count == ENTRIES_AT_ONCE || i + 1 == shard->entries.count) {
            ok = ok && store_run_all(state->to->store, creates, count, error);
            count = 0;
        }
    }
    for (size_t i = 0; i < ENTRIES_AT_ONCE; i++)
        rope_free(&contents[i]);
    free(creates);
    return ok;
}

// Readers keep the entries that they have read until the shard has another manifest, which a
// call that was killed may still owe them.
static bool replace_stand_ins(State *state, ShardCopy *shard, Error *error) {
    Store *store = state->to->store;
    bool ok = true, has_replaced = !state->to->was_finished;
    for (size_t i = 0; ok && i < shard->entries.count; i++) {
        const Buffer *content = &shard->entries.items[i].content;
        ShardKey key =
            wal_entry_key(shard->source.shard, shard->source.message->replay_after + 1 + i);
        if (!shard->entries.items[i].replaces)
            continue;
        has_replaced = true;
        count_copy(state, content);
        ok = store_put(store, STORE_REPLACE, key.text, buffer_bytes(content), error) &&
             store_run_all(store, &(StoreRequest){STORE_SYNC, key.text}, 1, error);
    }
    Pb__ShardManifest again = *shard->held.message;
    return ok && (!has_replaced ||
                  shard_manifest_publish(store, &shard->held, &again, &(Publication){0}, error));
}

// Entries above the new cursor would lie behind a gap until the manifest has it.
static bool publish_shard(State *state, ShardCopy *shard, Error *error) {
    bool is_read = state_continues_mem_wal(state);
    return shard_copy_publish(state, shard, shard->source.message, error) &&
           mark_cursor(state, shard, is_read, error) && put_entries(state, shard, is_read, error);
}

// After a restore in the source, the lower mark needs SSTables that the list does not have yet. And
// a reader of the new version learns of the earlier backup only from a shard's manifest.
static bool prepare_shard(State *state, ShardCopy *shard, Error *error) {
    ShardId id = shard->source.shard.id;
    if (mem_wal_mark(&state->mem_wal, id) < mem_wal_mark(&state->to->mem_wal, id) ||
        (state->to->keeps_earlier && !shard->held.message))
        return shard_copy_publish(state, shard, shard->source.message, error);
    return !shard->held.message || bridge_shard(state, shard, error);
}

// The latest is first, so that no other is ever taken for it. There is no hint to go stale.
static bool publish_versions(State *state, Error *error) {
    bool ok = destination_stamp(state->to, &state->latest->manifest, error);
    for (size_t i = 0; ok && i < state->versions.count; i++) {
        const VersionCopy *version = &state->versions.items[i];
        if (!version->content.size)
            continue;
        count_copy(state, &version->content);
        ok = store_put(state->to->store, STORE_CREATE, version->key,
                       buffer_bytes(&version->content), error);
    }
    return ok;
}

static const Ref *find_tag(const RefList *tags, const char *key) {
    for (size_t i = 0; i < tags->count; i++)
        if (strcmp(tags->items[i].key, key) == 0)
            return &tags->items[i];
    return NULL;
}

static bool check_tags_are_free(const State *state, Error *error) {
    for (size_t i = 0; i < state->tags.count; i++) {
        const Ref *tag = &state->tags.items[i];
        if (destination_find(state->to, tag->key) &&
            !destination_has_published_tag(state->to, tag->key))
            return fail(error,
                        "%s has a tag '%s' of its own, which the source's would replace. Remove "
                        "one of them",
                        state->to->store->uri, tag->name);
    }
    return true;
}

static bool publish_tags(State *state, Error *error) {
    Destination *to = state->to;
    Store *store = to->store;
    RefList held = {0};
    Buffer text = {0};
    bool ok = refs_list(store, REF_TAG, &held, error);
    for (size_t i = 0; ok && i < state->tags.count; i++) {
        const Ref *tag = &state->tags.items[i], *same = find_tag(&held, tag->key);
        buffer_truncate(&text, 0);
        ok = ref_encode_tag(tag, version_find(state, tag->version)->size, &text, error);
        if (!ok || (same && bytes_equal(same->content, buffer_bytes(&text))))
            continue;
        count_copy(state, &text);
        ok = destination_record_tag(to, tag->key, true, error) &&
             refs_write_tag(store, tag->key, buffer_bytes(&text), same != NULL, error);
    }
    for (size_t i = 0; ok && i < held.count; i++) {
        const char *key = held.items[i].key;
        ok = find_tag(&state->tags, key) || !destination_has_published_tag(to, key) ||
             (refs_delete_tag(store, key, error) && destination_record_tag(to, key, false, error));
    }
    buffer_free(&text);
    refs_free(&held);
    return ok;
}

// Shards that the destination's latest version does not read can be made whole before the new one.
bool state_publish(State *state, Error *error) {
    for (size_t i = 0; i < state->shards.count; i++)
        state->shards.items[i].held.shard = state->shards.items[i].source.shard;
    if (!check_tags_are_free(state, error) ||
        (state->to->mem_wal.details && !read_held_shards(state, error)))
        return false;
    Store *store = state->to->store;
    if (!earlier_keep(state, error))
        return false;
    // A stand-in's tombstones need the rows of all shards, which the earlier backup lacks.
    bool ok = state_continues_mem_wal(state)
                  ? for_each_shard(state, store, prepare_shard, error) &&
                        publish_versions(state, error) &&
                        for_each_shard(state, store, publish_shard, error) &&
                        earlier_release(state->to, error) &&
                        for_each_shard(state, store, replace_stand_ins, error)
                  : state_prune(state, true, error) &&
                        for_each_shard(state, store, publish_shard, error) &&
                        publish_versions(state, error) && earlier_release(state->to, error);
    return ok && state_prune(state, false, error) && publish_tags(state, error);
}
