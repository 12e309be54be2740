// Sorts what a verification finds in an SSTable by what is left of its rows.
#include "upkeep/repair/shard/shard.h"

#include "memwal/sstable/sstable_rows.h"
#include "util/text.h"

static bool judge_finding(ShardRepair *shard, const char *directory, const Finding *finding,
                          SstableState *state, Error *error) {
    const char *inside = finding->path && text_starts_with(finding->path, directory)
                             ? finding->path + strlen(directory)
                             : "";
    bool is_cut = false;
    for (int old_naming = 0;
         !*inside && finding->code == CODE_SSTABLE_UNREADABLE && !is_cut && old_naming <= 1;
         old_naming++) {
        const char *key =
            shard_text(shard, "%s/%s", directory, version_key(NULL, (Version){1, old_naming}).text);
        if (!(key ? examine_manifest_end(shard->plan, key, &is_cut, error) : fail_no_memory(error)))
            return false;
    }
    SstableState found = SSTABLE_IN_DOUBT;
    if (text_starts_with(inside, "/" KEY_INDEX_DIRECTORY))
        found = SSTABLE_INDEX_DAMAGED;
    else if (is_cut || finding->code == CODE_SSTABLE_MISSING ||
             text_starts_with(inside, "/" DATA_DIRECTORY) ||
             text_starts_with(inside, "/" DELETIONS_DIRECTORY))
        found = finding->code == CODE_BLOB_UNREADABLE ? SSTABLE_IN_DOUBT : SSTABLE_ROWS_DAMAGED;
    if (code_is_error(finding->code) && found > *state)
        *state = found;
    return true;
}

static bool examine_indexes(RepairPlan *plan, const char *directory, SstableState *state,
                            Error *error) {
    OpenSstable sstable = {0};
    Fault fault = {0};
    bool ok = sstable_open(plan->store, directory, &plan->verify.base.snapshot->schema, &sstable,
                           error) &&
              examine_index_files(plan, &sstable.manifest, NULL, &fault, error);
    sstable_close(&sstable);
    if (fault.path)
        *state = SSTABLE_INDEX_DAMAGED;
    return ok || !error_ends_query(error);
}

bool sstable_examine(ShardRepair *shard, const Pb__Sstable *entry, SstableState *state,
                     Error *error) {
    RepairPlan *plan = shard->plan;
    const ShardManifest listing = {shard->shard, shard->state.version, &shard->state};
    const char *directory = sstable_directory_key(shard->shard, entry->path, &plan->memory, error);
    *state = directory ? SSTABLE_SOUND : SSTABLE_IN_DOUBT;
    if (!directory)
        return !error_ends_query(error);
    VerifyContext own = verify_context_beside(&plan->verify);
    bool ok = verify_sstable(&own, &listing, entry, error);
    const Problems *problems = &own.findings.problems;
    for (size_t i = 0; ok && i < problems->count; i++)
        ok = judge_finding(shard, directory, &problems->items[i].finding, state, error);
    findings_free(&own.findings);
    bases_free(&own.bases);
    return ok && (*state != SSTABLE_SOUND || examine_indexes(plan, directory, state, error));
}
