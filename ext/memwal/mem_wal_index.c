// Reads the MemWAL index of a version, and looks up its compaction marks.
#include "memwal/mem_wal_index.h"

#include <stdlib.h>
#include <strings.h>

static int compare_shards(const void *a, const void *b) {
    return shard_id_compare(((const CompactionMark *)a)->shard, ((const CompactionMark *)b)->shard);
}

// Should a shard be named twice, the lower mark counts: callers delete what is below it.
static void merge_repeats(MemWalIndex *index) {
    size_t kept = 0;
    for (size_t i = 0; i < index->mark_count; i++) {
        const CompactionMark *mark = &index->marks[i];
        if (kept == 0 || !shard_id_equal(index->marks[kept - 1].shard, mark->shard))
            index->marks[kept++] = *mark;
        else if (mark->generation < index->marks[kept - 1].generation)
            index->marks[kept - 1] = *mark;
    }
    index->mark_count = kept;
}

bool mem_wal_index_from_details(const Pb__MemWalDetails *details, Arena *arena, MemWalIndex *index,
                                Error *error) {
    *index = (MemWalIndex){.details = details};
    index->marks = ARENA_ARRAY(arena, CompactionMark, details->n_compacted);
    if (!index->marks)
        return fail_no_memory(error);
    for (size_t i = 0; i < details->n_compacted; i++) {
        CompactionMark *mark = &index->marks[index->mark_count++];
        if (!shard_id_from_message(details->compacted[i]->shard_id, &mark->shard))
            return fail(error, "damaged: a MemWAL compaction mark has no valid shard id");
        mark->generation = details->compacted[i]->generation;
    }
    qsort(index->marks, index->mark_count, sizeof *index->marks, compare_shards);
    merge_repeats(index);
    return mem_wal_directory(details, &index->directory, error);
}

bool mem_wal_index_read(Manifest *manifest, MemWalIndex *index, Error *error) {
    const Pb__MemWalDetails *details;
    *index = (MemWalIndex){0};
    if (!manifest_mem_wal(manifest, &details, error))
        return false;
    return !details || mem_wal_index_from_details(details, &manifest->memory, index, error) ||
           fail_in_manifest(error, manifest);
}

bool mem_wal_require(Snapshot *snapshot, MemWalIndex *index, Error *error) {
    return mem_wal_index_read(&snapshot->manifest, index, error) &&
           (index->details ||
            fail_as(error, ERROR_NO_MEM_WAL, "%s: MemWAL is not on", snapshot->store->uri));
}

bool mem_wal_marks_since(Manifest *manifest, __int128 *time, Error *error) {
    const Pb__Index *entry;
    if (!manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &entry, error))
        return false;
    const Pb__Timestamp *made = manifest->message->timestamp;
    if (entry && entry->has_created_at_millis)
        *time = entry->created_at_millis;
    else
        *time = made ? instant_milliseconds((Instant){made->seconds, made->nanos}) : INT64_MAX;
    return true;
}

const uint64_t *mem_wal_compacted_generation(const MemWalIndex *index, ShardId shard) {
    if (index->mark_count == 0)
        return NULL;
    const CompactionMark key = {.shard = shard};
    const CompactionMark *mark =
        bsearch(&key, index->marks, index->mark_count, sizeof key, compare_shards);
    return mark ? &mark->generation : NULL;
}

bool mem_wal_maintains(const Pb__MemWalDetails *details, const char *name) {
    for (size_t i = 0; i < details->n_maintained_indexes; i++)
        if (strcmp(details->maintained_indexes[i], name) == 0)
            return true;
    return details->maintain_all_indexes;
}

// Old vector indexes have no details.
static bool may_be_vector_index(const Pb__Index *index) {
    if (!index->details)
        return index->n_fields > 0;
    const char *dot = strrchr(index->details->type_url, '.');
    return !dot || strncasecmp(dot + 1, "Vector", strlen("Vector")) == 0;
}

bool mem_wal_maintains_vector_index(const Pb__MemWalDetails *details, const Pb__Index *index) {
    return may_be_vector_index(index) && mem_wal_maintains(details, index->name);
}
