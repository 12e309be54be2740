// Runs the checks in passes, until what they found cannot be the doing of a writer or a cleanup.
#include "doctor/survey.h"

#include "doctor/checks/checks.h"
#include "util/text.h"

// This also keeps us from walking a large directory that is no table.
static bool require_table(Store *store, CensusScope scope, Error *error) {
    VersionList versions = {0};
    bool ok = versions_require(store, NULL, true, &versions, error) ||
              (scope == CENSUS_WHOLE && versions.mixed_naming && !error_ends_query(error));
    versions_free(&versions);
    return ok;
}

static bool run_passes(Store *store, CensusScope scope, Census *census, Findings *findings,
                       Error *error) {
    do {
        findings_start_pass(findings);
        if (!census_list(census, store, scope, error) ||
            !census_read(census, &(VersionObserver){check_manifest, findings}, error) ||
            !check_versions(findings, census, error) ||
            !check_mem_wal_directories(findings, census, error) ||
            !check_shards(findings, census, error) || !check_presence(findings, census, error) ||
            !check_hints(findings, census, error))
            return false;
    } while (findings->pass < CENSUS_MOST_LOOKS &&
             (census->overtaken || (findings->pass == 1 && findings->unconfirmed)));
    findings->trusts_all = true;
    return check_deletion_files(findings, census, error) &&
           check_wal_contents(findings, census, error) &&
           (scope == CENSUS_LATEST || check_writers(findings, census, error));
}

bool survey_take(Store *store, CensusScope scope, Census *census, Findings *findings,
                 Error *error) {
    if (store && require_table(store, scope, error) &&
        run_passes(store, scope, census, findings, error)) {
        findings_sort(findings);
        return true;
    }
    findings_start_pass(findings);
    return report_table_error(findings, error);
}

bool survey_run(Store *store, const Error *open_error, Findings *findings, Error *error) {
    Census census = {0};
    if (!store)
        *error = *open_error;
    bool ok = survey_take(store, CENSUS_WHOLE, &census, findings, error);
    census_free(&census);
    return ok;
}

// The rest of a path that lies in main's MemWAL directory in use, or NULL.
static const char *path_in_mem_wal(const Dataset *main, const char *path) {
    const char *directory = main->mem_wal.directory.name;
    if (!main->mem_wal.details || !text_starts_with(path, directory))
        return NULL;
    path += strlen(directory);
    return !*path ? path : *path == '/' ? path + 1 : NULL;
}

static bool concerns_latest(const Census *census, const Finding *finding) {
    const Dataset *main = census->datasets.items;
    if (!main->head_is_latest || finding->code == CODE_MANIFEST_NAMES_MIXED)
        return true;
    // Once the id is erased, the marks of the shards that were cut off apply to their namesakes.
    if (finding->code == CODE_MEM_WAL_CUT_OFF)
        return main->mem_wal.details && !main->mem_wal.details->dir_id[0];
    const Node *file = name_map_find(&census->tree.by_path, bytes_of_text(finding->path));
    return file && file->need.referrer && !file->need.referrer->branch &&
           file->need.referrer->version == main->head.message->version;
}

static bool add_fault(const Census *census, const Problem *problem, FaultyShards *faulty,
                      Error *error) {
    const Finding *finding = &problem->finding;
    // Only Lance's readers need that index, and nothing that a vacuum deletes could restore it.
    if (finding->code == CODE_PK_INDEX_MISSING)
        return true;
    const Dataset *main = census->datasets.items;
    const char *path = main ? finding->path : NULL;
    const char *inside = path ? path_in_mem_wal(main, path) : NULL;
    FaultyShard shard;
    bool in_shard =
        inside && shard_id_parse((Bytes){(const uint8_t *)inside, strcspn(inside, "/")}, &shard.id);
    for (size_t i = 0; in_shard && i < faulty->shards.count; i++)
        if (shard_id_equal(faulty->shards.items[i].id, shard.id))
            return true;
    if (!in_shard &&
        (faulty->table_fault || (path && !inside && !concerns_latest(census, finding))))
        return true;
    shard.reason =
        arena_printf(&faulty->memory, "%s: %s", code_name(finding->code), problem->message);
    if (!in_shard)
        faulty->table_fault = shard.reason;
    return (shard.reason && (!in_shard || VECTOR_APPEND(&faulty->shards, shard))) ||
           fail_no_memory(error);
}

// The history is read only to judge an error, since it can show that one is harmless.
static bool find_faults(Store *store, CensusScope scope, FaultyShards *faulty, Error *error) {
    Census census = {0};
    Findings findings = {0};
    const Problems *problems = &findings.problems;
    bool ok = survey_take(store, scope, &census, &findings, error);
    const Dataset *main = census.datasets.items; // NULL if the table cannot be listed
    size_t errors = 0;
    while (ok && errors < problems->count && code_is_error(problems->items[errors].finding.code))
        errors++;
    bool looks_further = ok && scope == CENSUS_LATEST && (errors || !main || !main->head_is_latest);
    for (size_t i = 0; ok && !looks_further && i < errors; i++)
        ok = add_fault(&census, &problems->items[i], faulty, error);
    census_free(&census);
    findings_free(&findings);
    return looks_further ? find_faults(store, CENSUS_WHOLE, faulty, error) : ok;
}

bool survey_shard(Store *store, FaultyShards *faulty, ShardId shard, const char **fault,
                  Error *error) {
    if (!faulty->is_surveyed && !find_faults(store, CENSUS_LATEST, faulty, error))
        return false;
    faulty->is_surveyed = true;
    *fault = faulty->table_fault;
    for (size_t i = 0; !*fault && i < faulty->shards.count; i++)
        if (shard_id_equal(faulty->shards.items[i].id, shard))
            *fault = faulty->shards.items[i].reason;
    return true;
}

void faulty_shards_free(FaultyShards *faulty) {
    VECTOR_FREE(&faulty->shards);
    arena_free(&faulty->memory);
}
