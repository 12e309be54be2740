// Reads the versions that count, and keeps for each shard the lowest generation that they cover.
#include "upkeep/vacuum/retention.h"

#include "store/prefetch.h"
#include "table/paths.h"
#include "table/refs.h"
#include "util/order.h"

#include <inttypes.h>

// In the order in which they are given as reasons: what waiting does not cure comes first.
typedef enum {
    CAUSE_DAMAGE,
    CAUSE_TAG,
    CAUSE_INDEX,
    CAUSE_GRACE,
    CAUSE_COUNT
} Cause;

struct ShardNeeds {
    struct {
        const char *reason; // NULL while this cause needs nothing
        uint64_t above;     // it needs every generation above this one
    } causes[CAUSE_COUNT];
};

typedef struct {
    Version version;
    StoreInfo info;
    const char *tag;
} PastVersion;

typedef VECTOR(PastVersion) PastVersions;

static bool need_above(Retention *retention, size_t shard, Cause cause, uint64_t generation,
                       const char *reason, Error *error) {
    ShardNeeds *needs = &retention->shards[shard];
    if (needs->causes[cause].reason && needs->causes[cause].above <= generation)
        return true;
    needs->causes[cause].above = generation;
    needs->causes[cause].reason = reason;
    return reason || fail_no_memory(error);
}

static bool need_everything(Retention *retention, const char *damage, Error *error) {
    const char *reason = arena_printf(
        &retention->memory, "a tag or version that may need it is unreadable: %s", damage);
    for (size_t i = 0; i < retention->latest->mark_count; i++)
        if (!need_above(retention, i, CAUSE_DAMAGE, 0, reason, error))
            return false;
    return true;
}

// `marks` says what a version or one of its indexes covers. A shard that it lacks counts as 0.
static bool need_uncovered(Retention *retention, const MemWalIndex *marks, Cause cause,
                           const char *reason, Error *error) {
    for (size_t i = 0; i < retention->latest->mark_count; i++) {
        const uint64_t *mark =
            mem_wal_compacted_generation(marks, retention->latest->marks[i].shard);
        if (!need_above(retention, i, cause, mark ? *mark : 0, reason, error))
            return false;
    }
    return true;
}

static bool read_catch_up(Manifest *manifest, const Pb__MemWalDetails *details, const char *name,
                          MemWalIndex *marks, Error *error) {
    Pb__MemWalDetails covered = PB__MEM_WAL_DETAILS__INIT;
    for (size_t i = 0; i < details->n_index_catchup; i++) {
        if (strcmp(details->index_catchup[i]->index_name, name) == 0) {
            covered.compacted = details->index_catchup[i]->caught_up;
            covered.n_compacted = details->index_catchup[i]->n_caught_up;
        }
    }
    bool ok = mem_wal_index_from_details(&covered, &manifest->memory, marks, error);
    marks->details = NULL;
    return ok;
}

// Lance's vector search finds compacted rows through their SSTables until the index covers them.
// Without a `reason`, the index itself is named as one.
static bool need_for_indexes(Retention *retention, Manifest *manifest,
                             const Pb__MemWalDetails *details, Cause cause, const char *reason,
                             Error *error) {
    const Pb__IndexSection *section;
    if (!manifest_indices(manifest, &section, error))
        return false;
    for (size_t i = 0; i < section->n_indices; i++) {
        const Pb__Index *index = section->indices[i];
        MemWalIndex covered;
        if (!mem_wal_maintains_vector_index(details, index))
            continue;
        const char *why = reason ? reason
                                 : arena_printf(&retention->memory,
                                                "the vector index '%s' has not caught up with it; "
                                                "Lance's optimize_indices brings it up to date",
                                                index->name);
        if (!read_catch_up(manifest, details, index->name, &covered, error) ||
            !need_uncovered(retention, &covered, cause, why, error))
            return false;
    }
    return true;
}

// A vacuum deletes only inside shards, so a path matters if it ends at the directory or goes on
// into one.
static bool may_lead_into_shard(const char *path, const char *directory) {
    size_t length = strlen(directory);
    for (const char *at = path; (at = strstr(at, directory)); at++) {
        if ((at > path && at[-1] != '/') || (at[length] && at[length] != '/'))
            continue;
        const char *rest = at + length + strspn(at + length, "/");
        ShardId shard;
        if (!*rest || *rest == '.' ||
            shard_id_parse((Bytes){(const uint8_t *)rest, strcspn(rest, "/")}, &shard))
            return true;
    }
    return false;
}

static void note_base_paths(Retention *retention, const Pb__Manifest *message) {
    for (size_t i = 0; i < message->n_base_paths; i++)
        retention->refers_into_mem_wal |=
            may_lead_into_shard(message->base_paths[i]->path, retention->latest->directory.name);
}

static bool need_for_version(Retention *retention, Manifest *manifest, const PastVersion *past,
                             Error *error) {
    MemWalIndex index;
    note_base_paths(retention, manifest->message);
    if (!mem_wal_index_read(manifest, &index, error))
        return false;
    if (!index.details || strcmp(index.directory.name, retention->latest->directory.name) != 0)
        return true;
    Cause cause = past->tag ? CAUSE_TAG : CAUSE_GRACE;
    const char *reason = "a version that needs it was the latest during the grace period";
    if (past->tag)
        reason = arena_printf(&retention->memory,
                              "the tag '%s' names version %" PRIu64 ", which needs it", past->tag,
                              past->version.number);
    if (!reason)
        return fail_no_memory(error);
    return need_uncovered(retention, &index, cause, reason, error) &&
           need_for_indexes(retention, manifest, index.details, cause, reason, error);
}

// A grace of zero does not look at times.
static bool list_versions(Store *store, Grace grace, PastVersions *versions, Error *error) {
    VersionList list = {0};
    bool ok =
        versions_list(store, NULL, grace.seconds ? VERSIONS_DETAILS : VERSIONS_ALL, &list, error);
    for (size_t i = 0; ok && i < list.count; i++)
        ok = VECTOR_APPEND(versions, ((PastVersion){list.items[i], list.items[i].info})) ||
             fail_no_memory(error);
    versions_free(&list);
    return ok;
}

// A branch has shards of its own, so its tags say nothing about these.
static bool attach_tags(Retention *retention, const RefList *tags, PastVersions *versions,
                        Error *error) {
    for (size_t i = 0; i < tags->count; i++) {
        const Ref *tag = &tags->items[i];
        if (tag->error && !need_everything(retention, tag->error, error))
            return false;
        if (tag->error || tag->branch || versions->count == 0)
            continue;
        PastVersion *past = bsearch(&(PastVersion){{tag->version}}, versions->items,
                                    versions->count, sizeof *past, order_by_u64);
        if (past && !past->tag)
            past->tag = tag->name;
    }
    return true;
}

// A version was the latest until the next one came. Whatever is newer than the snapshot counts too.
static void keep_those_that_count(Retention *retention, PastVersions *versions, uint64_t latest,
                                  Grace grace) {
    size_t kept = 0;
    uint64_t previous = 0;
    for (size_t i = 0; i < versions->count; i++) {
        PastVersion past = versions->items[i];
        uint64_t number = past.version.number;
        if (number != previous + 1 && !grace_has_passed(grace, past.info))
            retention->has_unknown_past = true;
        previous = number;
        if (past.tag || number > latest ||
            (number < latest &&
             (i + 1 == versions->count || !grace_has_passed(grace, versions->items[i + 1].info))))
            versions->items[kept++] = past;
    }
    versions->count = kept;
}

static bool plan_read(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const PastVersion *past = &((const PastVersions *)context)->items[item];
    window_request(plan->store, NULL, plan->request);
    return prefetch_plan_key(plan, STORE_READ, version_key(NULL, past->version).text, error);
}

static bool read_versions(Retention *retention, Store *store, const PastVersions *versions,
                          Error *error) {
    Prefetch ahead = {0};
    PrefetchList list = {store, versions->count, plan_read, versions};
    Manifest manifest = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < versions->count; i++) {
        StoreRequest *read = prefetch_get_or_absent(&ahead, &list, i, error);
        ok = read && manifest_open_from(store, read, &manifest, error) &&
             need_for_version(retention, &manifest, &versions->items[i], error);
        if (ok || !read || error_ends_query(error))
            continue;
        retention->has_unknown_past |= error->kind == ERROR_ABSENT;
        ok = error->kind == ERROR_ABSENT || need_everything(retention, error->message, error);
    }
    manifest_close(&manifest);
    prefetch_free(&ahead);
    return ok;
}

bool retention_load(Retention *retention, Snapshot *snapshot, const MemWalIndex *index, Grace grace,
                    Error *error) {
    retention->latest = index;
    note_base_paths(retention, snapshot->manifest.message);
    if (index->mark_count == 0)
        return true;
    retention->shards = ARENA_ARRAY(&retention->memory, ShardNeeds, index->mark_count);
    if (!retention->shards)
        return fail_no_memory(error);
    PastVersions versions = {0};
    RefList tags = {0};
    bool ok = need_for_indexes(retention, &snapshot->manifest, index->details, CAUSE_INDEX, NULL,
                               error) &&
              list_versions(snapshot->store, grace, &versions, error) &&
              refs_list(snapshot->store, REF_TAG, &tags, error) &&
              attach_tags(retention, &tags, &versions, error);
    if (ok)
        keep_those_that_count(retention, &versions, snapshot_version(snapshot), grace);
    retention->needs_other_versions = versions.count > 0;
    ok = ok && read_versions(retention, snapshot->store, &versions, error);
    __int128 marked = 0;
    ok = ok && mem_wal_marks_since(&snapshot->manifest, &marked, error);
    // Whatever versions are gone, none of the grace period had other marks.
    if (grace.seconds == 0 || (instant_milliseconds(grace.now) - marked) / 1000 > grace.seconds)
        retention->has_unknown_past = false;
    refs_free(&tags);
    VECTOR_FREE(&versions);
    return ok;
}

void retention_free(Retention *retention) {
    arena_free(&retention->memory);
    *retention = (Retention){0};
}

static int compare_shards(const void *shard, const void *mark) {
    return shard_id_compare(*(const ShardId *)shard, ((const CompactionMark *)mark)->shard);
}

const char *retention_reason(const Retention *retention, ShardId shard, uint64_t generation) {
    const MemWalIndex *latest = retention->latest;
    const CompactionMark *mark =
        bsearch(&shard, latest->marks, latest->mark_count, sizeof *mark, compare_shards);
    if (!mark || generation > mark->generation)
        return "it is not compacted";
    const ShardNeeds *needs = &retention->shards[mark - latest->marks];
    for (size_t i = 0; i < CAUSE_COUNT; i++)
        if (needs->causes[i].reason && generation > needs->causes[i].above)
            return needs->causes[i].reason;
    return NULL;
}
