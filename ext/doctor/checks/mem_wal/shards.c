// Checks the files of each shard against its latest manifest.
#include "doctor/checks/checks.h"

#include "memwal/backup/records.h"
#include "memwal/sstable/hidden.h"

// What makes a writer refuse to claim the shard.
static bool check_writable(Findings *findings, const Node *file, const Pb__ShardManifest *manifest,
                           Error *error) {
    uint64_t counters = manifest->version | manifest->writer_epoch | manifest->replay_after |
                        manifest->current_generation;
    const char *cause = manifest->status == SHARD_SEALED
                            ? "it is sealed, as when its table is being dropped"
                        : manifest->status != SHARD_ACTIVE ? "its status is unknown to this library"
                        : counters > INT64_MAX ? "a counter in its manifest is implausibly large"
                                               : NULL;
    return !cause || report(error, findings, CODE_SHARD_NOT_WRITABLE, file->path,
                            "no writer can claim the shard: %s", cause);
}

static bool check_wal_positions(Findings *findings, const CensusShard *shard, Error *error) {
    WalGaps gaps = {shard->dataset->root->path, shard->shard, shard->latest->replay_after};
    for (size_t i = 0; i < shard->wal.count; i++)
        if (!check_wal_reaches(findings, &gaps, shard->wal.items[i].number, error))
            return false;
    return check_wal_reaches(findings, &gaps, shard->latest->last_seen + 1, error);
}

// Files that cannot be read have checks of their own.
static bool check_hidden(Findings *findings, const CensusShard *shard, Inheritance *inheritance,
                         Error *error) {
    const Dataset *dataset = shard->dataset;
    const ShardManifest listing = {shard->shard, .message = (Pb__ShardManifest *)shard->latest};
    HiddenSearch search = {inheritance, (Manifest *)&dataset->head, &listing,
                           shard->compaction_mark};
    const Pb__Sstable *unproved;
    if (dataset->branch || !dataset->head_is_latest ||
        sstables_check_none_hidden(&search, &unproved, error))
        return true;
    return error->kind == ERROR_HIDDEN_ROWS
               ? report_error(findings, CODE_SSTABLE_HIDDEN, shard->directory->path, error)
               : !error_ends_query(error);
}

static bool check_shard(Findings *findings, const Census *census, const CensusShard *shard,
                        Inheritance *inheritance, Error *error) {
    NumberedNode file = highest_numbered(&shard->manifests);
    if (!file.node)
        return !directory_may_hold_rows(shard->directory) ||
               report(error, findings, CODE_SHARD_MANIFEST_MISSING, shard->directory->path,
                      "the shard has WAL entries or SSTables, but no manifest");
    if (!shard->latest)
        return !file.node->damage ||
               report(error, findings, CODE_SHARD_MANIFEST_UNREADABLE, file.node->path,
                      "version %" PRIu64 ", the latest: %s", file.number, file.node->damage);
    return check_writable(findings, file.node, shard->latest, error) &&
           check_wal_positions(findings, shard, error) &&
           check_sstables(findings, census, shard, error) &&
           check_hidden(findings, shard, inheritance, error);
}

bool check_shards(Findings *findings, const Census *census, Error *error) {
    if (file_tree_find(&census->tree, census->tree.root, EARLIER_BACKUP_KEY))
        return report(error, findings, CODE_BACKUP_UNFINISHED, EARLIER_BACKUP_KEY,
                      "a backup to this place was stopped or is running, so its shards may be of "
                      "different times. Queries read the backup before, and Lance does not");
    Inheritance inheritance = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < census->shards.count; i++)
        ok = check_shard(findings, census, &census->shards.items[i], &inheritance, error);
    inheritance_free(&inheritance);
    for (size_t i = 0; ok && i < census->sstables.count; i++) {
        const CensusSstable *sstable = &census->sstables.items[i];
        const Node *file = sstable->manifest;
        if (sstable->is_read)
            ok = check_sstable_rows(findings, file->parent->parent->path, sstable->entry,
                                    sstable->physical_rows, error);
        else if (file->damage)
            ok = report(error, findings, CODE_SSTABLE_UNREADABLE, file->path, "%s", file->damage);
    }
    return ok;
}
