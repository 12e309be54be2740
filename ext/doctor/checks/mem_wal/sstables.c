// A shard's SSTables: the entries of its manifest, and the directories beside it.
#include "doctor/checks/checks.h"

#include "memwal/shard/backlog.h"

// No flush takes this long.
#define FLUSH_SECONDS SECONDS_PER_DAY

static bool check_gaps(Findings *findings, const CensusShard *shard, Error *error) {
    for (size_t i = 0; i <= shard->latest->n_sstables; i++) {
        GenerationGap gap =
            generation_gap_above(generation_gap_before(shard->latest, i), shard->compaction_mark);
        Finding found = {CODE_GENERATION_GAP, shard->directory->path, .first = gap.first,
                         .last = gap.last};
        if (gap.first && !report_finding(error, findings, found,
                                         "generations from %" PRIu64 " to %" PRIu64
                                         " are neither listed nor compacted",
                                         gap.first, gap.last))
            return false;
    }
    return true;
}

static bool check_mark(Findings *findings, const CensusShard *shard, Error *error) {
    uint64_t mark = shard->compaction_mark, next = shard->latest->current_generation;
    return mark <= generations_of(shard->latest).last ||
           report_finding(
               error, findings,
               (Finding){CODE_COMPACTION_MARK_AHEAD, shard->directory->path, .recorded = mark},
               "generation %" PRIu64
               " is marked as compacted, but the next to be written is %" PRIu64,
               mark, next);
}

static bool check_orphans(Findings *findings, const Census *census, const CensusShard *shard,
                          Error *error) {
    for (size_t i = 0; i < shard->orphans.count; i++) {
        NumberedNode orphan = shard->orphans.items[i];
        bool may_be_in_flight = orphan.number == shard->latest->current_generation &&
                                !is_older_than(census, orphan.node->info, FLUSH_SECONDS);
        if (!may_be_in_flight &&
            !report(error, findings, CODE_SSTABLE_ORPHAN, orphan.node->path,
                    "the shard does not list this directory of generation %" PRIu64, orphan.number))
            return false;
    }
    return true;
}

bool check_sstables(Findings *findings, const Census *census, const CensusShard *shard,
                    Error *error) {
    const char *manifest = shard->manifests.items[shard->manifests.count - 1].node->path;
    if (shard->bad_entry &&
        !report(error, findings, CODE_SSTABLE_UNREADABLE, manifest, "%s", shard->bad_entry))
        return false;
    if (!generations_of(shard->latest).is_ordered)
        return report(error, findings, CODE_GENERATION_DISORDER, manifest,
                      "the listed generations do not rise, or do not stay below the next, %" PRIu64,
                      shard->latest->current_generation);
    return (!shard->dataset->head_is_latest ||
            (check_gaps(findings, shard, error) && check_mark(findings, shard, error))) &&
           check_orphans(findings, census, shard, error);
}

// An entry that was not measured records none.
bool check_sstable_rows(Findings *findings, const char *directory, const Pb__Sstable *entry,
                        uint64_t rows, Error *error) {
    Finding finding = {CODE_SSTABLE_ROWS_WRONG, directory, .recorded = entry->physical_rows,
                       .actual = rows};
    return !finding.recorded || finding.recorded == rows ||
           report_finding(error, findings, finding,
                          "the shard records %" PRIu64
                          " physical rows, but the SSTable has %" PRIu64,
                          finding.recorded, rows);
}
