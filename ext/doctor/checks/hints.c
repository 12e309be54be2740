// The version hints of branches and shards. A hint is replaced after each commit.
#include "doctor/checks/checks.h"

#include "memwal/shard/publish.h"

enum {
    COMMIT_SECONDS = 600, // for so long after a manifest, its hint may still be on its way
};

// Where Lance 13 ends up: it starts at the hinted version or else at the bottom, and probes upward.
static uint64_t version_found_by_probing(const CensusShard *shard, const Hint *hint) {
    const NumberedNode *manifests = shard->manifests.items;
    uint64_t found = 0;
    for (size_t i = 0; i < shard->manifests.count; i++)
        if (manifests[i].number == hint->version ||
            manifests[i].number - found <= LANCE_PROBE_WIDTH)
            found = manifests[i].number;
    return found;
}

static bool may_be_on_its_way(const Census *census, const Hint *hint, StoreInfo manifest) {
    Instant written = hint->modified, committed = manifest.modified;
    bool is_newer = written.seconds != committed.seconds ? written.seconds > committed.seconds
                                                         : written.nanos > committed.nanos;
    return !is_newer && !is_older_than(census, manifest, COMMIT_SECONDS);
}

// `shard` is NULL for a branch. A running writer changes one of the finding's two versions from one
// pass to the next.
static bool check_hint(Findings *findings, const Census *census, const Hint *hint,
                       NumberedNode latest, const CensusShard *shard, Error *error) {
    if (!hint->file)
        return true;
    Finding finding = {shard ? CODE_SHARD_HINT_WRONG : CODE_VERSION_HINT_WRONG, hint->file->path,
                       .recorded = hint->version, .actual = latest.number};
    uint64_t found = shard ? version_found_by_probing(shard, hint) : latest.number;
    if (found != latest.number) {
        finding.code = CODE_SHARD_MANIFEST_UNREACHABLE;
        return report_finding(error, findings, finding,
                              "the latest manifest is version %" PRIu64
                              ", but probing ends at version %" PRIu64,
                              latest.number, found);
    }
    if (hint->exists && !hint->is_valid)
        return report_finding(error, findings, finding,
                              "the hint is unreadable; the latest version is %" PRIu64,
                              latest.number);
    // A writer does not wait for a bucket that is too busy to take a shard's hint.
    bool may_be_skipped = shard && !census->store->traits.cheap_requests;
    bool is_ahead = hint->version > latest.number;
    bool is_behind = hint->exists && hint->version < latest.number && !may_be_skipped &&
                     !may_be_on_its_way(census, hint, latest.node->info);
    return (!is_ahead && !is_behind) ||
           report_finding(error, findings, finding,
                          "the hint names version %" PRIu64 ", but the latest is %" PRIu64 "%s",
                          hint->version, latest.number, is_ahead ? "; a manifest may be lost" : "");
}

bool check_hints(Findings *findings, const Census *census, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < census->datasets.count; i++) {
        const Dataset *dataset = &census->datasets.items[i];
        ok = check_hint(findings, census, &dataset->hint, highest_numbered(&dataset->history), NULL,
                        error);
    }
    for (size_t i = 0; ok && i < census->shards.count; i++) {
        const CensusShard *shard = &census->shards.items[i];
        ok = check_hint(findings, census, &shard->hint, highest_numbered(&shard->manifests), shard,
                        error);
    }
    return ok;
}
