// What moving rows does to each index. A mistake here makes rows vanish from indexed queries with
// no error: a new fragment may join a segment's bitmap only if the segment holds stable row ids,
// and covered every fragment that the new one was made from.
#include "upkeep/optimize/parts.h"

#include "table/describe/index_details.h"
#include "upkeep/index/index.h"
#include "util/message.h"
#include "util/order.h"

#include <stdio.h>

#define VERSION(number) (1U << (number))

typedef VECTOR(uint32_t) FragmentIds;

// Under stable row ids, later versions of most kinds hold addresses all the same.
static bool holds_row_ids(const Pb__Index *index) {
    static const struct {
        const char *kind;
        unsigned versions;
    } kinds[] = {{"Vector", VERSION(1) | VERSION(2)},
                 {"Inverted", VERSION(2)},
                 {"BTree", VERSION(0)},
                 {"Bitmap", VERSION(0)},
                 {"NGram", VERSION(0)},
                 {"LabelList", VERSION(1)}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (index_is_kind(index, kinds[i].kind))
            return index->has_index_version && (uint32_t)index->index_version < 32 &&
                   !index->n_covering_fields && (kinds[i].versions & VERSION(index->index_version));
    return false;
}

static void judge(const Snapshot *snapshot, bool has_reuse, bool uncover, Segment *segment) {
    const Pb__Index *index = segment->index;
    const Pb__MemWalDetails *mem_wal = snapshot->mem_wal;
    bool is_stable = snapshot->manifest.message->reader_flags & FLAG_STABLE_ROW_IDS;
    bool may_be_vector = !index->details || index_is_kind(index, "Vector");
    segment->fate = ROWS_PINNED;
    if (has_reuse)
        segment->why = "the table has a fragment reuse index, so only Lance can move indexed rows";
    else if (segment->covers_all)
        segment->why = "it does not say which fragments it covers";
    else if (is_stable && holds_row_ids(index))
        segment->fate = ROWS_FOLLOWED;
    else if (may_be_vector && mem_wal && !mem_wal->dir_id[0])
        segment->why =
            "lancedb on Lance 13 would miss uncovered rows in a vector search with MemWAL";
    else if (uncover || segment->may_lose_rows)
        segment->fate = ROWS_UNCOVERED;
}

// With a reuse index the bitmaps name fragments from before a compaction. Its own has the later
// ones.
bool segments_read(Snapshot *snapshot, bool uncover, Segments *segments, Error *error) {
    const Pb__IndexSection *section;
    const Pb__Index *reuse;
    segments->count = 0;
    if (!manifest_indices(&snapshot->manifest, &section, error) ||
        !manifest_find_index(&snapshot->manifest, FRAGMENT_REUSE_INDEX_NAME, &reuse, error))
        return false;
    for (size_t i = 0; i < section->n_indices; i++) {
        const Pb__Index *index = section->indices[i];
        Segment segment = {i, index, .covers_all = !index->fragment_bitmap.len};
        if (strcmp(index->name, MEM_WAL_INDEX_NAME) == 0)
            continue;
        if (!segment.covers_all &&
            !roaring_open(message_bytes(index->fragment_bitmap), &segment.fragments, error))
            return fail_in_manifest(error, &snapshot->manifest);
        if (!reuse && index_is_kind(index, "BTree") &&
            !index_can_extend(snapshot, index->name, &segment.may_lose_rows, error))
            return false;
        judge(snapshot, reuse != NULL, uncover, &segment);
        if (!VECTOR_APPEND(segments, segment))
            return fail_no_memory(error);
    }
    return true;
}

static bool covers(const Segment *segment, uint64_t id) {
    return segment->covers_all ||
           (id <= UINT32_MAX && roaring_contains(&segment->fragments, (uint32_t)id));
}

const Segment *segments_classify(const Segments *segments, uint64_t fragment_id, Buffer *class) {
    const Segment *pin = NULL;
    for (size_t i = 0; i < segments->count; i++) {
        const Segment *segment = &segments->items[i];
        bool may_part = segment->fate == ROWS_UNCOVERED ||
                        (segment->fate == ROWS_FOLLOWED && segment->may_lose_rows);
        if (may_part || !covers(segment, fragment_id))
            continue;
        buffer_append_u32(class, (uint32_t)i);
        if (segment->fate == ROWS_PINNED && (!pin || !pin->why))
            pin = segment;
    }
    return pin;
}

void segment_explain(const Segment *pin, PassedOver *passed_over) {
    passed_over->yields_to_uncover = !pin->why;
    snprintf(passed_over->reason, sizeof passed_over->reason, "index '%.100s' covers them, and %s",
             pin->index->name,
             pin->why ? pin->why
                      : "only Lance can write it; uncover=true merges them, and leaves their rows "
                        "unindexed until Lance's optimize_indices");
}

// What one commit does to a segment's bitmap.
typedef struct {
    FragmentIds gone, kept;
    bool loses_rows;
} Remapping;

static bool remap(const Segment *segment, const RewriteGroup *groups, size_t count,
                  const NextVersion *next, Remapping *remapping) {
    bool ok = true;
    for (size_t i = 0, removed = 0, added = 0; i < count;
         removed += groups[i].removed, added += groups[i].added, i++) {
        size_t covered = 0;
        for (size_t j = 0; j < groups[i].removed; j++) {
            uint64_t id = next->removed.items[removed + j];
            if (covers(segment, id)) {
                covered++;
                ok = ok && VECTOR_APPEND(&remapping->gone, (uint32_t)id);
            }
        }
        bool follows = segment->fate == ROWS_FOLLOWED && covered == groups[i].removed;
        remapping->loses_rows |= covered && !follows;
        for (size_t j = 0; follows && j < groups[i].added; j++)
            ok = ok && VECTOR_APPEND(&remapping->kept, (uint32_t)next->added.items[added + j]->id);
    }
    return ok;
}

static bool replace_bitmap(const Segment *segment, Remapping *remapping, NextVersion *next,
                           Error *error) {
    Buffer bitmap = {0};
    uint32_t id;
    VECTOR_SORT(&remapping->gone, order_by_u32);
    for (uint64_t from = 0; roaring_next(&segment->fragments, from, &id); from = (uint64_t)id + 1)
        bitmap.failed |= !VECTOR_SEARCH(&remapping->gone, &id, order_by_u32) &&
                         !VECTOR_APPEND(&remapping->kept, id);
    VECTOR_SORT(&remapping->kept, order_by_u32);
    roaring_write(remapping->kept.items, remapping->kept.count, &bitmap);
    Pb__Index *index = ARENA_ARRAY(&next->memory, Pb__Index, 1);
    ProtobufCBinaryData kept = {
        bitmap.size,
        bitmap.failed ? NULL : (uint8_t *)arena_copy(&next->memory, buffer_bytes(&bitmap))};
    buffer_free(&bitmap);
    if (!index || !kept.data)
        return fail_no_memory(error);
    *index = *segment->index;
    index->fragment_bitmap = kept;
    next->indices.items[segment->place] = index;
    return true;
}

// Without stable row ids the old ids stay, as after a delete of whole fragments, and Lance ignores
// what the index finds in them.
bool segments_apply(const Segments *segments, const RewriteGroup *groups, size_t count,
                    NextVersion *next, Error *error) {
    bool is_stable = next->message.reader_flags & FLAG_STABLE_ROW_IDS, ok = true;
    for (size_t i = 0; ok && i < segments->count; i++) {
        const Segment *segment = &segments->items[i];
        Remapping remapping = {0};
        ok = (remap(segment, groups, count, next, &remapping) || fail_no_memory(error)) &&
             (!is_stable || !remapping.gone.count ||
              replace_bitmap(segment, &remapping, next, error)) &&
             (!remapping.loses_rows ||
              next_version_forget_catchup(next, segment->index->name, error));
        VECTOR_FREE(&remapping.gone);
        VECTOR_FREE(&remapping.kept);
    }
    return ok;
}
