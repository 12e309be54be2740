// Checks each manifest, the history that they make up, and the tags and branches that name them.
#include "doctor/checks/checks.h"

#include <stdio.h>

// Every version must have a schema. Only those that no cleanup will remove get the other checks.
bool check_manifest(void *findings, const Node *file, Manifest *manifest, bool is_head,
                    Error *error) {
    Schema schema;
    if ((!manifest_check_version(manifest, error) &&
         !report_error(findings, CODE_MANIFEST_VERSION_WRONG, manifest->key, error)) ||
        !check_schema(findings, manifest, is_head, &schema, error) ||
        (is_head && !check_flags(findings, manifest, error)))
        return false;
    if ((!is_head && !file->need.pins) || !schema.message_count ||
        !flags_are_understood(manifest->message))
        return true;
    return check_fragments(findings, manifest, &schema, error) &&
           check_row_ids(findings, manifest, error) && check_indexes(findings, manifest, error);
}

static bool check_history(Findings *findings, const Dataset *dataset, Error *error) {
    size_t count = dataset->history.count;
    uint64_t last_good = 0;
    char remark[80] = "no good version comes before it";
    for (size_t i = 0; i < count; i++) {
        NumberedNode file = dataset->history.items[i];
        Finding finding = {CODE_MANIFEST_UNREADABLE, file.node->path, .version = file.number,
                           .last_good = last_good};
        if (file.node->damage &&
            !report_finding(error, findings, finding, "%s; %s", file.node->damage, remark))
            return false;
        if (file.node->state == STATE_UNKNOWN)
            continue;
        last_good = file.number;
        snprintf(remark, sizeof remark, "the last good version before it is %" PRIu64, last_good);
    }
    for (const Node *file = first_child(dataset->versions); file; file = file->next_sibling) {
        Version version;
        if (file->damage && !version_name_parse(file->name, &version) &&
            !report(error, findings, CODE_MANIFEST_UNREADABLE, file->path, "%s", file->damage))
            return false;
    }
    if (!count && dataset->is_named)
        return report(error, findings, CODE_REF_DANGLING, dataset->root->path,
                      "branch '%s' has no manifest", dataset->branch);
    return dataset->old_names == 0 || dataset->old_names == count ||
           report(error, findings, CODE_MANIFEST_NAMES_MIXED, dataset->versions->path,
                  "%zu manifests have V1 names and %zu have V2 names", dataset->old_names,
                  count - dataset->old_names);
}

// For a while, a branch that is being made or deleted has a directory and no file in _refs.
static bool check_has_name(Findings *findings, const Census *census, const Dataset *dataset,
                           Error *error) {
    if (dataset->is_named)
        return true;
    const char *tag = NULL;
    for (const Node *file = first_child(dataset->versions); file && !tag; file = file->next_sibling)
        tag = file->need.pins ? file->need.pins->tags->name : NULL;
    if (!tag && !is_older_than(census, dataset->versions->info, SECONDS_PER_DAY))
        return true;
    return report(error, findings, CODE_BRANCH_ORPHAN, dataset->root->path,
                  "branch '%s' has a directory but no file in " BRANCHES_DIRECTORY "%s%s",
                  dataset->branch, tag ? ", and is named by the tag " : "", tag ? tag : "");
}

static bool check_refs(Findings *findings, const Census *census, const RefList *refs,
                       Error *error) {
    for (size_t i = 0; i < refs->count; i++) {
        const Ref *ref = &refs->items[i];
        if (ref->error && !report(error, findings, CODE_REF_UNREADABLE, ref->key, "%s", ref->error))
            return false;
        if (!ref->error && refs == &census->tags &&
            !census_find_version(census, ref->branch, ref->version) &&
            !report_finding(error, findings,
                            (Finding){CODE_REF_DANGLING, ref->key, .version = ref->version},
                            "tag '%s' names version %" PRIu64 " of %s, which has no manifest",
                            ref->name, ref->version, ref->branch ? ref->branch : "main"))
            return false;
    }
    return true;
}

bool check_versions(Findings *findings, const Census *census, Error *error) {
    for (size_t i = 0; i < census->datasets.count; i++)
        if (!check_history(findings, &census->datasets.items[i], error) ||
            !check_has_name(findings, census, &census->datasets.items[i], error))
            return false;
    return check_refs(findings, census, &census->tags, error) &&
           check_refs(findings, census, &census->branches, error);
}
