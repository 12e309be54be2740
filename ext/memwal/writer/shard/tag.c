// Chooses generations that Lance can replay without skipping a row.
#include "memwal/writer/shard/tag.h"

// Lance 13 splits entries whatever they name, and a later release would skip the rest. Behind
// untagged rows too any number may be used up. So there ours stay untagged and are always replayed.
EntryTag entry_tag_first(bool beside_old_lance, uint64_t generation, const MemTable *unflushed) {
    if (beside_old_lance || unflushed->has_untagged_rows)
        return (EntryTag){0};
    if (unflushed->highest_generation < generation)
        return (EntryTag){generation};
    return (EntryTag){unflushed->highest_generation, unflushed->row_count,
                      unflushed->batches.count};
}

bool entry_tag_needs_flush(bool beside_old_lance, uint64_t generation, const MemTable *unflushed) {
    if (unflushed->highest_generation == 0)
        return unflushed->has_untagged_rows && !beside_old_lance;
    return unflushed->has_untagged_rows || unflushed->lowest_generation < generation;
}

void entry_tag_make_room(EntryTag *tag, const WriteRules *rules, size_t row_count) {
    if (tag->batches > 0 &&
        (tag->rows + row_count > rules->max_rows || tag->batches >= rules->max_batches))
        entry_tag_raise(tag, tag->generation + 1);
}

void entry_tag_raise(EntryTag *tag, uint64_t generation) {
    if (tag->generation && tag->generation < generation)
        *tag = (EntryTag){generation};
}
