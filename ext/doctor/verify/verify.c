// Takes a verification through its steps: the base fragments, their B-trees and their keys, each
// shard, and the shards' keys.
#include "doctor/verify/verify.h"

#include "doctor/verify/steps.h"
#include "memwal/shard/backlog.h"
#include "store/turns.h"

enum {
    SHARDS_AT_ONCE = 32
};

bool verify_report_error(VerifyContext *context, Code code, const char *path, Error *error) {
    bool is_beyond_us = error->kind == ERROR_OVER_LIMIT || error->kind == ERROR_UNSUPPORTED;
    return report_error(&context->findings, is_beyond_us ? CODE_NOT_VERIFIED : code, path, error);
}

VerifyContext verify_context_beside(const VerifyContext *shared) {
    VerifyContext own = {shared->store, shared->shows_values, shared->base,
                         .findings.trusts_all = true, .is_of_past = shared->is_of_past};
    findings_start_pass(&own.findings);
    return own;
}

bool verification_start(Verification *verification, Store *store, const Error *open_error,
                        bool shows_values, Error *error) {
    VerifyContext *context = &verification->context;
    *context = (VerifyContext){store, shows_values, .findings.trusts_all = true};
    findings_start_pass(&context->findings);
    Snapshot *snapshot = NULL;
    if (!store)
        *error = *open_error;
    bool ok = store && snapshot_open(store, NULL, TABLE_READ, &snapshot, error) &&
              base_table_init(&context->base, snapshot, error);
    snapshot_release(snapshot);
    if (ok)
        verification->stage = VERIFY_FRAGMENTS;
    return ok || report_table_error(&context->findings, error);
}

// A cleanup may remove files once a newer version has rewritten their fragment.
static bool forgive_if_replaced(VerifyContext *context, Bytes encoded, Error *error) {
    Manifest latest = {0};
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok = table_open(context->store, NULL, TABLE_READ, &latest, error), found = true,
         is_kept = false;
    is_kept = ok && latest.message->version == snapshot_version(context->base.snapshot);
    while (ok && !is_kept && (ok = fragments_next(&latest, &position, &fragment, &found, error)) &&
           found)
        is_kept = bytes_equal(fragment.encoded, encoded);
    uint64_t version = ok ? latest.message->version : 0;
    manifest_close(&latest);
    if (!ok || is_kept)
        return ok || !error_ends_query(error);
    context->findings.problems.count = 0;
    return verify_report(error, context, CODE_NOT_VERIFIED, NULL,
                         "version %" PRIu64
                         " has replaced files of this one, and they are gone; verify again",
                         version);
}

static bool start_shards(Verification *verification, Error *error) {
    VerifyContext *context = &verification->context;
    const MemWalIndex *index = &context->base.mem_wal;
    verification->stage = VERIFY_SHARDS;
    return !index->details ||
           shard_list(context->store, index->directory, &verification->shards, error) ||
           verify_report_error(context, CODE_FILE_UNREADABLE, index->directory.name, error);
}

static bool step_fragment(Verification *verification, Error *error) {
    VerifyContext *context = &verification->context;
    Snapshot *snapshot = context->base.snapshot;
    Fragment summary;
    bool found;
    arena_reset(&verification->memory);
    if (!fragments_next(&snapshot->manifest, &verification->position, &summary, &found, error))
        return verify_report_error(context, CODE_MANIFEST_UNREADABLE, snapshot->manifest.key,
                                   error) &&
               start_shards(verification, error);
    if (!found) {
        verification->stage = VERIFY_INDEXES;
        return true;
    }
    const Pb__Fragment *fragment =
        fragment_decode(&snapshot->manifest, &summary, &verification->memory, error);
    if (!fragment)
        return verify_report_error(context, CODE_MANIFEST_UNREADABLE, snapshot->manifest.key,
                                   error);
    FragmentReading reading = {&snapshot->manifest, &snapshot->schema};
    // Reading ahead may move the manifest's window.
    Bytes encoded = {(const uint8_t *)arena_copy(&verification->memory, summary.encoded),
                     summary.encoded.size};
    return (encoded.data || fail_no_memory(error)) &&
           fragments_ahead_reach(&verification->ahead, &snapshot->manifest, summary.id,
                                 &snapshot->schema, NULL, error) &&
           verify_fragment(context, &reading, fragment, error) &&
           (!reading.lacks_a_file || forgive_if_replaced(context, encoded, error));
}

// lance_check reports a list of indexes that cannot be read.
static bool step_index(Verification *verification, Error *error) {
    VerifyContext *context = &verification->context;
    const Pb__IndexSection *section;
    bool listed = manifest_indices(&context->base.snapshot->manifest, &section, error);
    if (listed && verification->next_index < section->n_indices)
        return verify_btree(context, section->indices[verification->next_index++], error);
    return (listed || !error_ends_query(error)) && verify_base_keys(context, error) &&
           start_shards(verification, error);
}

// Shards that are verified side by side.
typedef struct {
    const VerifyContext *context;
    const Shard *shards;
    Findings findings[SHARDS_AT_ONCE];
} ShardWave;

// The WAL comes first, since it is the part that a flush and a vacuum take away soonest.
static bool verify_shard(VerifyContext *context, Shard shard, Arena *arena, Error *error) {
    ShardManifest manifest;
    if (!shard_manifest_read(context->store, shard, SHARD_MANIFEST_LATEST, arena, &manifest,
                             error)) {
        ShardKey key =
            manifest.version ? shard_manifest_key(shard, manifest.version) : shard_key(shard);
        return verify_report_error(context, CODE_SHARD_MANIFEST_UNREADABLE, key.text, error);
    }
    const uint64_t *mark = mem_wal_compacted_generation(&context->base.mem_wal, shard.id);
    bool ok = !manifest.message || verify_wal(context, &manifest, error);
    for (size_t i = manifest.message ? manifest.message->n_sstables : 0; ok && i-- > 0;) {
        const Pb__Sstable *entry = manifest.message->sstables[i];
        ok = sstable_is_compacted(entry, mark) || verify_sstable(context, &manifest, entry, error);
    }
    return ok;
}

static bool verify_shard_of_wave(void *context, size_t index, Error *error) {
    ShardWave *wave = context;
    VerifyContext own = verify_context_beside(wave->context);
    Arena arena = {0};
    bool ok = verify_shard(&own, wave->shards[index], &arena, error);
    wave->findings[index] = own.findings;
    bases_free(&own.bases);
    arena_free(&arena);
    return ok;
}

static bool step_shards(Verification *verification, Error *error) {
    VerifyContext *context = &verification->context;
    size_t count = size_min(verification->shards.count - verification->next_shard,
                            size_min(context->store->traits.requests_at_once, SHARDS_AT_ONCE));
    if (!count) {
        verification->stage = VERIFY_DONE;
        return verify_keys(context, &verification->shards, error);
    }
    ShardWave wave = {context, verification->shards.items + verification->next_shard};
    StoreTasks tasks = {verify_shard_of_wave, &wave, count, context->base.mem_wal.directory.name};
    bool ok = store_run_tasks(context->store, &tasks, error);
    verification->next_shard += count;
    for (Findings *own = wave.findings; own < wave.findings + count; own++) {
        for (size_t i = 0; ok && i < own->problems.count; i++)
            ok = report_finding(error, &context->findings, own->problems.items[i].finding, "%s",
                                own->problems.items[i].message);
        findings_free(own);
    }
    return ok;
}

bool verification_next(Verification *verification, const Problem **problem, Error *error) {
    static bool (*const steps[])(Verification *, Error *) = {[VERIFY_FRAGMENTS] = step_fragment,
                                                             [VERIFY_INDEXES] = step_index,
                                                             [VERIFY_SHARDS] = step_shards};
    Problems *problems = &verification->context.findings.problems;
    while (verification->given == problems->count && verification->stage != VERIFY_DONE) {
        verification->given = problems->count = 0;
        if (!interrupt_check(verification->context.store->interrupt, error) ||
            !steps[verification->stage](verification, error))
            return false;
    }
    *problem =
        verification->given < problems->count ? &problems->items[verification->given++] : NULL;
    return true;
}

void verification_free(Verification *verification) {
    fragments_ahead_free(&verification->ahead);
    base_table_free(&verification->context.base);
    bases_free(&verification->context.bases);
    findings_free(&verification->context.findings);
    VECTOR_FREE(&verification->shards);
    arena_free(&verification->memory);
}
