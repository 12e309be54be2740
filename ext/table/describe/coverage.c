// Follows each segment's bitmap of fragments through later compactions, and adds up rows.
#include "table/describe/coverage.h"

#include "format/roaring.h"
#include "table/bases.h"
#include "table/describe/release.h"
#include "util/message.h"

#include <stdlib.h>

// One segment's bitmap, which may still name the fragments from before a compaction.
typedef struct {
    Roaring bitmap;
    bool *covers_group;
} Segment;

static int compare_origins(const void *left, const void *right) {
    uint64_t a = ((const FragmentOrigin *)left)->fragment_id,
             b = ((const FragmentOrigin *)right)->fragment_id;
    return (a > b) - (a < b);
}

static bool load_fragments(Coverage *coverage, Manifest *manifest, Error *error) {
    FragmentPosition position = {0};
    Fragment fragment;
    bool found;
    while (fragments_next(manifest, &position, &fragment, &found, error)) {
        if (!found)
            return true;
        LiveFragment live = {fragment.id, fragment_live_rows(&fragment)};
        if (!VECTOR_APPEND(&coverage->fragments, live))
            return fail_no_memory(error);
    }
    return false;
}

static bool read_external(StoredFile stored, const Pb__ExternalFile *range, Arena *arena,
                          const Pb__ReuseContent **content, Error *error) {
    Window file = {0};
    Bytes view;
    if (window_open(&file, stored.store, stored.key, error) &&
        window_view(&file, range->offset, range->size, &view, error)) {
        *content = message_decode(&pb__reuse_content__descriptor, (Bytes){view.data, range->size},
                                  arena, error);
        if (!*content)
            fail_in_object(error, stored.store, stored.key);
    }
    window_close(&file);
    return *content != NULL;
}

// Leaves `content` NULL if it lies in a base path that cannot be reached, or is not recorded.
static bool read_reuse(Manifest *manifest, const Pb__Index *index, Arena *arena,
                       const Pb__ReuseContent **content, Error *error) {
    if (!index->details)
        return true;
    const Pb__ReuseDetails *details = message_decode(
        &pb__reuse_details__descriptor, message_bytes(index->details->value), arena, error);
    if (!details)
        return fail_in_manifest(error, manifest);
    if (!details->external) {
        *content = details->content;
        return true;
    }
    Bases bases = {0};
    StoredFile file;
    FilePlace place = index_file_place(index, details->external->path, arena);
    bool ok = bases_locate(&bases, manifest, place, arena, &file, error)
                  ? read_external(file, details->external, arena, content, error)
                  : place.has_base && !error_ends_query(error);
    bases_free(&bases);
    return ok;
}

static bool add_group(Coverage *coverage, const Pb__ReuseGroup *group) {
    for (size_t i = 0; i < group->n_new_fragments; i++) {
        FragmentOrigin origin = {group->new_fragments[i]->id, coverage->groups.count};
        if (!VECTOR_APPEND(&coverage->origins, origin))
            return false;
    }
    return VECTOR_APPEND(&coverage->groups, group);
}

// Lance works the bitmaps out again where a release before 0.8.15 wrote them.
static bool has_sound_bitmaps(const Pb__WriterVersion *writer) {
    LanceRelease release;
    if (!lance_release_of(writer, &release))
        return writer && strcmp(writer->library, "lance") != 0;
    return release.major > 0 || release.minor > 8 || (release.minor == 8 && release.patch >= 15);
}

static bool load_groups(Coverage *coverage, Manifest *manifest, Error *error) {
    const Pb__Index *index;
    const Pb__ReuseContent *content = NULL;
    if (!manifest_find_index(manifest, FRAGMENT_REUSE_INDEX_NAME, &index, error) ||
        (index && !read_reuse(manifest, index, &coverage->memory, &content, error)))
        return false;
    coverage->unknown = !has_sound_bitmaps(manifest->message->writer_version) ||
                        (index && (!content || content->n_transitions > 0));
    for (size_t i = 0; content && i < content->n_versions; i++)
        for (size_t j = 0; j < content->versions[i]->n_groups; j++)
            if (!add_group(coverage, content->versions[i]->groups[j]))
                return fail_no_memory(error);
    VECTOR_SORT(&coverage->origins, compare_origins);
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
    size_t count = coverage->origins.count;
    const FragmentOrigin *origin = count
                                       ? bsearch(&(FragmentOrigin){id, 0}, coverage->origins.items,
                                                 count, sizeof *origin, compare_origins)
                                       : NULL;
    return origin && segment->covers_group[origin->group];
}

// A fragment that compaction made is covered if all those it was made from were.
static void follow_compactions(const Coverage *coverage, Segment *segment) {
    size_t count = coverage->groups.count;
    memset(segment->covers_group, 0, count * sizeof(bool));
    for (size_t i = 0; i < count; i++) {
        const Pb__ReuseGroup *group = coverage->groups.items[i];
        bool all = group->n_old_fragments > 0;
        for (size_t j = 0; all && j < group->n_old_fragments; j++)
            all = covers(coverage, segment, group->old_fragments[j]->id);
        segment->covers_group[i] = all;
    }
}

static Count mark_covered(const Coverage *coverage, Segment *segment, bool *covered) {
    const LiveFragment *fragments = coverage->fragments.items;
    Count rows = {0};
    follow_compactions(coverage, segment);
    for (size_t i = 0; i < coverage->fragments.count; i++) {
        if (covers(coverage, segment, fragments[i].id)) {
            covered[i] = true;
            count_add(&rows, fragments[i].rows);
        }
    }
    return rows;
}

bool coverage_measure(Coverage *coverage, Manifest *manifest, const Pb__Index *const *segments,
                      size_t count, Count *indexed, Count *unindexed, Error *error) {
    bool overlap;
    uint32_t shared;
    if ((!coverage->loaded && !load(coverage, manifest, error)) ||
        !coverage_find_overlap(manifest, segments, count, &overlap, &shared, error))
        return false;
    size_t fragment_count = coverage->fragments.count;
    size_t group_count = coverage->groups.count;
    bool *covered = calloc(fragment_count + group_count + 1, sizeof(bool));
    if (!covered)
        return fail_no_memory(error);
    Segment segment = {.covers_group = covered + fragment_count};
    bool ok = true;
    *unindexed = (Count){0};
    for (size_t i = 0; ok && i < count; i++) {
        indexed[i] = (Count){.unknown = true};
        if (coverage->unknown || overlap || segments[i]->fragment_bitmap.len == 0) {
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
            count_add(unindexed, coverage->fragments.items[i].rows);
    free(covered);
    return ok;
}

void coverage_free(Coverage *coverage) {
    VECTOR_FREE(&coverage->fragments);
    VECTOR_FREE(&coverage->groups);
    VECTOR_FREE(&coverage->origins);
    arena_free(&coverage->memory);
    *coverage = (Coverage){0};
}

// Each step moves one set up to the other's next member, so the cost follows the smaller set.
static bool find_shared(const Roaring *a, const Roaring *b, uint32_t *member) {
    uint32_t in_b;
    for (uint64_t from = 0; roaring_next(a, from, member) && roaring_next(b, *member, &in_b);
         from = in_b)
        if (in_b == *member)
            return true;
    return false;
}

bool coverage_find_overlap(const Manifest *manifest, const Pb__Index *const *segments, size_t count,
                           bool *found, uint32_t *fragment_id, Error *error) {
    Roaring *sets = calloc(count + 1, sizeof *sets);
    bool ok = sets || fail_no_memory(error);
    *found = false;
    for (size_t i = 0; ok && !*found && i < count; i++) {
        Bytes bitmap = message_bytes(segments[i]->fragment_bitmap);
        ok = (interrupt_check(manifest->file.store->interrupt, error) &&
              (!bitmap.size || roaring_open(bitmap, &sets[i], error))) ||
             fail_in_manifest(error, manifest);
        for (size_t j = 0; ok && !*found && j < i; j++)
            *found = find_shared(&sets[i], &sets[j], fragment_id);
    }
    free(sets);
    return ok;
}

static int compare_segments(const void *left, const void *right) {
    const Pb__Index *a = *(const Pb__Index *const *)left, *b = *(const Pb__Index *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order
                 : (a->dataset_version > b->dataset_version) -
                       (a->dataset_version < b->dataset_version);
}

bool coverage_sort_segments(Manifest *manifest, const Pb__Index ***segments, size_t *count,
                            Error *error) {
    const Pb__IndexSection *section;
    if (!manifest_indices(manifest, &section, error))
        return false;
    *segments = ARENA_ARRAY(&manifest->memory, const Pb__Index *, section->n_indices + 1);
    if (!*segments)
        return fail_no_memory(error);
    for (*count = 0; *count < section->n_indices; ++*count)
        (*segments)[*count] = section->indices[*count];
    qsort(*segments, *count, sizeof **segments, compare_segments);
    return true;
}

size_t coverage_segment_run(const Pb__Index *const *segments, size_t count) {
    size_t run = 0;
    while (run < count && strcmp(segments[run]->name, segments[0]->name) == 0)
        run++;
    return run;
}
