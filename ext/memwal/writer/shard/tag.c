// Chooses generations that Lance can replay without skipping a row.
#include "memwal/writer/shard/tag.h"

uint64_t entry_tag_open(uint64_t generation, const MemTable *unflushed) {
    return size_max(generation, size_max(unflushed->highest_generation, unflushed->cut_generation));
}

// Lance 13 splits entries whatever they name, and a later release would skip the rest. Behind
// untagged rows too any number may be used up. So there ours stay untagged and are always replayed.
uint64_t entry_tag_next(bool beside_old_lance, uint64_t generation, const MemTable *unflushed,
                        const WriteRules *rules, size_t row_count) {
    if (beside_old_lance || unflushed->has_untagged_rows)
        return 0;
    uint64_t open = entry_tag_open(generation, unflushed);
    return open + (open == unflushed->highest_generation &&
                   (unflushed->highest_rows + row_count > rules->max_rows ||
                    unflushed->highest_batches >= rules->max_batches));
}

bool entry_tag_needs_flush(bool beside_old_lance, uint64_t generation, const MemTable *unflushed) {
    if (unflushed->highest_generation == 0)
        return unflushed->has_untagged_rows && !beside_old_lance;
    return unflushed->has_untagged_rows || unflushed->lowest_generation < generation;
}
