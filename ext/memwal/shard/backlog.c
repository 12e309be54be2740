// Finds what a shard's list lacks, and adds up the SSTables that lie above its compaction mark.
#include "memwal/shard/backlog.h"

#include "util/bytes.h"

GenerationGap generation_gap_before(const Pb__ShardManifest *manifest, size_t index) {
    uint64_t below = index ? manifest->sstables[index - 1]->generation : 0;
    uint64_t above = index < manifest->n_sstables ? manifest->sstables[index]->generation
                                                  : manifest->current_generation;
    return above > below && above - below > 1 ? (GenerationGap){below + 1, above - 1}
                                              : (GenerationGap){0};
}

GenerationGap generation_gap_above(GenerationGap gap, uint64_t mark) {
    return gap.last > mark ? (GenerationGap){size_max(gap.first, mark + 1), gap.last}
                           : (GenerationGap){0};
}

Generations generations_of(const Pb__ShardManifest *manifest) {
    Generations account = {size_max(manifest->current_generation, 1) - 1, .is_ordered = true,
                           .is_backup = shard_is_untouched_backup(manifest)};
    uint64_t highest = 0;
    for (size_t i = 0; i < manifest->n_sstables; i++) {
        uint64_t listed = manifest->sstables[i]->generation;
        if (listed <= highest || listed > account.last) {
            account.is_ordered = false;
            account.misplaced = size_max(account.misplaced, listed);
        }
        highest = size_max(highest, listed);
    }
    for (size_t i = manifest->n_sstables + 1; i-- > 0 && !account.gap.first;)
        account.gap = generation_gap_before(manifest, i);
    return account;
}

static bool add(SizeSum *sum, bool present, uint64_t size) {
    sum->known |= present;
    return !present || checked_add(sum->total, size, &sum->total);
}

bool shard_backlog(const Pb__ShardManifest *manifest, const uint64_t *mark, ShardBacklog *backlog,
                   Error *error) {
    *backlog = (ShardBacklog){0};
    for (size_t i = 0; i < manifest->n_sstables; i++) {
        const Pb__Sstable *entry = manifest->sstables[i];
        if (sstable_is_compacted(entry, mark))
            continue;
        backlog->sstables++;
        backlog->unmeasured += !entry->has_in_memory_bytes || !entry->has_physical_rows;
        if (!add(&backlog->in_memory_bytes, entry->has_in_memory_bytes, entry->in_memory_bytes) ||
            !add(&backlog->physical_rows, entry->has_physical_rows, entry->physical_rows) ||
            !add(&backlog->primary_key_bytes, entry->has_primary_key_bytes,
                 entry->primary_key_bytes))
            return fail(error, "damaged: the sizes of its SSTables overflow 64 bits");
    }
    if (backlog->sstables == 0)
        backlog->in_memory_bytes = backlog->physical_rows = backlog->primary_key_bytes =
            (SizeSum){.known = true};
    return true;
}
