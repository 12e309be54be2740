#include "table/coverage.h"

#include "format/roaring.h"
#include "table/versions.h"
#include "util/message.h"

#include <stdlib.h>
#include <uuid/uuid.h>

typedef struct {
    uint64_t id;
    Count rows;
} LiveFragment;

typedef struct {
    uint64_t fragment_id;
    size_t group;
} Origin;

// One segment's bitmap, which may still name the fragments from before a compaction.
typedef struct {
    Roaring bitmap;
    bool *covers_group;
} Segment;

static int compare_origins(const void *left, const void *right) {
    uint64_t a = ((const Origin *)left)->fragment_id, b = ((const Origin *)right)->fragment_id;
    return (a > b) - (a < b);
}

static bool load_fragments(Coverage *coverage, Manifest *manifest, Error *error) {
    FragmentPosition position = {0};
    Fragment fragment;
    bool found;
    while (fragments_next(manifest, &position, &fragment, &found, error)) {
        if (!found)
            return buffer_check(&coverage->fragments, error);
        LiveFragment live = {fragment.id, fragment_live_rows(&fragment)};
        buffer_append(&coverage->fragments, &live, sizeof live);
    }
    return false;
}

static const Pb__ReuseContent *read_external(Manifest *manifest, const Pb__Index *index,
                                             const Pb__ExternalFile *place, Arena *arena,
                                             Error *error) {
    char uuid[37];
    uuid_unparse_lower(index->uuid->uuid.data, uuid);
    const char *key =
        arena_printf(arena, "%.*s_indices/%s/%s", (int)version_key_root_length(manifest->key),
                     manifest->key, uuid, place->path);
    if (!key) {
        fail_no_memory(error);
        return NULL;
    }
    Window file = {0};
    Bytes view;
    const Pb__ReuseContent *content = NULL;
    if (window_open(&file, manifest->file.store, key, error) &&
        window_view(&file, place->offset, place->size, &view, error)) {
        content = message_decode(&pb__reuse_content__descriptor, (Bytes){view.data, place->size},
                                 arena, error);
        if (!content)
            fail_in_object(error, manifest->file.store, key);
    }
    window_close(&file);
    return content;
}

// Leaves `content` NULL if it lies under another table's root, or is not there.
static bool read_reuse(Manifest *manifest, const Pb__Index *index, Arena *arena,
                       const Pb__ReuseContent **content, Error *error) {
    *content = NULL;
    if (!index->details)
        return true;
    const Pb__ReuseDetails *details = message_decode(
        &pb__reuse_details__descriptor, message_bytes(index->details->value), arena, error);
    if (!details)
        return fail_in_manifest(error, manifest);
    *content = details->content;
    if (!details->external || index->has_base_id || !index->uuid ||
        index->uuid->uuid.len != sizeof(uuid_t))
        return true;
    *content = read_external(manifest, index, details->external, arena, error);
    return *content != NULL;
}

static void add_group(Coverage *coverage, const Pb__ReuseGroup *group) {
    size_t place = BUFFER_COUNT(&coverage->groups, const Pb__ReuseGroup *);
    buffer_append(&coverage->groups, &group, sizeof group);
    for (size_t i = 0; i < group->n_new_fragments; i++) {
        Origin origin = {group->new_fragments[i]->id, place};
        buffer_append(&coverage->origins, &origin, sizeof origin);
    }
}

static bool load_groups(Coverage *coverage, Manifest *manifest, Error *error) {
    const Pb__Index *index;
    const Pb__ReuseContent *content = NULL;
    if (!manifest_find_index(manifest, FRAGMENT_REUSE_INDEX_NAME, &index, error) ||
        (index && !read_reuse(manifest, index, &coverage->memory, &content, error)))
        return false;
    coverage->unknown = index && (!content || content->n_transitions > 0);
    for (size_t i = 0; content && i < content->n_versions; i++)
        for (size_t j = 0; j < content->versions[i]->n_groups; j++)
            add_group(coverage, content->versions[i]->groups[j]);
    if (!buffer_check(&coverage->groups, error) || !buffer_check(&coverage->origins, error))
        return false;
    if (coverage->origins.size)
        qsort(coverage->origins.data, BUFFER_COUNT(&coverage->origins, Origin), sizeof(Origin),
              compare_origins);
    return true;
}

static bool load(Coverage *coverage, Manifest *manifest, Error *error) {
    coverage_free(coverage);
    coverage->loaded =
        load_groups(coverage, manifest, error) && load_fragments(coverage, manifest, error);
    return coverage->loaded;
}

static bool covers(const Coverage *coverage, const Segment *segment, uint64_t id) {
    if (id <= UINT32_MAX && roaring_contains(&segment->bitmap, (uint32_t)id))
        return true;
    size_t count = BUFFER_COUNT(&coverage->origins, Origin);
    const Origin *origin = count ? bsearch(&(Origin){id, 0}, coverage->origins.data, count,
                                           sizeof *origin, compare_origins)
                                 : NULL;
    return origin && segment->covers_group[origin->group];
}

// A fragment that compaction made is covered if all those it was made from were.
static void follow_compactions(const Coverage *coverage, Segment *segment) {
    size_t count = BUFFER_COUNT(&coverage->groups, const Pb__ReuseGroup *);
    memset(segment->covers_group, 0, count * sizeof(bool));
    for (size_t i = 0; i < count; i++) {
        const Pb__ReuseGroup *group = BUFFER_ITEMS(&coverage->groups, const Pb__ReuseGroup *)[i];
        bool all = group->n_old_fragments > 0;
        for (size_t j = 0; all && j < group->n_old_fragments; j++)
            all = covers(coverage, segment, group->old_fragments[j]->id);
        segment->covers_group[i] = all;
    }
}

static Count mark_covered(const Coverage *coverage, Segment *segment, bool *covered) {
    const LiveFragment *fragments = BUFFER_ITEMS(&coverage->fragments, LiveFragment);
    Count rows = {0};
    follow_compactions(coverage, segment);
    for (size_t i = 0; i < BUFFER_COUNT(&coverage->fragments, LiveFragment); i++) {
        if (covers(coverage, segment, fragments[i].id)) {
            covered[i] = true;
            count_add(&rows, fragments[i].rows);
        }
    }
    return rows;
}

bool coverage_measure(Coverage *coverage, Manifest *manifest, const Pb__Index *const *segments,
                      size_t count, Count *indexed, Count *unindexed, Error *error) {
    if (!coverage->loaded && !load(coverage, manifest, error))
        return false;
    size_t fragment_count = BUFFER_COUNT(&coverage->fragments, LiveFragment);
    size_t group_count = BUFFER_COUNT(&coverage->groups, const Pb__ReuseGroup *);
    bool *covered = calloc(fragment_count + group_count + 1, sizeof(bool));
    if (!covered)
        return fail_no_memory(error);
    Segment segment = {.covers_group = covered + fragment_count};
    bool ok = true;
    *unindexed = (Count){0};
    for (size_t i = 0; ok && i < count; i++) {
        indexed[i] = (Count){.unknown = true};
        if (coverage->unknown || segments[i]->fragment_bitmap.len == 0) {
            unindexed->unknown = true;
            continue;
        }
        ok = (interrupt_check(manifest->file.store->interrupt, error) &&
              roaring_open(message_bytes(segments[i]->fragment_bitmap), &segment.bitmap, error)) ||
             fail_in_manifest(error, manifest);
        if (ok)
            indexed[i] = mark_covered(coverage, &segment, covered);
    }
    for (size_t i = 0; i < fragment_count; i++)
        if (!covered[i])
            count_add(unindexed, BUFFER_ITEMS(&coverage->fragments, LiveFragment)[i].rows);
    free(covered);
    return ok;
}

void coverage_free(Coverage *coverage) {
    buffer_free(&coverage->fragments);
    buffer_free(&coverage->groups);
    buffer_free(&coverage->origins);
    arena_free(&coverage->memory);
    *coverage = (Coverage){0};
}
