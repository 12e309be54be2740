// Chooses generations that Lance can replay without skipping a row.
#include "memwal/writer/shard/tag.h"

// Lance 13 refuses a tagged entry, but it cannot find a MemWAL that has a directory id. Behind
// untagged rows any number may be used up, so there ours stay untagged and are always replayed.
EntryTag entry_tag_first(const WriteRules *rules, uint64_t generation, const MemTable *unflushed) {
    if (!rules->index.details->dir_id[0] || unflushed->has_untagged_rows)
        return (EntryTag){0};
    if (unflushed->highest_generation < generation)
        return (EntryTag){generation};
    return (EntryTag){unflushed->highest_generation, unflushed->row_count,
                      unflushed->batches.count};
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
