// Lists and parses the JSON files of tags and branches, and writes those of tags.
#include "table/refs.h"

#include "store/prefetch.h"
#include "table/paths.h"

#include "util/json_reader.h"
#include "util/json_writer.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/time_text.h"

#define SUFFIX ".json"

enum {
    VERSION,
    BRANCH,
    CREATED,
    UPDATED,
    MEMBER_COUNT
};

static const struct {
    const char *directory;
    const char *members[MEMBER_COUNT];
} kinds[] = {
    [REF_TAG] = {TAGS_DIRECTORY, {"version", "branch", "createdAt", "updatedAt"}},
    [REF_BRANCH] = {BRANCHES_DIRECTORY, {"parentVersion", "parentBranch", "createAt", "updatedAt"}},
};

bool ref_name_is_valid(RefKind kind, const char *name) {
    size_t length = strlen(name);
    return length > 0 && length <= LIMIT_REF_NAME_BYTES && name[length - 1] != '/' &&
           store_key_is_safe(name) && !strpbrk(name, kind == REF_TAG ? "/\\" : "\\");
}

static void read_times(const JsonMember *members, Ref *ref) {
    const JsonMember *created = &members[CREATED];
    ref->has_updated = instant_parse(members[UPDATED].text, &ref->updated);
    ref->has_created = created->kind == MEMBER_INTEGER && created->integer <= INT64_MAX;
    if (ref->has_created)
        ref->created = (Instant){(int64_t)created->integer, 0};
    else
        ref->has_created = instant_parse(created->text, &ref->created);
}

bool ref_parse(RefKind kind, Bytes content, Arena *arena, Ref *ref, Error *error) {
    JsonMember members[MEMBER_COUNT];
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        members[i] = (JsonMember){.name = kinds[kind].members[i]};
    if (content.size == 0)
        return fail(error, "damaged: the file is empty");
    if (!json_members_read(content, members, MEMBER_COUNT, arena, error))
        return !error_ends_query(error) && fail_within(error, "damaged");
    const JsonMember *version = &members[VERSION], *branch = &members[BRANCH];
    if (version->kind != MEMBER_INTEGER || version->integer > INT64_MAX)
        return fail(error, "damaged: \"%s\" is missing or no version number", version->name);
    if (branch->text ? !ref_name_is_valid(REF_BRANCH, branch->text) : branch->kind != MEMBER_ABSENT)
        return fail(error, "damaged: \"%s\" is no valid branch name", branch->name);
    ref->branch = branch->text && strcmp(branch->text, "main") != 0 ? branch->text : NULL;
    ref->version = version->integer;
    read_times(members, ref);
    ref->content = (Bytes){(const uint8_t *)arena_copy(arena, content), content.size};
    return ref->content.data || fail_no_memory(error);
}

static bool name_ref(RefKind kind, const char *file, Arena *arena, Ref *ref, Error *error) {
    Buffer name = {0};
    text_percent_decode((Bytes){(const uint8_t *)file, strlen(file) - strlen(SUFFIX)}, &name);
    *ref = (Ref){.name = name.failed ? NULL : arena_copy(arena, buffer_bytes(&name)),
                 .key = arena_printf(arena, "%s%s", kinds[kind].directory, file)};
    buffer_free(&name);
    return (ref->name && ref->key) || fail_no_memory(error);
}

static int compare_refs(const void *left, const void *right) {
    return strcmp(((const Ref *)left)->name, ((const Ref *)right)->name);
}

static bool name_refs(RefKind kind, const StoreListing *listing, RefList *list, Error *error) {
    for (size_t i = 0; i < listing->count; i++) {
        const char *file = listing->entries[i].name;
        // macOS keeps a file's attributes beside it under "._" and its name.
        if (listing->entries[i].is_directory || !text_ends_with(file, SUFFIX) ||
            text_starts_with(file, "._"))
            continue;
        Ref *ref = VECTOR_PUSH(list);
        if (!ref)
            return fail_no_memory(error);
        if (!name_ref(kind, file, &list->memory, ref, error))
            return false;
    }
    VECTOR_SORT(list, compare_refs);
    return true;
}

static bool parse_reply(Store *store, RefKind kind, const StoreRequest *request, Arena *arena,
                        Ref *ref, Error *error) {
    if (request->error.kind != ERROR_NONE) {
        *error = request->error;
        return false;
    }
    if (!ref_name_is_valid(kind, ref->name))
        fail(error, "damaged: not a valid name");
    else if (ref_parse(kind, buffer_bytes(&request->data), arena, ref, error))
        return true;
    return fail_in_object(error, store, ref->key);
}

static bool plan_ref(const void *refs, size_t item, PrefetchPlan *plan, Error *error) {
    plan->request->limit = LIMIT_SMALL_FILE_BYTES;
    return prefetch_plan_key(plan, STORE_READ, ((const Ref *)refs)[item].key, error);
}

// Drops the refs that were deleted since the listing.
static bool read_refs(Store *store, RefKind kind, RefList *list, Error *error) {
    Prefetch ahead = {0};
    PrefetchList named = {store, list->count, plan_ref, list->items};
    bool ok = true;
    list->count = 0;
    for (size_t i = 0; ok && i < named.count; i++) {
        Ref ref = list->items[i];
        const StoreRequest *request = prefetch_get(&ahead, &named, i, error);
        if (request && request->error.kind == ERROR_ABSENT)
            continue;
        ok = request && parse_reply(store, kind, request, &list->memory, &ref, error);
        if (!ok && !error_ends_query(error)) {
            ref.error = arena_copy(&list->memory, bytes_of_text(error->message));
            ok = ref.error || fail_no_memory(error);
        }
        list->items[list->count++] = ref;
    }
    prefetch_free(&ahead);
    return ok;
}

bool refs_list(Store *store, RefKind kind, RefList *list, Error *error) {
    StoreListing listing = {0};
    bool ok = store_list(store, kinds[kind].directory, &listing, error) &&
              name_refs(kind, &listing, list, error);
    store_listing_free(&listing);
    return ok && read_refs(store, kind, list, error);
}

void refs_free(RefList *list) {
    arena_free(&list->memory);
    VECTOR_FREE(list);
}

// Lance percent-encodes whatever is not ASCII in a file's name.
const char *ref_tag_key(const char *name, Arena *arena) {
    Buffer key = {0};
    buffer_append_text(&key, TAGS_DIRECTORY);
    for (const uint8_t *at = (const uint8_t *)name; *at; at++)
        buffer_printf(&key, *at < 0x80 ? "%c" : "%%%02X", *at);
    buffer_append_text(&key, SUFFIX);
    const char *copy = key.failed ? NULL : arena_copy(arena, buffer_bytes(&key));
    buffer_free(&key);
    return copy;
}

bool refs_read_tag(Store *store, const char *name, Arena *arena, Ref *tag, Error *error) {
    *tag = (Ref){.name = name, .key = ref_tag_key(name, arena)};
    if (!tag->key)
        return fail_no_memory(error);
    StoreRequest request = {
        .operation = STORE_READ, .key = tag->key, .limit = LIMIT_SMALL_FILE_BYTES};
    store_run(store, &request, 1);
    bool ok = parse_reply(store, REF_TAG, &request, arena, tag, error);
    store_request_free(&request);
    return ok;
}

static void put_time(JsonWriter *json, const char *name, Instant time) {
    char text[INSTANT_TEXT_SIZE];
    if (instant_format(time, text))
        json_put_text(json, name, text);
}

// One tag without `manifestSize` keeps Lance from listing any.
bool ref_encode_tag(const Ref *tag, uint64_t manifest_size, Buffer *out, Error *error) {
    JsonMember kept[] = {{"createdAt"}, {"metadata"}};
    Arena memory = {0};
    bool ok =
        !tag->content.size || json_members_read(tag->content, kept, COUNT_OF(kept), &memory, error);
    JsonWriter json = {out};
    json_begin_object(&json, NULL);
    json_put_text(&json, "branch", tag->branch);
    json_put_unsigned(&json, "version", tag->version);
    if (!tag->content.size)
        put_time(&json, "createdAt", tag->updated);
    if (tag->has_updated)
        put_time(&json, "updatedAt", tag->updated);
    json_put_unsigned(&json, "manifestSize", manifest_size);
    for (size_t i = 0; ok && i < COUNT_OF(kept); i++)
        if (kept[i].kind != MEMBER_ABSENT)
            json_put_raw(&json, kept[i].name, kept[i].source);
    json_end_object(&json);
    arena_free(&memory);
    return ok && buffer_check(out, error);
}

static bool make_durable(Store *store, const char *key, Error *error) {
    return !store->traits.needs_sync ||
           store_run_all(store, &(StoreRequest){STORE_SYNC, key}, 1, error);
}

bool refs_write_tag(Store *store, const char *key, Bytes content, bool replaces, Error *error) {
    return store_put(store, replaces ? STORE_REPLACE : STORE_CREATE, key, content, error) &&
           (!replaces || make_durable(store, key, error));
}

bool refs_delete_tag(Store *store, const char *key, Error *error) {
    char directory[] = TAGS_DIRECTORY;
    directory[strlen(directory) - 1] = '\0';
    return store_run_all(store, &(StoreRequest){STORE_DELETE, key}, 1, error) &&
           make_durable(store, directory, error);
}
