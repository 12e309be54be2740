// Reads the version hints of branches and shards, which may be the only trace of a lost manifest.
#include "census/steps.h"

#include "util/json_reader.h"

typedef struct {
    Hint *hint;
    NumberedNode latest;
    bool (*parse)(const char *name, uint64_t *number); // of the manifests beside it
} HintPlace;

typedef struct {
    Census *census;
    Nodes files;
    VECTOR(HintPlace) places;
} HintReading;

// A hint is written after its manifest, so one that is ahead is right if that is listed by now.
static bool look_for_hinted(Census *census, const HintPlace *place, Error *error) {
    StoreListing listing = {0};
    bool ok = store_list(census->store, place->latest.node->parent->key, &listing, error);
    uint64_t highest = 0, number;
    for (size_t i = 0; ok && i < listing.count; i++)
        if (place->parse(listing.entries[i].name, &number))
            highest = size_max(highest, number);
    store_listing_free(&listing);
    census->doubts[DOUBT_MANIFEST_LOST] |= highest < place->hint->version;
    return ok || !error_ends_query(error);
}

static bool read_hint(void *context, Node *file, size_t index, StoreRequest *request,
                      Error *error) {
    HintReading *reading = context;
    const HintPlace *place = &reading->places.items[index];
    JsonMember version = {.name = "version"};
    *place->hint =
        (Hint){file, request->error.kind != ERROR_ABSENT, .modified = request->info.modified};
    if (request->error.kind != ERROR_NONE)
        return true;
    if (!json_members_read(buffer_bytes(&request->data), &version, 1, &reading->census->tree.memory,
                           error))
        return !error_ends_query(error);
    place->hint->is_valid = version.kind == MEMBER_INTEGER;
    place->hint->version = place->hint->is_valid ? version.integer : 0;
    return place->hint->version <= place->latest.number ||
           look_for_hinted(reading->census, place, error);
}

static bool expect(HintReading *reading, const Node *root, const char *name, HintPlace place,
                   Error *error) {
    Node *file = census_node(reading->census, root->path, name, "", error);
    if (file && file->present && place.latest.node)
        node_claim(file, KIND_HINT, STATE_LIVE);
    return file && (!place.latest.node || !place.latest.node->present ||
                    (node_push(&reading->files, file, error) &&
                     (VECTOR_APPEND(&reading->places, place) || fail_no_memory(error))));
}

bool hints_read(Census *census, Error *error) {
    HintReading reading = {census};
    bool ok = true;
    for (size_t i = 0; ok && i < census->datasets.count; i++) {
        Dataset *dataset = &census->datasets.items[i];
        HintPlace place = {&dataset->hint, highest_numbered(&dataset->history),
                           version_number_parse};
        ok = !dataset->is_named || expect(&reading, dataset->root, VERSION_HINT_KEY, place, error);
    }
    for (size_t i = 0; ok && i < census->shards.count; i++) {
        CensusShard *shard = &census->shards.items[i];
        HintPlace place = {&shard->hint, highest_numbered(&shard->manifests),
                           shard_manifest_name_parse};
        ok = expect(&reading, shard->directory, SHARD_MANIFEST_DIRECTORY "/" SHARD_HINT_NAME, place,
                    error);
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_SMALL_FILE_BYTES};
    ok = ok && nodes_request_each(&reading.files, &shape, read_hint, &reading, error);
    VECTOR_FREE(&reading.files);
    VECTOR_FREE(&reading.places);
    return ok;
}
