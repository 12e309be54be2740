// Whether a manifest's index segments keep Lance's rules.
#include "doctor/checks/checks.h"

#include "table/describe/coverage.h"
#include "table/flags.h"
#include "util/message.h"

static Bytes uuid_of(const Pb__Index *index) {
    return index->uuid ? message_bytes(index->uuid->uuid) : (Bytes){0};
}

static int compare_uuids(const void *left, const void *right) {
    return bytes_compare(uuid_of(*(const Pb__Index *const *)left),
                         uuid_of(*(const Pb__Index *const *)right));
}

static bool check_segments(Findings *findings, const Manifest *manifest,
                           const Pb__Index *const *segments, size_t count, Error *error) {
    bool overlap;
    uint32_t fragment;
    if (!coverage_find_overlap(manifest, segments, count, &overlap, &fragment, error))
        return !error_ends_query(error) &&
               report(error, findings, CODE_INDEX_INVALID, manifest->key,
                      "the fragments of index '%s' cannot be read: %s", segments[0]->name,
                      error->message);
    return !overlap || report(error, findings, CODE_INDEX_INVALID, manifest->key,
                              "two segments of index '%s' both cover fragment %" PRIu32,
                              segments[0]->name, fragment);
}

// Unless a flag says otherwise, the covering fields are the last of `fields`, and not all of them.
static bool has_sound_covering(const Manifest *manifest, const Pb__Index *index) {
    size_t covering = index->n_covering_fields;
    return !covering || manifest->message->reader_flags & FLAG_INDEPENDENT_COVERING_FIELDS ||
           (covering < index->n_fields &&
            memcmp(index->fields + (index->n_fields - covering), index->covering_fields,
                   covering * sizeof(int32_t)) == 0);
}

bool check_indexes(Findings *findings, Manifest *manifest, Error *error) {
    const Pb__Index **segments;
    size_t count;
    if (!coverage_sort_segments(manifest, &segments, &count, error))
        return false;
    for (size_t i = 0, run; i < count; i += run) {
        run = coverage_segment_run(segments + i, count - i);
        if (!check_segments(findings, manifest, segments + i, run, error))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!has_sound_covering(manifest, segments[i]))
            return report(error, findings, CODE_INDEX_INVALID, manifest->key,
                          "the covering fields of index '%s' are not the last of its fields",
                          segments[i]->name);
    qsort(segments, count, sizeof *segments, compare_uuids);
    for (size_t i = 1; i < count; i++)
        if (uuid_of(segments[i]).size && compare_uuids(&segments[i - 1], &segments[i]) == 0)
            return report(error, findings, CODE_INDEX_INVALID, manifest->key,
                          "segments of '%s' and '%s' have the same UUID", segments[i - 1]->name,
                          segments[i]->name);
    return true;
}
