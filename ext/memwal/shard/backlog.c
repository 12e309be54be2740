// Adds up the SSTables that lie above a shard's compaction mark.
#include "memwal/shard/backlog.h"

#include "util/bytes.h"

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
